"""Edits that are probably wrong, made from a fix. Only the tests label them."""

import difflib
import keyword
import random
import re

NOT_CODE = re.compile(
    r'"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'|'
    r"#.*|(?<![^\s;])//(?= [A-Za-z]).*|/\*[\s\S]*?\*/"
)
PAIRS = [
    ("==", "!="),
    ("===", "!=="),
    ("<", "<="),
    (">", ">="),
    ("+", "-"),
    ("+=", "-="),
    ("and", "or"),
    ("&&", "||"),
    ("is not", "is"),
    ("if not", "if"),
    ("True", "False"),
    ("true", "false"),
]
OPPOSITES = dict(PAIRS) | {other: one for one, other in PAIRS if other != "if"}
SWAPPABLE = re.compile(
    r"\b(?:is not|if not|is|and|or|[Tt]rue|[Ff]alse)\b|(?<= )[-+<>=!&|]{1,3}(?= )|(?<![\w.])\d+(?![\w.])"
)
VARIABLE = re.compile(r"(?<![\w.])[a-z_]\w*\b(?![(=]| \()")
RESERVED = {*keyword.kwlist, "self", "var", "let", "const", "function", "new", "this", "typeof", "int", "float", "bool"}
GUARD = re.compile(
    r"^( +)if\b.*\n(?:\1 .*\n)*?\1 +(?:return|raise|throw|continue)\b.*\n(?:\1}\n)?(?!\1[ }]|\1el)", re.M
)
HEADER = re.compile(r"^( *)(?:def |.*\bfunction\b)[\s\S]*?[:{]\n", re.M)


def only_code(text: str) -> str:
    """With strings and comments blanked out, and everything in its place."""
    return NOT_CODE.sub(lambda found: re.sub(r"[^\n]", "?", found[0]), text)


def near_miss(bug: str, fix: str, draw: random.Random) -> str | None:
    """The fix with one operator or constant of its new lines changed, or else one variable."""
    lines, code = fix.splitlines(keepends=True), only_code(fix)
    changes = difflib.SequenceMatcher(None, bug.splitlines(keepends=True), lines).get_opcodes()
    new_lines = {line for kind, _, _, first, end in changes if kind != "equal" for line in range(first, end)}

    def in_new_lines(pattern: re.Pattern[str]) -> list[re.Match[str]]:
        return [found for found in pattern.finditer(code) if code.count("\n", 0, found.start()) in new_lines]

    swaps = [(found, OPPOSITES[found[0]]) for found in in_new_lines(SWAPPABLE) if found[0] in OPPOSITES]
    swaps += [(found, str(int(found[0]) + 1)) for found in in_new_lines(SWAPPABLE) if found[0].isdigit()]
    variables = sorted(set(VARIABLE.findall(code)) - RESERVED)
    renamings = [(found, name) for found in in_new_lines(VARIABLE) if found[0] in variables for name in variables]
    for choices in (swaps, renamings):
        misses = [fix[: found.start()] + other + fix[found.end() :] for found, other in choices]
        if misses := [miss for miss in misses if miss not in (bug, fix)]:
            return draw.choice(misses)
    return None


def gutted(code: str) -> str | None:
    """With the body of its last outermost function gone."""
    headers = list(HEADER.finditer(only_code(code)))
    if not headers:
        return None
    header = min(reversed(headers), key=lambda found: len(found[1]))
    inner = f"{header[1]} "
    body = re.match(rf"(?:{inner}.*\n|\n)*", code[header.end() :])
    if not body or not body[0].strip():
        return None
    indent = re.findall(r"^ +", body[0], re.M)[0]
    stub = "pass" if header[0].endswith(":\n") else "return;"
    return f"{code[: header.end()]}{indent}{stub}\n{code[header.end() + body.end() :]}"


def without_a_guard(code: str, draw: random.Random) -> str | None:
    guards = list(GUARD.finditer(code))
    guard = draw.choice(guards) if guards else None
    return guard and code[: guard.start()] + code[guard.end() :]


def wrong_edits(bug: str, fix: str, seed: str) -> list[tuple[str, str, str]]:
    """Each one's kind, the code before it, and the code after. Those that start from one text come together."""
    draw = random.Random(seed)
    edits = [
        ("near-misses", bug, near_miss(bug, fix, draw)),
        ("gutted", bug, gutted(bug)),
        ("undone", fix, bug),
        ("deleted-guards", fix, without_a_guard(fix, draw)),
    ]
    return [(kind, before, after) for kind, before, after in edits if after]
