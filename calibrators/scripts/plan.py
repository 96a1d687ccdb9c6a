"""Which cases each model is run on, with which kind of request, in which shard. All of it follows from their ids."""

import difflib
import hashlib
import json
import random
from pathlib import Path
from typing import Any

Case = dict[str, Any]

FOLDER = Path(__file__).resolve().parent.parent
TRACES = FOLDER / "traces"
# A digest of each shard's cases. Other data, packages or draws would not add up to one sample.
FROZEN = TRACES / "plan.json"

SMALL, DEFAULT, LARGE = MODELS = ("smollm2-360m-instruct", "smollm2-1.7b-instruct", "smollm3-3b")
SHARD_SIZE = 50
# A real bug takes several times as long as a short program.
REAL_SHARD_SIZE = 10
# The shards of each set, for each of those models. Raise a count and collect again to add rows.
MOST_SHARDS = {
    "vulnerability": (8, 6, 2),
    "refinement-train": (39, 16, 2),
    "refinement-test": (18, 8, 2),
    "repair": (13, 10, 0),
    "real": (0, 40, 0),
    "written": (5, 5, 1),
    "correct": (1, 1, 1),
    "supplied": (4, 4, 1),
    "supplied-wrong": (1, 1, 1),
    "supplied-real": (0, 4, 0),
}
# Shards that are run besides those.
LATER_SHARDS = {
    (SMALL, "real"): range(22, 26),
    (DEFAULT, "supplied-real"): range(22, 26),
    (LARGE, "supplied-real"): range(22, 28),
}
# Rows that `run` wrote for the studies, on other cases than a shard's. They count with these sets.
STUDIED = {(LARGE, "real"): "real-bugs.jsonl.gz", (LARGE, "repair"): "humanevalfix.jsonl.gz"}
# The model whose attempts at planted bugs each one scores.
AUTHORS = {SMALL: DEFAULT, DEFAULT: SMALL, LARGE: SMALL}
REPAIR_FILES = ["humanevalfix-python", "humanevalfix-javascript", "humanevalfix-cpp", "quixbugs"]
WRITTEN_FILES = ["ldb-mbpp", "ldb-humaneval"]
REPAIR_CANDIDATES, OTHER_CANDIDATES = 4, 2
# The mined bugs in the order in which they are run. New ones are added at the end.
MINED = TRACES / "mined.txt"
LONGEST_FUNCTION = 40
SHARDS_OF_THREE = 7
# The features and the shares were chosen with this many shards in view, and with none of the later ones.
# For the large model it is the rule on the signs of weights.
DEVELOPMENT_SHARDS = {
    (DEFAULT, "real"): 7,
    (DEFAULT, "written"): 2,
    (DEFAULT, "supplied-real"): 4,
    (LARGE, "supplied-real"): 4,
}

# The odds of each kind of request.
REPAIR_KINDS = {"instruction": 25, "no_instruction": 10, "lines": 15, "failure": 35, "failure_in_lines": 15}
# The solution is written from the instruction, so there must be one.
OWN_SOLUTION_KINDS = {"instruction": 50, "failure": 50}
WRITTEN_KINDS = {"instruction": 35, "no_instruction": 15, "failure": 50}
CORRECT_KINDS = {"instruction": 40, "no_instruction": 60}
REFINEMENT_KINDS = {"instruction": 60, "no_instruction": 10, "lines": 30}
VULNERABILITY_KINDS = {"instruction": 40, "no_instruction": 10, "lines": 50}


def read(path: Path) -> list[Case]:
    return [json.loads(line) | {"dataset": path.stem} for line in path.read_bytes().splitlines()]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def around_the_edit(case: Case, draw: random.Random) -> str | None:
    """What a user who roughly knows the place would pick: the lines to change, and up to three more on each side."""
    code, reference = case["code"].splitlines(), case["reference"].splitlines()
    edits = [edit for edit in difflib.SequenceMatcher(None, code, reference).get_opcodes() if edit[0] != "equal"]
    if not edits:
        return None
    first = max(1, min(edits[0][1] + 1, edits[0][2]) - draw.randint(0, 3))
    last = min(len(code), max(1, edits[-1][2]) + draw.randint(0, 3))
    return f"{first}:{last}" if "".join(code[first - 1 : last]).strip() else None


def around_the_finding(in_file: Case, draw: random.Random) -> Case:
    """A scanner names a line. A user would pick its function, or the line with up to three more on each side."""
    (first, last), line = in_file["function"], in_file["finding"]
    if draw.random() >= 1 / 3:
        first, last = max(first, line - draw.randint(0, 3)), min(last, line + draw.randint(0, 3))
    return {"code": in_file["code"], "lines": f"{first}:{last}"}


