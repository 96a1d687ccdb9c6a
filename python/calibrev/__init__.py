"""Code revisions from a local model, each with a probability of being correct.

`Reviser` revises, scores and repairs code. `Calibrator` turns raw scores into probabilities, and loads no model.
"""

import os
from typing import TYPE_CHECKING, Any

from ._native import VERSION as __version__
from .errors import CheckError, Error, InputError, ModelError, TemporaryError
from .evaluation import Bin, Evaluation
from .jobs import RunSummary, run
from .options import ProjectOptions, RepairOptions, ReviserOptions
from .raw_scores import scores
from .results import Attempt, Outcome, Repair, Revision, Token
from .reviser import Reviser
from .verdicts import Verdict, run_tests

if TYPE_CHECKING:
    from .calibrator import Calibrator

__all__ = [
    "Attempt",
    "Bin",
    "Calibrator",
    "CheckError",
    "Error",
    "Evaluation",
    "InputError",
    "ModelError",
    "Outcome",
    "ProjectOptions",
    "Repair",
    "RepairOptions",
    "Reviser",
    "ReviserOptions",
    "Revision",
    "RunSummary",
    "TemporaryError",
    "Token",
    "Verdict",
    "__version__",
    "run",
    "run_tests",
    "scores",
]

# The hub's transfer client sends telemetry unless this is set, and has no other switch.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Texts are embedded in parallel already, and a thread pool of candle's own would compete for the same cores.
os.environ.setdefault("CANDLE_NUM_THREADS", "1")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Importing scikit-learn takes a second, which the command should not wait for."""
        if name != "Calibrator":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .calibrator import Calibrator

        return Calibrator
