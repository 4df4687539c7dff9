"""Predicting one number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.tasks.base import Floats, Metric, Targets, mean_ratio, weighted_sum


@dataclass(frozen=True)
class Regression:
    """`y` holds values that were divided by `scale`. RMSE and MAE are in the original units."""

    scale: float = 1.0
    name = "regression"
    classes = 0
    also_compared = ("rmse",)

    @property
    def outputs(self) -> int:
        return 1

    @property
    def metrics(self) -> dict[str, Metric]:
        return {
            "loss": Metric("min", _half_squared_error, is_convex=True),
            "rmse": Metric("min", self._rmse, is_convex=True),
            "mae": Metric("min", self._mae),
            "r2": Metric("max", _r2, is_convex=True),
        }

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        return y.to(dtype).unsqueeze(-1)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return half the squared error."""
        return (outputs - targets).squeeze(-1).square() / 2

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        errors, share = outputs.sub_(targets), 1 / outputs.shape[1]
        return errors.square().sum((1, 2)).mul_(share / 2), errors.mul_(share)

    def link(self, outputs: Tensor) -> Tensor:
        return outputs

    def soft_targets(self, outputs: Tensor) -> Tensor:
        return outputs

    def average(self, predictions: Tensor) -> Tensor:
        return predictions.mean(0)

    def vote(self, targets: Tensor) -> Tensor:
        return targets.mean(1)

    def errors(self, predictions: Tensor, y: Tensor) -> Tensor:
        return predictions[..., 0] - y

    def constant_prediction(self, y: Targets) -> Floats:
        return y.mean(keepdims=True)

    def temperature(self, predictions: NDArray[np.floating], y: Targets) -> None:
        return None

    def tempered(self, predictions: NDArray[np.floating], temperature: float) -> Floats:
        return predictions.astype(np.float64)

    def calibrated(self, predictions: Tensor, temperature: float, rows: int) -> Tensor:
        return predictions

    def thresholds(self, predictions: Floats, y: Targets, weights: Floats) -> list[float]:
        return []

    def decided(self, predictions: Floats, thresholds: Sequence[float]) -> Floats:
        return predictions

    def strata(self, y: Targets) -> NDArray[np.int64]:
        return np.zeros(len(y), dtype=np.int64)

    def _rmse(self, predictions: Floats, y: Targets, weights: Floats) -> Floats:
        return self.scale * np.sqrt(2 * _half_squared_error(predictions, y, weights))

    def _mae(self, predictions: Floats, y: Targets, weights: Floats) -> Floats:
        return self.scale * weighted_sum(weights, np.abs(predictions[:, 0] - y))


def _half_squared_error(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    return weighted_sum(weights, (predictions[:, 0] - y) ** 2) / 2


def _r2(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    variance = np.round(weighted_sum(weights, y**2) - weighted_sum(weights, y) ** 2, 12)
    error = 2 * _half_squared_error(predictions, y, weights)
    return 1 - mean_ratio(error[:, None], variance[:, None], otherwise=1.0)
