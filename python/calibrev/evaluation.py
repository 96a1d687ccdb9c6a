"""How well confidences match outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import notebook
from .results import from_json


@dataclass(frozen=True)
class Bin:
    """The rows in one of ten equal ranges of confidence."""

    n: int
    mean_confidence: float
    share_correct: float


@dataclass(frozen=True)
class Evaluation:
    """The figures that `calibrev evaluate` prints. One that needs both labels is None without them."""

    n: int
    groups: int
    base_rate: float
    ece: float
    ece_noise_floor: float
    brier: float
    skill: float | None
    auroc: float | None
    ece_interval: list[float] | None = field(repr=False)
    skill_interval: list[float] | None = field(repr=False)
    bins: list[Bin] = field(repr=False)
    slices: list[Mapping[str, Any]] = field(repr=False)
    warnings: list[str]

    @classmethod
    def _of(cls, fields: Mapping[str, Any]) -> "Evaluation":
        return from_json(cls, fields, bins=[from_json(Bin, one) for one in fields["bins"]])

    def _repr_html_(self) -> str:
        return notebook.evaluation(self)
