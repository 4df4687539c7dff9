"""Fits a linear model and gradient boosting to the same inputs, to compare the kept model with."""

import contextlib
import itertools
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import ThreadpoolController

from regmodels.tasks.base import Floats
from sweeps.records import Scores
from sweeps.verdict.scores import Predictions, Truth

# Inputs times outputs. Boosting grows a tree for each output, and would take minutes beyond this.
_MOST_WORK = 5_000
_PENALTIES = (100.0, 10.0, 1.0, 0.1)
_MOST_TREES = 500
_LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class Sample:
    x: NDArray[np.floating]
    truth: Truth


@dataclass(frozen=True)
class _Column:
    """Inputs with one column of targets. Whole numbers are classes."""

    x: NDArray[np.floating]
    y: NDArray[Any]
    weights: Floats

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "i"

    def fit(self, learner: Any, **more: Any) -> Any:
        return learner.fit(self.x, self.y, sample_weight=self.weights, **more)


# It tunes a learner on validation rows, and returns it fitted to the training rows.
Tuner = Callable[[_Column, _Column], Any]


class Peers:
    """Scores both learners. Validation rows tune them and, with `refit`, also train them."""

    def __init__(self, train: Sample, validation: Sample, test: Sample) -> None:
        self._samples = train, validation, test
        x = train.x
        self._suits = x.ndim == 2 and x.shape[1] * train.truth.task.outputs <= _MOST_WORK
        self._boosted: dict[bool, Scores | None] = {}
        self._thread: threading.Thread | None = None

    def begin(self, refit: bool) -> None:
        """Start on boosting, which is the slow one, on one core and beside the sweep."""
        pools = ThreadpoolController().select(user_api="openmp")

        def fit() -> None:
            # An error comes up again in `scores`.
            with pools.limit(limits=1), contextlib.suppress(Exception):
                self._boosted[refit] = self._score(_boosted, refit)

        if self._suits:
            self._thread = threading.Thread(target=fit, daemon=True)
            self._thread.start()

    def scores(self, refit: bool) -> dict[str, Scores]:
        if not self._suits:
            return {}
        if self._thread:
            self._thread.join()
        with warnings.catch_warnings(action="ignore"):
            found = {
                "linear model": self._score(_linear, refit),
                "gradient boosting": self._boosted.get(refit) or self._score(_boosted, refit),
            }
        return {name: scores for name, scores in found.items() if scores}

    def _score(self, tune: Tuner, refit: bool) -> Scores | None:
        train, validation, test = self._samples
        pairs = zip(_columns(train), _columns(validation), strict=True)
        by_column = [_predictions(tune, *pair, test, refit) for pair in pairs]
        seen, unseen = map(np.column_stack, zip(*by_column, strict=True))
        return Predictions(unseen, thresholds=validation.truth.thresholds(seen)).scores(test.truth)


def _columns(sample: Sample) -> list[_Column]:
    y = sample.truth.y
    weights = sample.truth.shares * len(sample.x)
    return [_Column(sample.x, column, weights) for column in y.reshape(len(y), -1).T]


def _predictions(
    tune: Tuner, train: _Column, validation: _Column, test: Sample, refit: bool
) -> tuple[Floats, Floats]:
    """Predict one column of targets for the validation rows and the test rows."""
    known = np.isin(validation.y, train.y) if train.has_classes else np.s_[:]
    validation_known = _Column(validation.x[known], validation.y[known], validation.weights[known])
    if not validation_known.weights.any():
        validation_known = train
    is_constant = train.has_classes and np.ptp(train.y) == 0
    learner = train.fit(DummyClassifier()) if is_constant else tune(train, validation_known)
    seen = _predict(learner, validation.x, test.truth)
    if refit and not is_constant:
        x = np.concatenate([train.x, validation.x])
        y = np.concatenate([train.y, validation.y])
        weights = np.concatenate([train.weights, validation.weights])
        _Column(x, y, weights).fit(learner)
    return seen, _predict(learner, test.x, test.truth)


def _predict(learner: Any, x: NDArray[np.floating], truth: Truth) -> Floats:
    """Predict as the task's networks do: values, log-probabilities, or one label's log-odds."""
    if not hasattr(learner, "classes_"):
        return _call(learner, "predict", x)
    p = np.zeros((len(x), truth.task.classes or 2))
    p[:, learner.classes_] = _call(learner, "predict_proba", x)
    logs = np.log(np.maximum(p, _LEAST_PROBABILITY))
    return logs if truth.task.classes else logs[:, 1] - logs[:, 0]


def _call(learner: Any, method: str, x: NDArray[np.floating]) -> Floats:
    """Call a method that predicts. Boosting uses its first `max_iter` trees only."""
    if staged := getattr(learner, f"staged_{method}", None):
        return next(itertools.islice(staged(x), learner.max_iter - 1, None))
    return getattr(learner, method)(x)


def _linear(train: _Column, validation: _Column) -> Any:
    def error(learner: Any) -> float:
        if not train.has_classes:
            return validation.weights @ (learner.predict(validation.x) - validation.y) ** 2
        places = np.arange(len(validation.y)), learner.classes_.searchsorted(validation.y)
        return -validation.weights @ learner.predict_log_proba(validation.x)[places]

    learners = (LogisticRegression(C=1 / x) if train.has_classes else Ridge(x) for x in _PENALTIES)
    return min(map(train.fit, learners), key=error)


def _boosted(train: _Column, validation: _Column) -> Any:
    kind = HistGradientBoostingClassifier if train.has_classes else HistGradientBoostingRegressor
    learner = kind(max_iter=_MOST_TREES, early_stopping=True, random_state=0)
    train.fit(learner, X_val=validation.x, y_val=validation.y, sample_weight_val=validation.weights)
    # Stopping keeps the trees after the best. Predictions and a refit leave them out.
    best = max(int(np.argmax(learner.validation_score_)), 1)
    return learner.set_params(max_iter=best, early_stopping=False)
