"""Predicting several numbers at once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regmodels.tasks.base import Floats, Metric, Targets
from regmodels.tasks.regression import Regression


@dataclass(frozen=True)
class SeveralNumbers(Regression):
    """`y` [rows, numbers] holds values that were divided by `scales`. Scores are their means."""

    scales: tuple[float, ...] = (1.0, 1.0)

    @property
    def outputs(self) -> int:
        return len(self.scales)

    @property
    def metrics(self) -> dict[str, Metric]:
        return {name: self._mean_of(name) for name in Regression().metrics}

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        return y.to(dtype)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).square().mean(-1) / 2

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        loss, gradient = super().loss_and_gradient(outputs, targets)
        return loss / self.outputs, gradient.div_(self.outputs)

    def errors(self, predictions: Tensor, y: Tensor) -> Tensor:
        return (predictions - y).norm(dim=-1)

    def constant_prediction(self, y: Targets) -> Floats:
        return y.mean(0)

    def _mean_of(self, name: str) -> Metric:
        each = [Regression(scale).metrics[name] for scale in self.scales]

        def compute(predictions: Floats, y: Targets, weights: Floats) -> Floats:
            scores = [x.compute(predictions[:, [n]], y[:, n], weights) for n, x in enumerate(each)]
            return np.mean(scores, 0)

        return Metric(each[0].direction, compute)
