"""Measures differences from one score for each seed, where the rows are not known."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.records import FreshRun, Goal, Samples, ScoredRows
from sweeps.verdict.estimates import Estimate, over_seeds
from sweeps.verdict.scorer import Payloads, RunsByName
from sweeps.verdict.scores import Predictions

# Scores of different seeds that lie within this share of each other differ only by rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class BySeeds:
    judged: Goal
    searched: Sequence[Goal]
    fold_rows: Sequence[int] = ()

    def scored(
        self, run: FreshRun, predictions: Predictions | None, split: int
    ) -> tuple[FreshRun, bytes | None]:
        return run.model_copy(update={"test": run.outcome.scores}), None

    def scored_rows(self, runs: Sequence[FreshRun]) -> ScoredRows | None:
        return None

    def differences(
        self, runs: RunsByName, pairs: Sequence[tuple[str, str]], split: int, payloads: Payloads
    ) -> list[Estimate | None]:
        """Estimate each pair's difference. Seeds that change nothing count as one."""
        estimates = []
        for first, second in pairs:
            with_method = self._errors(runs[first])
            without = self._errors(runs[second])
            gains = [without[seed] - with_method[seed] for seed in with_method if seed in without]
            if not (self.vary(runs[first]) or self.vary(runs[second])):
                gains = gains[:1]
            estimates.append(over_seeds(gains) if gains else None)
        return estimates

    def vary(self, runs: Sequence[FreshRun]) -> bool:
        """Say whether the seeds of one set of params have changed the scores."""
        for metric in (self.judged.metric, self.searched[0].metric):
            scores = [run.test[metric] for run in runs if metric in run.test]
            if scores and not math.isclose(min(scores), max(scores), rel_tol=_ROUNDING):
                return True
        return False

    def samples(self, runs: Sequence[FreshRun], seed: int) -> Samples | None:
        """List the scores of one set of params, up to the first seed that gave none."""
        by_seed = {run.repeat: run.test for run in runs if self.judged.metric in run.test}
        seeds = next(repeat for repeat in itertools.count() if repeat not in by_seed)
        if seeds < 2:
            return None
        directions = {goal.metric: goal.direction for goal in (self.judged, *self.searched)}
        scores = {name: [by_seed[repeat][name] for repeat in range(seeds)] for name in directions}
        return Samples(
            over="seeds", key=str(seed), units=seeds, scores=scores, directions=directions
        )

    def _errors(self, runs: Sequence[FreshRun]) -> dict[int, float]:
        metric = self.judged.metric
        return {
            run.repeat: self.judged.sign * run.test[metric] for run in runs if metric in run.test
        }
