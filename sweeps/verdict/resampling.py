"""Scores predictions on resampled rows, and estimates the differences between them.

Every model that is scored on a fold sees the same resamples of it, so the differences are paired.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from regmodels.tasks.base import Floats, Metric
from sweeps.verdict.estimates import Estimate, over_seeds_and_rows
from sweeps.verdict.scores import Truth

DRAWS = 1000
_WEIGHTS_AT_ONCE = 1 << 22
# Networks compute in float32, so a difference below this share of a score may be rounding.
_ROUNDING = 1e-6

Key = TypeVar("Key", bound=Hashable)
Predicted = NDArray[np.floating]  # [rows, outputs]


@dataclass(frozen=True)
class Averaged:
    """An ensemble's predictions, and those that it gives without each of its seeds."""

    whole: Predicted
    without: Mapping[int, Predicted]


# For each run that completed, by its first seed: the predictions for the fold that it scores.
BySeed = Mapping[int, Predicted | Averaged]


@dataclass(frozen=True)
class Resampler:
    """Seed n scores the fold `folds[n % len(folds)]`. Folds share no rows."""

    folds: Sequence[Truth]
    seed: int
    draws: int = DRAWS

    def differences(
        self, models: Mapping[Key, BySeed], pairs: Sequence[tuple[Key, Key]], metric: str
    ) -> list[Estimate | None]:
        """Measure each pair's first model against its second. That needs a shared seed."""
        scores: dict[Key, dict[int, Floats]] = {key: {} for key in models}
        source = np.random.default_rng(self.seed)
        for fold, truth in enumerate(self.folds):
            runs = [
                (key, seed, run)
                for key, by_seed in models.items()
                for seed, run in by_seed.items()
                if seed % len(self.folds) == fold
            ]
            arrays = [array for _, _, run in runs for array in _arrays(run)]
            scored = iter(self._scores(arrays, truth, truth.task.metrics[metric], source))
            for key, seed, run in runs:
                scores[key] |= _by_seed(seed, run, scored)
        found: list[Estimate | None] = []
        for first, second in pairs:
            seeds = sorted(scores[first].keys() & scores[second].keys())
            both = [[scores[key][seed] for seed in seeds] for key in (first, second)]
            found.append(self._difference(np.array(both), seeds, metric) if seeds else None)
        return found

    def resampled(self, predictions: NDArray[np.floating], metric: str) -> Floats:
        """Return one model's score on the first fold, and then on each resample of it."""
        truth = self.folds[0]
        source = np.random.default_rng(self.seed)
        return self._scores([predictions], truth, truth.task.metrics[metric], source)[0]

    def _difference(self, scores: Floats, seeds: Sequence[int], name: str) -> Estimate:
        """Estimate the gain from `scores` [2, seeds, 1 + draws]."""
        folds = [seed % len(self.folds) for seed in seeds]
        truths = [self.folds[fold] for fold in sorted(set(folds))]
        metric = truths[0].task.metrics[name]
        rows = sum(len(truth.y) for truth in truths)
        blocks = sum(int(_blocks(truth).max()) + 1 for truth in truths)
        floor = (_ROUNDING * scores[1, :, 0].mean()) ** 2
        if metric.counts_rows:
            # Models that agree on every scored row may still differ on about one row in so many.
            floor += 1 / rows**2
        sign = 1 if metric.direction == "max" else -1
        differences = sign * (scores[0] - scores[1]).T
        return over_seeds_and_rows(differences, folds, blocks, float(floor), truths[0].in_time)

    def _scores(
        self,
        models: Sequence[NDArray[np.floating]],
        truth: Truth,
        metric: Metric,
        source: np.random.Generator,
    ) -> Floats:
        """Return [models, 1 + draws]: the scores on the rows as they are, and on each resample."""
        blocks = _blocks(truth)
        count = blocks.max() + 1
        total = 1 + self.draws
        scores = np.empty((len(models), total))
        at_once = max(_WEIGHTS_AT_ONCE // len(blocks), 1)
        for start in range(0, total, at_once):
            picks = source.integers(count, size=(min(at_once, total - start), count))
            if start == 0:
                picks[0] = np.arange(count)
            counts = [np.bincount(pick, minlength=count)[blocks] for pick in picks]
            weights = np.array(counts, np.float64)
            if truth.weights is not None:
                # A resample of nothing but weightless rows counts them as they are.
                weights = weights * truth.weights + truth.shares * 1e-12
            weights = weights / weights.sum(1, keepdims=True)
            for predictions, into in zip(models, scores, strict=True):
                exact = predictions.astype(np.float64)
                into[start : start + len(picks)] = metric.compute(exact, truth.y, weights)
        return scores


def _arrays(run: Predicted | Averaged) -> list[Predicted]:
    return [run.whole, *run.without.values()] if isinstance(run, Averaged) else [run]


def _by_seed(seed: int, run: Predicted | Averaged, scored: Iterator[Floats]) -> dict[int, Floats]:
    """Take a run's scores from `scored`, and give one to each of its seeds.

    An ensemble's seeds get the jackknife's pseudo-values, centred on its score. So their mean is
    that score, and their spread shows how much it depends on the seeds.
    """
    whole = next(scored)
    if not isinstance(run, Averaged):
        return {seed: whole}
    without = np.array([next(scored) for _ in run.without])
    pseudo_values = whole + (len(without) - 1) * (without.mean(0) - without)
    return dict(zip(run.without, pseudo_values, strict=True))


def _blocks(truth: Truth) -> NDArray[np.intp]:
    return np.arange(len(truth.y)) if truth.blocks is None else truth.blocks
