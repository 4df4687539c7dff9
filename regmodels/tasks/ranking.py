"""Scores that judge how well one kind of row, the positives, is told from the rest.

Each takes `scores` and `positive` [rows], and row weights.
"""

import numpy as np
from numpy.typing import NDArray

from regmodels.tasks.base import Floats, weighted_sum

Mask = NDArray[np.bool_]
Ratio = tuple[Floats, Floats]  # A part and its whole, for each draw. The whole may be 0.


def auc(scores: Floats, positive: Mask, weights: Floats) -> Ratio:
    """Count the pairs of a positive and a negative that are in order. Ties count half."""
    positives, negatives = np.flatnonzero(positive), np.flatnonzero(~positive)
    negatives = negatives[np.argsort(scores[negatives])]
    below = np.pad(weights[:, negatives].cumsum(1), ((0, 0), (1, 0)))
    ranked, placed = scores[negatives], scores[positives]
    left, right = ranked.searchsorted(placed, "left"), ranked.searchsorted(placed, "right")
    ordered = (weights[:, positives] * (below[:, left] + below[:, right])).sum(1) / 2
    return ordered, weights[:, positives].sum(1) * below[:, -1]


def average_precision(scores: Floats, positive: Mask, weights: Floats) -> Ratio:
    """Average, over the positives, the precision among the rows that score at least as high."""
    _, found, taken = _counts(scores, positive, weights)
    precision = found / np.where(taken > 0, taken, 1)
    return (np.diff(found, prepend=0) * precision).sum(1), found[:, -1]


def f1(predicted: Mask, positive: Mask, weights: Floats) -> Ratio:
    found = weighted_sum(weights, predicted & positive)
    return 2 * found, weighted_sum(weights, predicted) + weighted_sum(weights, positive)


def precision_and_recall(
    scores: Floats, positive: Mask, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the distinct scores, falling, and the precision and recall from each on."""
    cuts, found, taken = _counts(scores, positive, weights[None])
    return cuts, found[0] / np.where(taken[0] > 0, taken[0], 1), found[0] / (found[0, -1] or 1)


def best_threshold(probabilities: Floats, positive: Mask, weights: Floats) -> float:
    """Return the threshold with the highest F1, halfway between two rows."""
    if not positive.any():
        return 0.5
    cuts, precision, recall = precision_and_recall(probabilities, positive, weights)
    best = int(np.argmax(precision * recall / np.maximum(precision + recall, 1e-12)))
    return float(cuts[best] + np.append(cuts, 0)[best + 1]) / 2


def _counts(scores: Floats, positive: Mask, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the distinct scores, and the weight of positives and of all rows from each on."""
    order = np.argsort(-scores, kind="stable")
    last = np.append(np.diff(scores[order]) != 0, True)
    ordered = weights[:, order]
    found, taken = (ordered * positive[order]).cumsum(1), ordered.cumsum(1)
    return scores[order][last], found[:, last], taken[:, last]
