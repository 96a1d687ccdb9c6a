"""Keywords. Each is a flag of the command, whose `--help` describes it, and is read from that flag's variable too."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

StrPath = str | PathLike[str]


class ReviserOptions(TypedDict, total=False):
    """How a `Reviser` runs. Sizes are in MiB, and times in seconds."""

    calibrator: StrPath | None
    workload: str | None
    record: StrPath | None
    no_record: bool
    accept_from: float | None
    reject_under: float | None
    allow_unchanged: bool
    max_tokens: int | None
    context_tokens: int
    chat_template: StrPath | None
    device: Literal["auto", "cpu", "cuda"]
    arithmetic: Literal["fast", "exact"]
    threads: int | None
    max_memory: int | None
    weights_cache: StrPath | None
    offline: bool
    upstream: str | None
    upstream_key: str | None
    upstream_timeout: float | None
    upstream_retries: int | None


class ProjectOptions(TypedDict, total=False):
    """Where tests run, and what they may do."""

    project: StrPath | None
    timeout: float | None
    memory_limit: int | None
    output_limit: int | None
    allow_write: Sequence[StrPath]
    allow_read: Sequence[StrPath]
    allow_env: Sequence[str]
    allow_network: bool
    no_sandbox: bool


class RepairOptions(ProjectOptions, total=False):
    """How `Reviser.repair` searches. Times are in seconds."""

    attempts: int
    time_limit: float | None
    stop_under: float | None
    strategy: str
    seed: int


def require_known(options: Mapping[str, object], kind: type) -> None:
    for name in options.keys() - kind.__annotations__.keys():
        advice = "".join(
            f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, kind.__annotations__, 1)
        )
        raise TypeError(f"unexpected keyword argument {name!r}{advice}")


def as_flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        if name == "test" and not isinstance(value, str):
            raise TypeError("`test` is one shell command, as a str; `shlex.join` makes one of a list")
        flag = f"--{name.replace('_', '-')}"
        for one in value if isinstance(value, list | tuple) else [value]:
            if one is not None:
                yield f"{flag}={one.__fspath__() if isinstance(one, PathLike) else one}"
