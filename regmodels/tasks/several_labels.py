"""Predicting which of several labels a row has. It may have any number of them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from regmodels.tasks import ranking
from regmodels.tasks.base import (
    CALIBRATED_LOSS,
    Floats,
    Metric,
    Targets,
    mean_of_ratios,
    weighted_sum,
)
from regmodels.tasks.classification import Classification


@dataclass(frozen=True)
class SeveralLabels:
    """`y` [rows, labels] holds 0 or 1. Outputs and predictions are log-odds.

    Scores are means over the labels. With `tunes_thresholds`, each label gets its own threshold.
    """

    outputs: int
    tunes_thresholds: bool = False
    name = "classification"
    classes = 0
    also_compared = ("accuracy", CALIBRATED_LOSS)

    @property
    def metrics(self) -> dict[str, Metric]:
        def mean_of(score: Callable[..., ranking.Ratio], otherwise: float) -> Callable[..., Floats]:
            return functools.partial(_mean_over_labels, score, otherwise)

        return {
            "loss": Metric("min", _log_loss, is_convex=True),
            "accuracy": Metric("max", _accuracy, counts_rows=True, decides=True),
            "auc": Metric("max", mean_of(ranking.auc, 0.5), counts_rows=True),
            "average_precision": Metric(
                "max", mean_of(ranking.average_precision, 0), counts_rows=True
            ),
            "f1": Metric("max", mean_of(_f1, 0), counts_rows=True, decides=True),
        }

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        return y.to(dtype)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the mean of the labels' cross-entropies."""
        return ((1 - targets) * outputs - F.logsigmoid(outputs)).mean(-1)

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        loss = self.losses(outputs, targets).mean(1)
        return loss, outputs.sigmoid_().sub_(targets).div_(outputs[0].numel())

    def link(self, outputs: Tensor) -> Tensor:
        return outputs

    def soft_targets(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def average(self, predictions: Tensor) -> Tensor:
        """Return the log-odds of the mean probabilities."""
        return (-F.softplus(-predictions)).logsumexp(0) - (-F.softplus(predictions)).logsumexp(0)

    def vote(self, targets: Tensor) -> Tensor:
        return ((targets.sum(1) + 0.05) / (targets.shape[1] + 0.1)).logit()

    def errors(self, predictions: Tensor, y: Tensor) -> Tensor:
        return (predictions.sigmoid() - y).abs().mean(-1)

    def constant_prediction(self, y: Targets) -> Floats:
        return np.log((y.sum(0) + 0.5) / ((1 - y).sum(0) + 0.5))

    def temperature(self, predictions: NDArray[np.floating], y: Targets) -> float:
        """Fit one temperature, taking every label of every row as a choice of two classes."""
        odds = predictions.astype(np.float64).ravel()
        return Classification(2).temperature(-np.logaddexp(0, np.c_[odds, -odds]), y.ravel())

    def tempered(self, predictions: NDArray[np.floating], temperature: float) -> Floats:
        return predictions.astype(np.float64) / temperature

    def calibrated(self, predictions: Tensor, temperature: float, rows: int) -> Tensor:
        yes, no = ((sign * predictions / temperature).sigmoid() * rows + 0.5 for sign in (1, -1))
        return (yes / no).log()

    def thresholds(self, predictions: Floats, y: Targets, weights: Floats) -> list[float]:
        each = zip(probabilities(predictions).T, y.T == 1, strict=True)
        return [ranking.best_threshold(*own, weights) for own in each if self.tunes_thresholds]

    def decided(self, predictions: Floats, thresholds: Sequence[float]) -> Floats:
        return np.where(probabilities(predictions) >= (thresholds or 0.5), 1.0, -1.0)

    def strata(self, y: Targets) -> NDArray[np.int64]:
        """Go by each row's rarest label."""
        rarest_first = y[:, np.argsort(y.sum(0), kind="stable")]
        return np.where(y.any(1), rarest_first.argmax(1) + 1, 0).astype(np.int64)


def probabilities(log_odds: NDArray[np.floating]) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds.astype(np.float64)))


def _log_loss(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    return weighted_sum(weights, (np.logaddexp(0, predictions) - y * predictions).mean(1))


def _accuracy(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    return np.round(weighted_sum(weights, ((predictions >= 0) == y).mean(1)), 12)


def _f1(predictions: Floats, positive: ranking.Mask, weights: Floats) -> ranking.Ratio:
    return ranking.f1(predictions >= 0, positive, weights)


def _mean_over_labels(
    score: Callable[..., ranking.Ratio],
    otherwise: float,
    predictions: Floats,
    y: Targets,
    weights: Floats,
) -> Floats:
    each = zip(predictions.T, y.T == 1, strict=True)
    return mean_of_ratios((score(*own, weights) for own in each), otherwise)
