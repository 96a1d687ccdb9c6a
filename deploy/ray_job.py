"""Spreads `calibrev run --shard` over a Ray cluster, and fits once at the end.

    python3 ray_job.py cases.jsonl -o out --shards 64 -- --candidates 4 --no-text

What follows `--` are flags of `calibrev run`. Workers and driver need the package `calibrev`, and no shared disk.
A lost worker costs only its current shard. Finished shards stay in OUT, so the same command resumes a lost driver.
"""

import argparse
import contextlib
import hashlib
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import calibrev
import ray

# The seconds to wait before each new try, after a fault that may pass.
PAUSES = [2, 10, 60]


def run_shard(files: list[tuple[str, bytes]], flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        # A file's name is its data set's name, and two files may share one.
        paths = [Path(folder, str(index), name) for index, (name, _) in enumerate(files)]
        for path, (_, content) in zip(paths, files, strict=True):
            path.parent.mkdir()
            path.write_bytes(content)
        traces = Path(folder, "traces.jsonl")
        # Here a new try resumes the shard's file, which Ray's own retry would lose.
        for pause in PAUSES:
            with contextlib.suppress(calibrev.TemporaryError):
                calibrev.run(paths, traces, *flags)
                break
            time.sleep(pause)
        else:
            calibrev.run(paths, traces, *flags)
        return traces.read_text(encoding="utf-8")


def save(path: Path, text: str) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def merge(shards: list[str]) -> str:
    """Cases were dealt out in turn, so this restores the order of a single run."""
    cases = [
        ["".join(f"{row}\n" for row in rows) for _, rows in itertools.groupby(filter(None, text.split("\n")), case_id)]
        for text in shards
    ]
    return "".join(itertools.chain.from_iterable(itertools.zip_longest(*cases, fillvalue="")))


def case_id(row: str) -> str:
    return str(json.loads(row)["id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--shards", type=int, default=16, help="several for each worker")
    parser.add_argument("--cpus", type=int, default=2, help="for each shard")
    parser.add_argument("--gpus", type=float, default=0, help="for each shard")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if min(options.shards, options.cpus) < 1:
        parser.error("--shards and --cpus must be at least 1")
    try:
        files = [(path.name, path.read_bytes()) for path in options.cases]
    except OSError as error:
        parser.error(str(error))

    # Shards of other cases or flags must not be taken for ours.
    folder = options.output / f"shards-{hashlib.sha256(repr((files, options.shards, flags)).encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index}.jsonl" for index in range(options.shards)]

    ray.init()
    retries = {"max_retries": 3, "retry_exceptions": [calibrev.TemporaryError]}
    task = ray.remote(num_cpus=options.cpus, num_gpus=options.gpus, **retries)
    remote, shared = task(run_shard), ray.put(files)
    pending = {
        remote.remote(shared, [f"--shard={index}/{options.shards}", f"--threads={options.cpus}", *flags]): path
        for index, path in enumerate(paths)
        if not path.exists()
    }
    while pending:
        [done], _ = ray.wait(list(pending))
        save(pending.pop(done), ray.get(done))
        print(f"{options.shards - len(pending)}/{options.shards} shards", file=sys.stderr, flush=True)

    traces = options.output / "traces.jsonl"
    save(traces, merge([path.read_text(encoding="utf-8") for path in paths]))
    calibrator = calibrev.Calibrator().fit_traces(traces)
    calibrator.save(options.output / "calibrator.json")
    print(calibrator.cross_validation_)


if __name__ == "__main__":
    try:
        main()
    except calibrev.Error as error:
        print(f"error: {getattr(error, 'cause', error)}", file=sys.stderr)
        sys.exit(3 if isinstance(error, calibrev.TemporaryError) else 2)
