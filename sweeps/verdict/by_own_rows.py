"""Measures the differences of a script or a function, by its rows if it gives predictions."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.records import FreshRun, Predicted, ScoredRows
from sweeps.verdict.by_rows import ByRows
from sweeps.verdict.by_seeds import BySeeds
from sweeps.verdict.estimates import Estimate
from sweeps.verdict.own_predictions import PREFIXES, task_of
from sweeps.verdict.scorer import Payloads, RunsByName
from sweeps.verdict.scores import Predictions, Truth


@dataclass(frozen=True)
class ByOwnRows:
    """The rows are known only once a run has ended, so each payload holds their targets."""

    by_seeds: BySeeds  # It serves the runs that have no predictions.
    seed: int
    fold_rows: Sequence[int] = ()

    def scored(
        self, run: FreshRun, predictions: Predictions | None, split: int
    ) -> tuple[FreshRun, bytes | None]:
        predicted = run.outcome.predicted
        if not (predicted and predicted.verdict):
            return self.by_seeds.scored(run, None, split)
        if predictions is None:
            return run, None
        scored, payload = self._by_rows(predicted, predictions).scored(run, predictions, 0)
        if scored.state != "complete":
            return scored, None
        prefix = PREFIXES[predicted.verdict.part]
        test = run.outcome.scores | {prefix + name: x for name, x in scored.test.items()}
        judged = predicted.judged or self.by_seeds.judged
        test[judged.metric] = scored.test[predicted.verdict.metric]
        return scored.model_copy(update={"test": test}), payload

    def differences(
        self, runs: RunsByName, pairs: Sequence[tuple[str, str]], split: int, payloads: Payloads
    ) -> list[Estimate | None]:
        first = next((run for of_params in runs.values() for run in of_params), None)
        predicted = first and first.outcome.predicted
        repeated = [of_params for of_params in runs.values() if len(of_params) > 1]
        ignores_seeds = repeated and not any(map(self.by_seeds.vary, repeated))
        if ignores_seeds or not (first and predicted and predicted.verdict):
            return self.by_seeds.differences(runs, pairs, split, payloads)
        predictions = Predictions(**np.load(io.BytesIO(payloads(first.number))))
        return self._by_rows(predicted, predictions).differences(runs, pairs, 0, payloads)

    def scored_rows(self, runs: Sequence[FreshRun]) -> ScoredRows | None:
        for run in runs:
            predicted = run.outcome.predicted
            if predicted and predicted.verdict:
                return ScoredRows(rows=predicted.rows[predicted.verdict.part], folds=1)
        return None

    def _by_rows(self, predicted: Predicted, predictions: Predictions) -> ByRows:
        assert predicted.verdict and predictions.targets is not None
        truth = Truth(task_of(predicted.classes), predictions.targets)
        return ByRows([[truth]], predicted.verdict.metric, self.seed)
