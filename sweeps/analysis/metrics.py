"""Scores of predictions. Each takes row weights, so that resampling rows is one matrix product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweeps.records import Direction, Scores, Task

Floats = NDArray[np.float64]
CALIBRATION_BINS = 15
# The one metric that is computed on the outputs under attack.
ATTACKED = "attacked_accuracy"


@dataclass(frozen=True)
class Truth:
    """Targets `y` [rows]: class numbers, or values that were divided by `scale`."""

    task: Task
    y: NDArray[np.int64] | Floats
    scale: float = 1.0
    blocks: NDArray[np.intp] | None = None  # rows of one block are not independent


@dataclass(frozen=True)
class Metric:
    """`compute` maps outputs [rows, outputs] and weights [draws, rows] to scores [draws].

    Outputs are log-probabilities or standardized values. Each draw's weights sum to 1.
    """

    direction: Direction
    compute: Callable[[Floats, Truth, Floats], Floats]
    counts_rows: bool = False  # it moves in steps of about one over the rows


def _log_loss(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    return weights @ -outputs[np.arange(len(outputs)), truth.y.astype(int)]


def _accuracy(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    return np.round(weights @ (outputs.argmax(1) == truth.y), 12)


def _balanced_accuracy(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    in_class = truth.y[:, None] == np.unique(truth.y)
    right = in_class & (outputs.argmax(1) == truth.y)[:, None]
    return np.round(_mean_ratio(weights @ right, weights @ in_class, otherwise=0.0), 12)


def _auc(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    """The mean over classes of one against the rest. Ties count half."""
    ordered, pairs = [], []
    for label in [1] if outputs.shape[1] == 2 else np.unique(truth.y).astype(int):
        own = truth.y == label
        positives, negatives = np.flatnonzero(own), np.flatnonzero(~own)
        negatives = negatives[np.argsort(outputs[negatives, label])]
        below = np.pad(weights[:, negatives].cumsum(1), ((0, 0), (1, 0)))
        ranked, placed = outputs[negatives, label], outputs[positives, label]
        left, right = ranked.searchsorted(placed, "left"), ranked.searchsorted(placed, "right")
        ordered.append((weights[:, positives] * (below[:, left] + below[:, right])).sum(1) / 2)
        pairs.append(weights[:, positives].sum(1) * below[:, -1])
    return np.round(_mean_ratio(np.stack(ordered, 1), np.stack(pairs, 1), otherwise=0.5), 12)


def confidence_bins(outputs: NDArray[np.floating]) -> tuple[Floats, NDArray[np.intp]]:
    """[rows] twice: the probability of the predicted class, and which of equal bins it is in."""
    confidence = np.exp(outputs.max(1))
    return confidence, np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)


def _calibration_error(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    """The gap between confidence and accuracy, over equal bins of confidence."""
    confidence, bins = confidence_bins(outputs)
    gaps = (confidence - (outputs.argmax(1) == truth.y))[:, None]
    return np.abs(weights @ (gaps * (bins[:, None] == np.arange(CALIBRATION_BINS)))).sum(1)


def _half_squared_error(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    return weights @ (outputs[:, 0] - truth.y) ** 2 / 2


def _rmse(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    return truth.scale * np.sqrt(2 * _half_squared_error(outputs, truth, weights))


def _mae(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    return truth.scale * (weights @ np.abs(outputs[:, 0] - truth.y))


def _r2(outputs: Floats, truth: Truth, weights: Floats) -> Floats:
    variance = np.round(weights @ truth.y**2 - (weights @ truth.y) ** 2, 12)
    error = 2 * _half_squared_error(outputs, truth, weights)
    return 1 - _mean_ratio(error[:, None], variance[:, None], otherwise=1.0)


def _mean_ratio(parts: Floats, wholes: Floats, otherwise: float) -> Floats:
    """[draws, n] to [draws]: the mean of the ratios that are defined."""
    defined = wholes > 0
    total = (parts / np.where(defined, wholes, np.inf)).sum(1)
    return np.where(defined.any(1), total / np.maximum(defined.sum(1), 1), otherwise)


METRICS: dict[Task, dict[str, Metric]] = {
    "classification": {
        "loss": Metric("min", _log_loss),
        "accuracy": Metric("max", _accuracy, counts_rows=True),
        "balanced_accuracy": Metric("max", _balanced_accuracy, counts_rows=True),
        "auc": Metric("max", _auc, counts_rows=True),
        "ece": Metric("min", _calibration_error),
        ATTACKED: Metric("max", _accuracy, counts_rows=True),
    },
    "regression": {
        "loss": Metric("min", _half_squared_error),
        "rmse": Metric("min", _rmse),
        "mae": Metric("min", _mae),
        "r2": Metric("max", _r2),
    },
}


def score(
    outputs: NDArray[np.floating], truth: Truth, attacked: NDArray[np.floating] | None = None
) -> Scores:
    """Every metric of the task that there are outputs for."""
    even = np.full((1, len(outputs)), 1 / len(outputs))
    return {
        name: float(metric.compute(own.astype(np.float64), truth, even)[0])
        for name, metric in METRICS[truth.task].items()
        if (own := attacked if name == ATTACKED else outputs) is not None
    }


def mean_scores(scores: Sequence[Scores]) -> Scores:
    shared = [name for name in scores[0] if all(name in each for each in scores)]
    return {name: float(np.mean([each[name] for each in scores])) for name in shared}
