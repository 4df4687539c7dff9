"""Paired gains between arms, with intervals that allow for both seeds and test rows.

A gain is the mean over seeds of the difference between two arms' test scores. Its variance is the
sum of two parts: that of resampling the test rows, the same rows for every arm and seed; and that
of resampling the seeds, which for a mean is s²/n. Noise that belongs to one seed on one row enters
both, which errs on the wide side. The interval is Student's, with Satterthwaite's degrees of
freedom, so that few seeds widen it, and with Bonferroni's correction for the number of gains.

A few confident mistakes can make up much of a loss, and a small test set that lacks them
understates both the gain and its variance. So the interval's end on the side of the long tail is
stretched by the Cornish-Fisher term of the studentized mean.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from regmodels.tasks.base import Floats, Metric
from sweeps.analysis.scores import Truth
from sweeps.records import Direction, Gain, Narrowing

CONFIDENCE = 0.95
DRAWS = 1000
_WEIGHTS_AT_ONCE = 1 << 22

# For each seed that completed, the outputs [rows, outputs] on the test rows.
BySeed = Mapping[int, NDArray[np.floating]]


def gains(
    arms: Mapping[str, BySeed],
    pairs: Sequence[tuple[str, str]],
    truth: Truth,
    metric: Metric,
    seed: int,
) -> list[Gain | None]:
    """Measure each pair's first arm against its second. That needs two seeds that both have."""
    scores = _resampled_scores(arms, truth, metric, np.random.default_rng(seed))
    sign = 1 if metric.direction == "max" else -1
    shared = [sorted(arms[first].keys() & arms[second].keys()) for first, second in pairs]
    tail = _tail(sum(len(seeds) > 1 for seeds in shared))
    return [
        _gain(
            sign * np.stack([scores[first, s] - scores[second, s] for s in seeds], axis=1),
            truth,
            metric,
            tail,
        )
        if len(seeds) > 1
        else None
        for (first, second), seeds in zip(pairs, shared, strict=True)
    ]


def _resampled_scores(
    arms: Mapping[str, BySeed], truth: Truth, metric: Metric, source: np.random.Generator
) -> dict[tuple[str, int], Floats]:
    """Score each arm and seed [1 + draws]: on the rows as they are, and on each resample."""
    rows, blocks = len(truth.y), _blocks(truth)
    count = blocks.max() + 1
    scores = {(arm, s): np.empty(1 + DRAWS) for arm, by_seed in arms.items() for s in by_seed}
    at_once = max(_WEIGHTS_AT_ONCE // rows, 1)
    for start in range(0, 1 + DRAWS, at_once):
        picks = source.integers(count, size=(min(at_once, 1 + DRAWS - start), count))
        if start == 0:
            picks[0] = np.arange(count)
        weights = np.stack([np.bincount(pick, minlength=count)[blocks] for pick in picks])
        weights = weights / weights.sum(1, keepdims=True)
        for (arm, s), into in scores.items():
            outputs = arms[arm][s].astype(np.float64)
            into[start : start + len(picks)] = metric.compute(outputs, truth.y, weights)
    return scores


def _blocks(truth: Truth) -> NDArray[np.intp]:
    return np.arange(len(truth.y)) if truth.blocks is None else truth.blocks


def gains_over_splits(
    by_split: Sequence[Sequence[Gain | None]], test_to_train: float
) -> list[Gain | None]:
    """Average the gains of several splits.

    Splits share rows, so the variance of their mean is not s²/k but
    (1/k + test rows/training rows)·s² (Nadeau and Bengio, 2003).
    """
    samples = [[gain.gain for gain in own if gain] for own in zip(*by_split, strict=True)]
    return _mean_gains(
        samples, test_to_train, lambda k: "splits" if 1 / k > test_to_train / 2 else "test rows"
    )


def gains_over_seeds(
    arms: Mapping[str, Mapping[int, float]], pairs: Sequence[tuple[str, str]], direction: Direction
) -> list[Gain | None]:
    """Measure gains from one score for each arm and seed, where the rows are not known."""
    sign = 1 if direction == "max" else -1
    samples = [
        [sign * (score - arms[second][s]) for s, score in arms[first].items() if s in arms[second]]
        for first, second in pairs
    ]
    return _mean_gains(samples, 0, lambda _: "seeds")


def _mean_gains(
    samples: Sequence[Sequence[float]], shared: float, narrowed_by: Callable[[int], Narrowing]
) -> list[Gain | None]:
    """Compute Student's intervals for means whose variance is (1/k + `shared`)·s²."""
    tail, found = _tail(sum(len(sample) > 1 for sample in samples)), list[Gain | None]()
    for sample in samples:
        if (count := len(sample)) < 2:
            found.append(None)
            continue
        mean, variance = float(np.mean(sample)), (1 / count + shared) * np.var(sample, ddof=1)
        margin = stdtrit(count - 1, 1 - tail) * variance**0.5
        found.append(_judged(mean, mean - margin, mean + margin, narrowed_by(count)))
    return found


def _tail(gains: int) -> float:
    return (1 - CONFIDENCE) / 2 / max(gains, 1)


def _judged(gain: float, low: float, high: float, narrowed_by: Narrowing) -> Gain:
    return Gain(
        gain=gain,
        interval=(low, high),
        verdict="helps" if low > 0 else "hurts" if high < 0 else "unclear",
        narrowed_by=narrowed_by,
    )


def _gain(differences: Floats, truth: Truth, metric: Metric, tail: float) -> Gain:
    """Compute a gain and its interval from paired `differences` [1 + draws, seeds]."""
    by_seed, by_draw = differences[0], differences[1:].mean(1)
    from_seeds = by_seed.var(ddof=1) / len(by_seed)
    # Arms that agree on every test row may still differ on about one row in so many.
    blocks = max(int(_blocks(truth).max()) + 1, 2)
    from_rows = by_draw.var(ddof=1) * blocks / (blocks - 1) + metric.counts_rows / len(truth.y) ** 2
    variance = from_seeds + from_rows
    low = high = gain = float(by_seed.mean())
    if variance > 0:
        shares = np.array([from_seeds, from_rows]) / variance
        freedom = 1 / (shares**2 / [len(by_seed) - 1, blocks - 1]).sum()
        quantile, error = stdtrit(freedom, 1 - tail), variance**0.5
        skew = (((by_draw - by_draw.mean()) / error) ** 3).mean()
        stretch = skew * (2 * ndtri(1 - tail) ** 2 + 1) / 6
        low -= float(error * (quantile + max(-stretch, 0)))
        high += float(error * (quantile + max(stretch, 0)))
    # The seeds' part is counted in the rows' too, so it weighs double here.
    return _judged(gain, low, high, "seeds" if from_seeds > from_rows / 2 else "test rows")
