"""Predicting one of several classes."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.tasks import ranking
from regmodels.tasks.base import (
    CALIBRATED_LOSS,
    Floats,
    Metric,
    Targets,
    mean_of_ratios,
    mean_ratio,
    sums_by_group,
    weighted_sum,
)

CALIBRATION_BINS = 15
_TEMPERATURES = (0.05, 1000.0)
_TEMPERATURE_STEPS = 2**14  # Each is 0.06% above the one before.


@dataclass(frozen=True)
class Classification:
    """`y` holds class numbers. Outputs are logits, and predictions are log-probabilities.

    Average precision and F1 are means over the `positives`, if there are any. A single positive
    class is predicted from a threshold on.
    """

    classes: int
    positives: tuple[int, ...] = ()
    name = "classification"
    also_compared = ("accuracy", CALIBRATED_LOSS)

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def metrics(self) -> dict[str, Metric]:
        of_positives = {
            "average_precision": Metric("max", self._average_precision, counts_rows=True),
            "f1": Metric("max", self._f1, counts_rows=True, decides=True),
        }
        return {
            "loss": Metric("min", _log_loss, is_convex=True),
            "accuracy": Metric("max", _accuracy, counts_rows=True, decides=True),
            "balanced_accuracy": Metric("max", _balanced_accuracy, counts_rows=True, decides=True),
            "auc": Metric("max", _auc, counts_rows=True),
            "ece": Metric("min", _calibration_error),
            "attacked_accuracy": Metric("max", _accuracy, counts_rows=True, under_attack=True),
            **(of_positives if self.positives else {}),
        }

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        zeros = y.new_zeros((*y.shape, self.classes), dtype=dtype)
        return zeros.scatter_(-1, y.long().unsqueeze(-1), 1)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy."""
        return -(self.link(outputs).mT * targets.mT).sum(1)

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        logs = outputs.mT.log_softmax(1)
        weights = targets.mT.contiguous() * -(1 / outputs.shape[1])
        loss = (logs * weights).sum((1, 2))
        # Targets that are weighted by class do not sum to 1.
        return loss, weights.addcmul_(logs.exp_(), weights.sum(1, keepdim=True), value=-1).mT

    def link(self, outputs: Tensor) -> Tensor:
        # On a CPU, softmax over a short last axis is ten times slower than over a middle one.
        return outputs.mT.log_softmax(1).mT

    def soft_targets(self, outputs: Tensor) -> Tensor:
        return self.link(outputs).exp()

    def average(self, predictions: Tensor) -> Tensor:
        """Return the logarithm of the mean probabilities."""
        return predictions.logsumexp(0) - math.log(len(predictions))

    def vote(self, targets: Tensor) -> Tensor:
        """Return the logarithm of each class's share of the votes."""
        # Nearer rows come first and weigh a little more, to break ties. No class is ruled out.
        count = targets.shape[1]
        weights = 1 - 0.01 * torch.arange(count).to(targets)[:, None] / count
        shares = (targets * weights).sum(1) + 0.1 / self.classes
        return (shares / shares.sum(1, keepdim=True)).log()

    def errors(self, predictions: Tensor, y: Tensor) -> Tensor:
        """Return the probability that is missing from the true class."""
        return 1 - predictions[:, torch.arange(len(y)), y].exp()

    def constant_prediction(self, y: Targets) -> Floats:
        counts = np.bincount(y.astype(int), minlength=self.classes) + 0.5
        return np.log(counts / counts.sum())

    def temperature(self, predictions: NDArray[np.floating], y: Targets) -> float:
        """Bisect on the loss's slope, which has one zero.

        As in Platt's scaling, the targets are smoothed by about one row's worth. Otherwise, rows
        that are all right would ask for infinite confidence.
        """
        logs = predictions.astype(np.float64)
        smoothing = 1 / (len(y) + 2)
        of_truth = logs[np.arange(len(y)), y.astype(int)]
        runner_up = np.where(y[:, None] == np.arange(self.classes), -np.inf, logs).max(1)
        aimed_at = ((1 - smoothing) * of_truth + smoothing * runner_up).mean()
        low, high = _TEMPERATURES

        def at(step: float) -> float:
            return low * (high / low) ** (step / _TEMPERATURE_STEPS)

        def slope(step: int) -> float:
            return aimed_at - (np.exp(self.tempered(logs, at(step))) * logs).sum(1).mean()

        return at(bisect.bisect_left(range(_TEMPERATURE_STEPS), 0.0, lo=1, key=slope) - 0.5)

    def tempered(self, predictions: NDArray[np.floating], temperature: float) -> Floats:
        scaled = predictions.astype(np.float64) / temperature
        scaled -= scaled.max(1, keepdims=True)
        return scaled - np.log(np.exp(scaled).sum(1, keepdims=True))

    def calibrated(self, predictions: Tensor, temperature: float, rows: int) -> Tensor:
        """Apply the temperature, and then p → (N·p + 1/K) / (N + 1)."""
        p = (predictions / temperature).softmax(-1)
        return ((rows * p + 1 / self.classes) / (rows + 1)).log()

    def thresholds(self, predictions: Floats, y: Targets, weights: Floats) -> list[float]:
        if len(self.positives) != 1:
            return []
        (label,) = self.positives
        return [ranking.best_threshold(np.exp(predictions[:, label]), y == label, weights)]

    def decided(self, predictions: Floats, thresholds: Sequence[float]) -> Floats:
        shifted = predictions.copy()
        for label, threshold in zip(self.positives, thresholds, strict=False):
            shifted[:, label] = np.where(np.exp(shifted[:, label]) >= threshold, np.inf, -np.inf)
        return shifted

    def strata(self, y: Targets) -> NDArray[np.int64]:
        return y.astype(np.int64)

    def _average_precision(self, predictions: Floats, y: Targets, weights: Floats) -> Floats:
        each = (
            ranking.average_precision(predictions[:, n], y == n, weights) for n in self.positives
        )
        return mean_of_ratios(each, 0.0)

    def _f1(self, predictions: Floats, y: Targets, weights: Floats) -> Floats:
        predicted = predictions.argmax(1)
        return mean_of_ratios(
            (ranking.f1(predicted == n, y == n, weights) for n in self.positives), 0.0
        )


def confidence_bins(predictions: NDArray[np.floating]) -> tuple[Floats, NDArray[np.intp]]:
    """Return each row's probability for its predicted class, and the bin that this falls in."""
    confidence = np.exp(predictions.max(1))
    return confidence, np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)


def _log_loss(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    return weighted_sum(weights, -predictions[np.arange(len(predictions)), y.astype(int)])


def _accuracy(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    return np.round(weighted_sum(weights, predictions.argmax(1) == y), 12)


def _balanced_accuracy(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    right = sums_by_group(weights, predictions.argmax(1) == y, y)
    in_class = sums_by_group(weights, np.ones(len(y)), y)
    return np.round(mean_ratio(right, in_class, otherwise=0.0), 12)


def _auc(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    """Average the AUC of each class against the rest. Ties count half."""
    labels = [1] if predictions.shape[1] == 2 else np.unique(y).astype(int)
    return mean_of_ratios((ranking.auc(predictions[:, n], y == n, weights) for n in labels), 0.5)


def _calibration_error(predictions: Floats, y: Targets, weights: Floats) -> Floats:
    """Sum the gaps between confidence and accuracy, over bins of confidence of equal width."""
    confidence, bins = confidence_bins(predictions)
    gaps = confidence - (predictions.argmax(1) == y)
    return np.abs(sums_by_group(weights, gaps, bins)).sum(1)
