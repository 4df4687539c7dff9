"""Estimates a paired difference and its variance: from rows, from seeds, or from splits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

from regmodels.tasks.base import Floats
from sweeps.records import Narrowing

_QUANTILES = 1000


@dataclass(frozen=True)
class Estimate:
    """A gain, with the parts of its variance by what would shrink them."""

    gain: float
    parts: Mapping[Narrowing, float]
    freedom: float
    skew: float = 0.0
    also: Mapping[str, "Estimate"] = field(default_factory=dict)  # In other metrics.
    seeds: int = 0
    seed_freedom: int = 0  # It is 0 if there is one seed, whose luck is then unknown.
    row_freedom: float = math.inf
    in_both: float = 0.0  # So much of the seeds' part would also shrink with more rows.
    is_positive: bool = False  # The true gain is known to be above zero.

    @property
    def variance(self) -> float:
        return sum(self.parts.values())

    @property
    def one_seed(self) -> float:
        """The variance that the seeds' luck would have with a single seed."""
        return self.parts.get("seeds", 0) * self.seeds

    @property
    def is_exact(self) -> bool:
        """Say whether both sides gave the same scores on several seeds."""
        return self.seed_freedom > 0 and self.gain == 0 and self.one_seed == 0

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
        """Return the probability that the true gain exceeds `bound`.

        Most methods change little, so a gain that is no larger than its error is probably less
        than it seems. The prior is therefore Jeffreys's: Cauchy's distribution around zero, on
        the scale of the standard error. A gain that is known to be positive needs none.
        """
        error = self.variance**0.5
        if not error:
            return float(self.gain > bound)
        quantiles = stdtrit(self.freedom, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        gains = self.gain + error * quantiles
        prior = np.ones(_QUANTILES) if self.is_positive else 1 / (1 + (gains / error) ** 2)
        return float(prior[gains > bound].sum() / prior.sum())


def satterthwaite(parts: Sequence[tuple[float, float]]) -> float:
    """Return the degrees of freedom of a sum of variances, given each with its own."""
    total = sum(variance for variance, _ in parts) or 1.0
    return 1 / (sum((variance / total) ** 2 / freedom for variance, freedom in parts) or 1.0)


def over_seeds(differences: Sequence[float]) -> Estimate:
    """Estimate a gain from one difference for each seed, where the rows are not known."""
    count = len(differences)
    variance = float(np.var(differences, ddof=1)) / count if count > 1 else 0.0
    gain = float(np.mean(differences))
    return Estimate(gain, {"seeds": variance}, count - 1, seeds=count, seed_freedom=count - 1)


def over_seeds_and_rows(
    differences: Floats, folds: Sequence[int], blocks: int, floor: float, in_time: bool = False
) -> Estimate:
    """Estimate a gain from `differences` [1 + draws, seeds]: as measured, and on resampled rows.

    `folds` has the fold that each seed was scored on, and `blocks` counts the independent units
    in all of them. `floor` is a variance that the rows cannot show.

    Noise that belongs to one seed on one row shows both between the seeds and between the
    resamples. It is counted once, with the seeds, since more seeds would shrink it.

    Rows `in_time` drift, so the gain that matters is that of another period, which strays as far
    as the scored one does. That doubles the rows' part.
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
    between_seeds = float((deviations[0] ** 2).sum()) / max(seed_freedom, 1) / len(by_seed)
    between_draws = float(by_draw.var(ddof=1)) * unbiased
    in_both = 0.0
    if is_replicated:
        in_both = float(deviations[1:].var(0, ddof=1).sum()) / seed_freedom / len(by_seed)
        in_both = min(in_both * unbiased, between_draws)
    from_seeds = max(between_seeds, in_both)
    # Folds share training rows, so their gains are taken to correlate at 1/k (Nadeau and Bengio).
    overlap = 1 + (count - 1) / count
    from_rows = (between_draws - in_both) * overlap * (2 if in_time else 1) + floor
    variance = from_seeds + from_rows or 1.0
    # A few seeds may stop early or go astray, just as a few rows may hold most of the loss.
    third_moment = ((by_draw - by_draw.mean()) ** 3).mean()
    third_moment += (deviations[0] ** 3).mean() / len(by_seed) ** 2
    effective = _effective_freedom(deviations[0], max(seed_freedom, 1))
    return Estimate(
        float(by_seed.mean()),
        {"seeds": from_seeds, "test rows": from_rows},
        satterthwaite([(from_seeds, effective), (from_rows, row_freedom)]),
        skew=float(third_moment / variance**1.5),
        seeds=len(by_seed),
        seed_freedom=seed_freedom,
        row_freedom=row_freedom,
        in_both=in_both,
    )


def _effective_freedom(deviations: Floats, freedom: int) -> float:
    """Lower the degrees of freedom of a variance that rests on a few outliers."""
    spread = deviations.std()
    kurtosis = max(float(((deviations / spread) ** 4).mean()) - 3, 0) if spread else 0
    return 2 / (2 / freedom + kurtosis / len(deviations))


def over_splits(estimates: Sequence[Estimate], test_to_train: float) -> Estimate:
    """Average the gains of two or more splits.

    Splits share rows, so the variance of their mean is not s²/k but
    (1/k + test rows/training rows)·s² (Nadeau and Bengio, 2003). A few splits can agree by chance,
    so s² is at least the variance that the seeds and rows of one split give. That part is
    well known, and only what lies above it has as few degrees of freedom as there are splits.
    """
    gains = [each.gain for each in estimates]
    count = len(estimates)
    within = float(np.mean([each.variance for each in estimates]))
    spread = max(float(np.var(gains, ddof=1)), within)
    freedom_within = min(each.freedom for each in estimates)
    freedom = satterthwaite([(within, freedom_within), (spread - within, count - 1)])
    also = {
        name: over_splits([each.also[name] for each in estimates], test_to_train)
        for name in estimates[0].also
        if all(name in each.also for each in estimates)
    }
    parts: dict[Narrowing, float] = {"splits": spread / count, "test rows": spread * test_to_train}
    return Estimate(float(np.mean(gains)), parts, max(freedom, count - 1), also=also)
