"""Predicting one positive number through its logarithm."""

from dataclasses import dataclass

import numpy as np

from regmodels.tasks.base import Floats, Metric, Targets
from regmodels.tasks.regression import Regression


@dataclass(frozen=True)
class LogRegression(Regression):
    """`y` is (log(value + offset) - mean) / scale. All metrics but the loss are of the values."""

    mean: float = 0.0
    offset: float = 0.0
    most_deviations = 10

    @property
    def metrics(self) -> dict[str, Metric]:
        plain = Regression().metrics
        return {name: x if name == "loss" else self._of_values(x) for name, x in plain.items()}

    def original(self, y: Floats) -> Floats:
        """Undo the logarithm. A wild prediction is capped, so that it stays finite."""
        logs = np.minimum(y.astype(np.float64), self.most_deviations) * self.scale + self.mean
        return np.maximum(np.exp(logs) - self.offset, 0)

    def _of_values(self, metric: Metric) -> Metric:
        def compute(predictions: Floats, y: Targets, weights: Floats) -> Floats:
            return metric.compute(self.original(predictions), self.original(y), weights)

        return Metric(metric.direction, compute)
