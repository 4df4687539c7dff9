"""Scores predictions with the metrics of their task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regmodels.tasks import Task
from regmodels.tasks.base import CALIBRATED_LOSS, Floats
from sweeps.records import Scores


@dataclass(frozen=True)
class Truth:
    """The targets `y` [rows] that predictions are scored against."""

    task: Task
    y: NDArray[Any]
    blocks: NDArray[np.intp] | None = None  # Rows of one block are not independent.
    weights: NDArray[np.floating] | None = None
    in_time: bool = False  # The rows are the latest of a table that was split in time.

    @property
    def shares(self) -> Floats:
        """Return how much each row counts. The shares sum to 1."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights.astype(np.float64)
        return weights / weights.sum()

    @property
    def by_weight(self) -> NDArray[np.intp] | slice:
        """Select rows in proportion to their weights, for code that takes none."""
        if self.weights is None:
            return np.s_[:]
        marks = (np.arange(len(self.y)) + 0.5) / len(self.y)
        return self.shares.cumsum().searchsorted(marks)

    def temperature(self, predictions: NDArray[np.floating]) -> float | None:
        return self.task.temperature(predictions[self.by_weight], self.y[self.by_weight])

    def thresholds(self, predictions: NDArray[np.floating]) -> list[float]:
        return self.task.thresholds(predictions.astype(np.float64), self.y, self.shares)

    def loss(self, predictions: NDArray[np.floating]) -> float:
        compute = self.task.metrics["loss"].compute
        return float(compute(predictions.astype(np.float64), self.y, self.shares[None])[0])


@dataclass(frozen=True)
class Predictions:
    """A model's predictions [rows, outputs] for some rows, as they are and under attack."""

    plain: NDArray[np.floating]
    attacked: NDArray[np.floating] | None = None
    # These were fitted to the validation rows, if the task has them.
    temperature: float | None = None
    thresholds: Sequence[float] = ()
    # An ensemble's predictions [members, rows, outputs] without each of its members in turn.
    left_out: NDArray[np.floating] | None = None
    targets: NDArray[Any] | None = None  # They come along where only the training knows its rows.

    def seen_by(self, name: str, task: Task) -> NDArray[np.floating] | None:
        """Return the predictions that a metric is computed on, if there are any."""
        if name == CALIBRATED_LOSS:
            return task.tempered(self.plain, self.temperature) if self.temperature else None
        metric = task.metrics[name]
        if metric.decides and len(self.thresholds) > 0:
            return task.decided(self.plain.astype(np.float64), [*self.thresholds])
        return self.attacked if metric.under_attack else self.plain

    def scores(self, truth: Truth) -> Scores | None:
        """Compute every metric that there are predictions for, or None if any is not finite."""
        if not np.isfinite(self.plain).all():
            return None
        scores = {}
        for name, metric in truth.task.metrics.items():
            seen = self.seen_by(name, truth.task)
            if seen is not None:
                score = metric.compute(seen.astype(np.float64), truth.y, truth.shares[None])
                scores[name] = float(score[0])
        return scores if all(map(math.isfinite, scores.values())) else None


def reference_scores(train: Truth, test: Truth) -> Scores:
    """Score the best prediction that the training targets allow without any input."""
    constant = np.tile(test.task.constant_prediction(train.y[train.by_weight]), (len(test.y), 1))
    return Predictions(constant, constant).scores(test) or {}


def mean_scores(scores: Sequence[Scores]) -> Scores:
    shared = [name for name in scores[0] if all(name in each for each in scores)]
    return {name: float(np.mean([each[name] for each in scores])) for name in shared}
