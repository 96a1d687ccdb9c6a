"""The command's calibrators, as a scikit-learn classifier."""

from __future__ import annotations

import json
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from . import _native, rows, waiting
from .errors import InputError
from .evaluation import Evaluation
from .options import StrPath

# The labels for which the second class is the correct one, as the command reads them.
PLAIN_CLASSES = (["0", "1"], ["0.0", "1.0"], ["-1", "1"], ["-1.0", "1.0"], ["false", "true"], ["no", "yes"])


class Calibrator(ClassifierMixin, BaseEstimator):
    """Turns a raw score into the probability of being correct.

    X is an array or a data frame. A frame's columns `score`, `logprobs`, `attention`, `text`, `embedding` and `group`
    mean what they do in a file of rows. Without `score` or `logprobs`, the first column is the score.
    The other columns are features of a combined fit, or the embedding of a local one that has no other.

    Parameters
    ----------
    method : `global` is one curve, `combined` one regression over all features, and `local` a curve for each cluster.
        `auto` chooses by cross-validation.
    score_column : The column that holds the score.
    features : The columns to use as features, in place of all the others.
    raw_score : Which score of the `logprobs` to calibrate; by default `min`.
    label : Which of a trace's labels `fit_traces` takes.
    precision : Certify `threshold_` for this precision, on half of the groups.
    name : The name that is shown beside its confidences.
    start_from : A combined calibrator's file or shipped name. The rows then only have to correct its weights.

    Attributes
    ----------
    method_, description_ : What was fitted.
    cross_validation_ : Its `Evaluation` on the training rows, each judged by a fit without the row's group.
    threshold_ : The confidence from which `precision` holds for the fit alone. None if it could not be certified.
    """

    def __init__(
        self,
        method: Literal["auto", "global", "combined", "local"] = "auto",
        *,
        score_column: str | None = None,
        features: Sequence[str] | None = None,
        raw_score: str | None = None,
        label: str | None = None,
        precision: float | None = None,
        name: str | None = None,
        start_from: StrPath | None = None,
    ) -> None:
        self.method = method
        self.score_column = score_column
        self.features = features
        self.raw_score = raw_score
        self.label = label
        self.precision = precision
        self.name = name
        self.start_from = start_from

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Calibrator:
        """Rows of one group, such as the candidates for one bug, never fall on both sides of a split."""
        columns, labels = self._columns(X, reset=True), self._labels(y)
        classes, given = np.unique(labels), self._given(sample_weight, groups)
        weights = np.ones(len(labels)) if given["weight"] is None else given["weight"]
        if len({label for label, weight in zip(labels, weights, strict=False) if weight}) < 2:
            raise InputError("the rows that count hold only one class, and a fit needs both right and wrong ones")
        layout = rows.Layout.for_fit(columns, self.method, self.score_column, self._features())
        traces = layout.traces(columns, {"correct": labels == classes[1], **given})
        self._hold(waiting.wait(lambda _: _native.Calibrator.fit(traces, self)), layout, classes)
        if not self._has_plain_classes():
            warnings.warn(f"the confidence is the probability of {classes.tolist()[1]!r}", stacklevel=2)
        return self._warn_of_doubts()

    def fit_traces(self, *files: StrPath) -> Calibrator:
        """Fits on what `calibrev fit` reads: traces, a server's store, or your own rows as JSON Lines or CSV."""
        fitted = waiting.wait(
            lambda _: _native.Calibrator.fit(_native.Traces.read(files, self._features() or []), self)
        )
        return self._hold_file(fitted)._warn_of_doubts()

    def partial_fit(self, X: Any, y: Any, classes: Any = None, groups: Any = None) -> Calibrator:
        """Adds verdicts to the track record, which corrects later probabilities and leaves the fit as it is.

        Even one row will do. Give a group's rows in one call. If there is no fit yet, this is `fit`.
        """
        if not self.__sklearn_is_fitted__():
            self._labels(y if classes is None else classes)
            return self.fit(X, y, groups=groups)
        columns = self._columns(X, reset=False)
        priors = self._priors(columns)
        names = columns.get("group", range(len(priors))) if groups is None else groups
        bugs: dict[Any, list[tuple[float, bool]]] = defaultdict(list)
        for name, prior, correct in zip(names, priors.tolist(), self._truths(y).tolist(), strict=True):
            bugs[name] += [] if np.isnan(prior) else [(prior, correct)]
        self._bugs += filter(None, bugs.values())
        return self

    def predict_proba(self, X: Any) -> Any:
        """The second column is the confidence. It is NaN for a trace that is no changed revision."""
        confidences = self._corrected(X)[:, 0]
        return np.column_stack([1 - confidences, confidences])

    def predict_range(self, X: Any) -> Any:
        """Where the true rate for such rows lies, nine times in ten, as `low, high`. `partial_fit` narrows it."""
        return self._corrected(X)[:, 1:]

    def predict(self, X: Any) -> Any:
        is_likely = self.predict_proba(X)[:, 1] > 0.5
        return self.classes_[is_likely.astype(int)]

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Evaluation:
        """Measures the fit, without its track record, on held-out rows."""
        check_is_fitted(self)
        label = json.loads(self._fitted.summary())["cross_validation"]["label"]
        truths = self._truths(y).tolist()
        labels = {"correct": truths} if label == "correct" else {"labels": [{label: truth} for truth in truths]}
        traces = self._traces(self._columns(X, reset=False), labels | self._given(sample_weight, groups))
        return Evaluation._of(json.loads(waiting.wait(lambda _: self._fitted.evaluate(traces))))

    def save(self, path: StrPath) -> None:
        """Writes the file that the command reads. It holds the fit; a pickle holds the track record too."""
        check_is_fitted(self)
        if not self._has_plain_classes():
            raise InputError(f"a file would take {self.classes_.tolist()[1]!r} for correct; fit on True and False")
        self._fitted.save(path)

    @classmethod
    def load(cls, path: StrPath) -> Calibrator:
        """A file that `save` or the command wrote, or a name from `calibrev calibrators`."""
        fitted = _native.Calibrator.named(path)
        return cls(json.loads(fitted.summary())["method"], features=fitted.columns() or None)._hold_file(fitted)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _features(self) -> Sequence[str] | None:
        return [self.features] if isinstance(self.features, str) else self.features

    def _has_plain_classes(self) -> bool:
        return [str(one).lower() for one in self.classes_] in PLAIN_CLASSES

    def _warn_of_doubts(self) -> Calibrator:
        for doubt in self.cross_validation_.warnings:
            # That the rows are weighted is no news to a caller who gave the weights.
            if self._layout is None or not doubt.startswith("the rows are weighted"):
                warnings.warn(doubt, stacklevel=3)
        return self

    def _hold_file(self, fitted: _native.Calibrator) -> Calibrator:
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        return self._hold(fitted, None, np.array([False, True]))

    def _hold(self, fitted: _native.Calibrator, layout: rows.Layout | None, classes: Any) -> Calibrator:
        summary = json.loads(fitted.summary())
        self._fitted, self._layout, self.classes_ = fitted, layout, classes
        self._bugs: list[list[tuple[float, bool]]] = []
        self.method_, self.description_ = summary["method"], summary["description"]
        self.cross_validation_ = Evaluation._of(summary["cross_validation"])
        self.threshold_ = (summary["certificate"] or {}).get("threshold")
        return self

    def _columns(self, X: Any, reset: bool) -> rows.Columns:
        # A file knows its columns by name, and not by place.
        checks_names = reset or self._layout is not None
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            if 0 in X.shape:
                raise InputError(f"X is empty: its shape is {X.shape}")
            return rows.of_frame(validate_data(self, X, reset=reset, skip_check_array=True) if checks_names else X)
        array = validate_data(self, X, reset=reset, dtype=float) if checks_names else check_array(X, dtype=float)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(array.shape[1])])
        return rows.named(names, array.T.tolist())

    def _traces(self, columns: rows.Columns, given: dict[str, Any]) -> _native.Traces:
        is_array = list(columns) == [f"x{index}" for index in range(len(columns))]
        features = self._fitted.columns()
        layout = self._layout or rows.Layout.for_file(columns, is_array, self.method_ == "local", features)
        return layout.traces(columns, given)

    def _priors(self, columns: rows.Columns) -> Any:
        traces = self._traces(columns, {})
        priors, doubts = waiting.wait(lambda _: self._fitted.apply(traces))
        for doubt in dict.fromkeys(doubts):
            warnings.warn(doubt, stacklevel=4)
        return np.array(priors, dtype=float)

    def _corrected(self, X: Any) -> Any:
        check_is_fitted(self)
        priors = self._priors(self._columns(X, reset=False))
        corrected, is_known = np.full((len(priors), 3), np.nan), ~np.isnan(priors)
        corrected[is_known] = np.reshape(self._fitted.correct(self._bugs, priors[is_known].tolist()), (-1, 3))
        return corrected

    def _truths(self, y: Any) -> Any:
        labels = self._labels(y)
        if strangers := set(labels.tolist()) - set(self.classes_.tolist()):
            raise InputError(f"y holds {strangers.pop()!r}, and the classes are {self.classes_.tolist()}")
        return labels == self.classes_[1]

    @staticmethod
    def _labels(y: Any) -> Any:
        if y is None:
            raise InputError("Calibrator requires y to be passed, but the target y is None")
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        kind = type_of_target(labels, input_name="y", raise_unknown=True)
        if kind != "binary":
            raise InputError(f"Only binary classification is supported. The type of the target is {kind}.")
        return labels

    @staticmethod
    def _given(sample_weight: Any, groups: Any) -> dict[str, Any]:
        weights = None if sample_weight is None else check_array(sample_weight, ensure_2d=False, dtype=float)
        if weights is not None and (weights.ndim != 1 or not weights.any()):
            raise InputError("sample_weight must have one number for each row, and not every weight may be zero")
        return {"weight": weights, "group": None if groups is None else list(map(str, groups))}
