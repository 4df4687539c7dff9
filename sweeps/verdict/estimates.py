"""Estimates a paired difference and its variance: from rows, from seeds, or from splits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from regmodels.tasks.base import Floats
from sweeps.records import Narrowing


@dataclass(frozen=True)
class Estimate:
    """A gain, with the parts of its variance by what would shrink them."""

    gain: float
    parts: Mapping[Narrowing, float]
    freedom: float
    skew: float = 0.0
    also: Mapping[str, "Estimate"] = field(default_factory=dict)  # In other metrics.
    is_positive: bool = False  # The true gain is known to be above zero.

    @property
    def variance(self) -> float:
        return sum(self.parts.values())

    def interval(self, tail: float) -> tuple[float, float]:
        """Return Student's interval, which each end misses with the probability `tail`.

        A few confident mistakes can make up much of a loss, and a sample that lacks them
        understates both the gain and its variance. So the end on the side of the long tail is
        stretched by the Cornish-Fisher term of the studentized mean. A gain that is known to be
        positive gets its lower end on the scale of its logarithm.
        """
        quantile = stdtrit(self.freedom, 1 - tail)
        error = self.variance**0.5
        stretch = self.skew * (2 * ndtri(1 - tail) ** 2 + 1) / 6
        low = self.gain - error * (quantile + max(-stretch, 0))
        high = self.gain + error * (quantile + max(stretch, 0))
        if self.is_positive:
            low = self.gain * math.exp(-error * quantile / self.gain)
        return float(low), float(high)

    def chance_above(self, bound: float) -> float:
        """Return the probability that the true gain exceeds `bound`, given no other knowledge."""
        if not self.variance:
            return float(self.gain > bound)
        return float(stdtr(self.freedom, (self.gain - bound) / self.variance**0.5))


def over_seeds(differences: Sequence[float]) -> Estimate:
    """Estimate a gain from one difference for each seed, where the rows are not known."""
    count = len(differences)
    variance = float(np.var(differences, ddof=1)) / count
    return Estimate(float(np.mean(differences)), {"seeds": variance}, count - 1)


def over_seeds_and_rows(
    differences: Floats, folds: Sequence[int], blocks: int, floor: float
) -> Estimate:
    """Estimate a gain from `differences` [1 + draws, seeds]: as measured, and on resampled rows.

    `folds` has the fold that each seed was scored on, and `blocks` counts the independent units
    in all of them. `floor` is a variance that the rows cannot show.

    Noise that belongs to one seed on one row shows both between the seeds and between the
    resamples. It is counted once, with the seeds, since more seeds would shrink it.
    """
    by_seed = differences[0]
    by_draw = differences[1:].mean(1)
    fold_of = np.unique(folds, return_inverse=True)[1]
    count = int(fold_of.max()) + 1
    blocks = max(blocks, 2)
    row_freedom = max(blocks - count, 1)
    unbiased = blocks / row_freedom
    # Folds differ by their rows, which the resampling counts. Few seeds cannot tell the two apart.
    is_replicated = len(by_seed) >= 2 * count
    groups = fold_of if is_replicated else np.zeros_like(fold_of)
    seed_freedom = len(by_seed) - int(groups.max()) - 1
    means = np.stack([differences[:, groups == group].mean(1) for group in groups], 1)
    deviations = differences - means
    between_seeds = float((deviations[0] ** 2).sum()) / seed_freedom / len(by_seed)
    between_draws = float(by_draw.var(ddof=1)) * unbiased
    in_both = 0.0
    if is_replicated:
        in_both = float(deviations[1:].var(0, ddof=1).sum()) / seed_freedom / len(by_seed)
        in_both = min(in_both * unbiased, between_draws)
    from_seeds = max(between_seeds, in_both)
    # Folds share training rows, so their gains are taken to correlate at 1/k (Nadeau and Bengio).
    overlap = 1 + (count - 1) / count
    from_rows = (between_draws - in_both) * overlap + floor
    variance = from_seeds + from_rows or 1.0
    shares = np.array([from_seeds, from_rows]) / variance
    return Estimate(
        float(by_seed.mean()),
        {"seeds": from_seeds, "test rows": from_rows},
        freedom=1 / (float((shares**2 / [seed_freedom, row_freedom]).sum()) or 1.0),
        skew=float((((by_draw - by_draw.mean()) / variance**0.5) ** 3).mean()),
    )


def over_splits(estimates: Sequence[Estimate], test_to_train: float) -> Estimate:
    """Average the gains of two or more splits.

    Splits share rows, so the variance of their mean is not s²/k but
    (1/k + test rows/training rows)·s² (Nadeau and Bengio, 2003). A few splits can agree by chance,
    so s² is at least the variance that the seeds and rows of one split give.
    """
    gains = [each.gain for each in estimates]
    count = len(estimates)
    spread = float(max(np.var(gains, ddof=1), np.mean([each.variance for each in estimates])))
    also = {
        name: over_splits([each.also[name] for each in estimates], test_to_train)
        for name in estimates[0].also
        if all(name in each.also for each in estimates)
    }
    parts: dict[Narrowing, float] = {"splits": spread / count, "test rows": spread * test_to_train}
    return Estimate(float(np.mean(gains)), parts, count - 1, also=also)
