"""Scores predictions with the metrics of their task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regmodels.tasks import Metric, Task
from regmodels.tasks.base import CALIBRATED_LOSS
from sweeps.records import Scores


@dataclass(frozen=True)
class Truth:
    """The targets `y` [rows] that predictions are scored against."""

    task: Task
    y: NDArray[Any]
    blocks: NDArray[np.intp] | None = None  # Rows of one block are not independent.


@dataclass(frozen=True)
class Predictions:
    """A model's predictions [rows, outputs] for some rows, as they are and under attack."""

    plain: NDArray[np.floating]
    attacked: NDArray[np.floating] | None = None
    temperature: float | None = None  # Fitted to the validation rows, if the task has one.

    def seen_by(self, metric: str, task: Task) -> NDArray[np.floating] | None:
        """Return the predictions that a metric is computed on, if there are any."""
        if metric != CALIBRATED_LOSS:
            return self.for_metric(task.metrics[metric])
        return task.tempered(self.plain, self.temperature) if self.temperature else None

    def for_metric(self, metric: Metric) -> NDArray[np.floating] | None:
        return self.attacked if metric.under_attack else self.plain

    def scores(self, truth: Truth) -> Scores | None:
        """Compute every metric that there are predictions for, or None if any is not finite."""
        if not np.isfinite(self.plain).all():
            return None
        even = np.full((1, len(truth.y)), 1 / len(truth.y))
        scores = {
            name: float(metric.compute(own.astype(np.float64), truth.y, even)[0])
            for name, metric in truth.task.metrics.items()
            if (own := self.for_metric(metric)) is not None
        }
        return scores if all(map(math.isfinite, scores.values())) else None


def reference_scores(train_y: NDArray[Any], test: Truth) -> Scores:
    """Score the best prediction that the training targets allow without any input."""
    constant = np.tile(test.task.constant_prediction(train_y), (len(test.y), 1))
    return Predictions(constant, constant).scores(test) or {}


def mean_scores(scores: Sequence[Scores]) -> Scores:
    shared = [name for name in scores[0] if all(name in each for each in scores)]
    return {name: float(np.mean([each[name] for each in scores])) for name in shared}
