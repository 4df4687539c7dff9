"""Fits a linear model and gradient boosting to the same inputs, to compare the kept model with."""

import contextlib
import itertools
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from threadpoolctl import ThreadpoolController

from regmodels.learners.registry import BOOSTING, LINEAR
from regmodels.tasks.base import Floats
from sweeps.records import Scores
from sweeps.verdict.scores import Predictions, Truth
from sweeps.verdict.tuning import LEAST_PROBABILITY, Column, Sample, tuned_boosting, tuned_linear

# Inputs times outputs. Boosting grows a tree for each output, and would take minutes beyond this.
_MOST_WORK = 5_000
_MOST_TREES = 500


# It tunes a learner on validation rows, and returns it fitted to the training rows.
Tuner = Callable[[Column, Column], Any]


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
                LINEAR: self._score(tuned_linear, refit),
                BOOSTING: self._boosted.get(refit) or self._score(_boosted, refit),
            }
        return {name: scores for name, scores in found.items() if scores}

    def _score(self, tune: Tuner, refit: bool) -> Scores | None:
        train, validation, test = self._samples
        pairs = zip(train.columns(), validation.columns(), strict=True)
        by_column = [_predictions(tune, *pair, test, refit) for pair in pairs]
        seen, unseen = map(np.column_stack, zip(*by_column, strict=True))
        return Predictions(unseen, thresholds=validation.truth.thresholds(seen)).scores(test.truth)


def _predictions(
    tune: Tuner, train: Column, validation: Column, test: Sample, refit: bool
) -> tuple[Floats, Floats]:
    """Predict one column of targets for the validation rows and the test rows."""
    is_constant = train.has_one_class
    if is_constant:
        learner = train.fit(DummyClassifier())
    else:
        learner = tune(train, validation.known_to(train))
    seen = _predict(learner, validation.x, test.truth)
    if refit and not is_constant:
        x = np.concatenate([train.x, validation.x])
        y = np.concatenate([train.y, validation.y])
        weights = np.concatenate([train.weights, validation.weights])
        Column(x, y, weights).fit(learner)
    return seen, _predict(learner, test.x, test.truth)


def _predict(learner: Any, x: NDArray[np.floating], truth: Truth) -> Floats:
    """Predict as the task's networks do: values, log-probabilities, or one label's log-odds."""
    if not hasattr(learner, "classes_"):
        return _call(learner, "predict", x)
    p = np.zeros((len(x), truth.task.classes or 2))
    p[:, learner.classes_] = _call(learner, "predict_proba", x)
    logs = np.log(np.maximum(p, LEAST_PROBABILITY))
    return logs if truth.task.classes else logs[:, 1] - logs[:, 0]


def _call(learner: Any, method: str, x: NDArray[np.floating]) -> Floats:
    """Call a method that predicts. Boosting uses its first `max_iter` trees only."""
    if staged := getattr(learner, f"staged_{method}", None):
        return next(itertools.islice(staged(x), learner.max_iter - 1, None))
    return getattr(learner, method)(x)


def _boosted(train: Column, validation: Column) -> Any:
    return tuned_boosting(train, validation, max_iter=_MOST_TREES, random_state=0)