def with_request(case: Case, kinds: dict[str, int]) -> Case:
    draw, case = random.Random(case["id"]), dict(case)
    (kind,), in_file = draw.choices(list(kinds), list(kinds.values())), case.pop("in_file", None)
    if kind == "no_instruction":
        del case["instruction"]
    if kind.endswith("lines"):
        case |= around_the_finding(in_file, draw) if in_file else {"lines": around_the_edit(case, draw)}
    if kind.startswith("failure"):
        # As in `calibrev repair`, the tests whose failure is shown are the tests that judge.
        case |= {"show_failure": True, "tests": case.pop("hidden_tests", None) or case["tests"]}
    return case


def repair_cases(data: Path) -> list[Case]:
    planted = [case for name in REPAIR_FILES for case in read(data / f"{name}.jsonl")]
    own = [
        case | {"id": f"{case['id']}/own", "dataset": "own-solutions", "own_solution": True}
        for case in [case for case in planted if case["dataset"] == "humanevalfix-python"][::2]
    ]
    cases = [with_request(case, REPAIR_KINDS) for case in planted]
    cases += [with_request(case, OWN_SOLUTION_KINDS) for case in own]
    return [case | {"candidates": REPAIR_CANDIDATES} for case in cases]


def written_cases(data: Path) -> list[Case]:
    """Bugs that models wrote."""
    cases = [with_request(case, WRITTEN_KINDS) for name in WRITTEN_FILES for case in read(data / f"{name}.jsonl")]
    return [case | {"candidates": OTHER_CANDIDATES} for case in cases]


def correct_cases(data: Path) -> list[Case]:
    """The planted bugs' references, with a request to mend them."""
    programs = [case for name in REPAIR_FILES for case in read(data / f"{name}.jsonl")]
    about = {"dataset": "correct-code", "candidates": OTHER_CANDIDATES}
    cases = [case | about | {"id": f"{case['id']}/correct", "code": case["reference"]} for case in programs]
    return [with_request(case, CORRECT_KINDS) for case in cases]


def real_cases(data: Path) -> list[Case]:
    """A project is one group, so no fit is judged on a project that it saw. A bug that `data` lacks has no code."""
    cases = {
        f"{case['dataset']}/{case['commit'][:8]}": case | {"group": case["dataset"], "dataset": "projects"}
        for path in sorted((data / "mined").glob("*.jsonl"))
        for case in read(path)
        if len(case["bug"].splitlines()) <= LONGEST_FUNCTION
    }
    order = MINED.read_text().split() if MINED.exists() else []
    order += sorted(cases.keys() - order, key=digest)
    MINED.write_text("".join(f"{name}\n" for name in order))
    counts = (real_candidates(index // REAL_SHARD_SIZE) for index in range(len(order)))
    return [cases.get(name, {}) | {"id": name, "candidates": count} for name, count in zip(order, counts, strict=True)]


def require_mined(shard: list[Case]) -> None:
    if missing := [case["id"] for case in shard if "bug" not in case]:
        raise SystemExit(f"the folder `mined` lacks these bugs of {MINED}: {', '.join(missing)}")


def real_candidates(shard: int) -> int:
    """The first shards show the fit a third candidate. Beyond that, more bugs teach more than more ranks."""
    return 3 if shard < SHARDS_OF_THREE else OTHER_CANDIDATES


def in_batches(cases: list[Case], size: int) -> list[list[Case]]:
    return [cases[start : start + size] for start in range(0, len(cases), size)]


def into_shards(cases: list[Case]) -> list[list[Case]]:
    """Shuffled, so that any first few shards are a random sample."""
    return in_batches(sorted(cases, key=lambda case: digest(case["id"])), SHARD_SIZE)


def require_frozen(name: str, shards: list[list[Case]]) -> None:
    frozen = json.loads(FROZEN.read_text()) if FROZEN.exists() else {}
    digests = [digest(shard) for shard in shards]
    if name not in frozen:
        FROZEN.write_text(json.dumps(frozen | {name: digests}, indent=1) + "\n")
    elif frozen[name] != digests:
        raise SystemExit(f"the cases of `{name}` differ from those that {FROZEN} froze; see the README beside it")


def planned(model: str, name: str) -> list[int]:
    """The numbers of its shards."""
    return sorted({*range(MOST_SHARDS[name][MODELS.index(model)]), *LATER_SHARDS.get((model, name), ())})


def shard_file(model: str, name: str, number: int) -> Path:
    return TRACES / model / name / f"{number:02}.jsonl.gz"
