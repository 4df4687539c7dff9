"""Measures differences from predictions, by resampling the rows that they are scored on."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regmodels.tasks.base import CALIBRATED_LOSS, Task
from sweeps.records import FreshRun, Outcome, Samples, ScoredRows, identity
from sweeps.verdict.estimates import Estimate
from sweeps.verdict.resampling import DRAWS, Averaged, Predicted, Resampler
from sweeps.verdict.scorer import Payloads, RunsByName
from sweeps.verdict.scores import Predictions, Truth

# The metrics beside the sweep's own decide no verdict, so fewer resamples will do for them.
_DRAWS_BESIDE = 250


@dataclass(frozen=True)
class ByRows:
    truths: Sequence[Sequence[Truth]]  # For each split, the folds that the seeds score in turn.
    metric: str
    seed: int

    @property
    def fold_rows(self) -> list[int]:
        return [len(truth.y) for truth in self.truths[0]]

    def scored(
        self, run: FreshRun, predictions: Predictions | None, split: int
    ) -> tuple[FreshRun, bytes | None]:
        if predictions is None:
            return run, None
        folds = self.truths[split]
        scores = predictions.scores(folds[run.repeat % len(folds)])
        if scores is None:
            return run.model_copy(update={"outcome": Outcome(state="diverged")}), None
        stored = io.BytesIO()
        arrays = {name: array for name, array in vars(predictions).items() if array is not None}
        np.savez(stored, allow_pickle=False, **arrays)
        return run.model_copy(update={"test": scores}), stored.getvalue()

    def scored_rows(self, runs: Sequence[FreshRun]) -> ScoredRows | None:
        rows = self.fold_rows
        folds = [rows[fold] for fold in {run.repeat % len(rows) for run in runs}]
        return ScoredRows(rows=sum(folds), folds=len(folds)) if folds else None

    def differences(
        self, runs: RunsByName, pairs: Sequence[tuple[str, str]], split: int, payloads: Payloads
    ) -> list[Estimate | None]:
        """Estimate each difference in the sweep's metric, and in the task's other usual ones."""
        task = self.truths[split][0].task
        stored = [
            (name, run, Predictions(**np.load(io.BytesIO(payloads(run.number)))))
            for name, of_params in runs.items()
            for run in of_params
        ]

        def measured(metric: str, draws: int) -> list[Estimate | None]:
            models: dict[str, dict[int, Predicted | Averaged]] = {name: {} for name in runs}
            for name, run, predictions in stored:
                seen = _seen_by(metric, task, run, predictions)
                if seen is not None:
                    models[name][run.repeat] = seen
            resampler = Resampler(self.truths[split], self.seed, draws)
            computed = "loss" if metric == CALIBRATED_LOSS else metric
            return resampler.differences(models, pairs, computed)

        beside = {metric: measured(metric, _DRAWS_BESIDE) for metric in task.also_compared}
        estimates = []
        for place, estimate in enumerate(measured(self.metric, DRAWS)):
            others = {metric: found[place] for metric, found in beside.items()}
            also = {metric: other for metric, other in others.items() if other}
            if estimate:
                first, second = (runs[name] for name in pairs[place])
                is_positive = self._is_convex and _averages(first, second) and estimate.gain > 0
                estimate = replace(estimate, also=also, is_positive=is_positive)
            estimates.append(estimate)
        return estimates

    @property
    def _is_convex(self) -> bool:
        """With such a metric, no ensemble loses to its members' mean (Jensen's inequality)."""
        return self.truths[0][0].task.metrics[self.metric].is_convex


def _averages(ensembles: Sequence[FreshRun], singles: Sequence[FreshRun]) -> bool:
    """Say whether the first runs are ensembles of the second ones' networks."""
    alone = ensembles[0].params | {"ensemble_size": 1}
    return bool(ensembles[0].further) and identity(alone) == identity(singles[0].params)


def _seen_by(
    metric: str, task: Task, run: FreshRun, predictions: Predictions
) -> Predicted | Averaged | None:
    whole = predictions.seen_by(metric, task)
    if whole is None or predictions.left_out is None:
        return whole
    without = {}
    for repeat, others in zip(run.repeats, predictions.left_out, strict=True):
        seen = replace(predictions, plain=others).seen_by(metric, task)
        assert seen is not None
        without[repeat] = seen
    return Averaged(whole, without)


def resampled_scores(
    predictions: Predictions, test: Truth, metrics: Sequence[str], same: object
) -> Samples:
    """Score the kept model on resamples that every sweep with the `same` test rows also draws."""
    task = test.task
    resampler = Resampler([test], 0, _DRAWS_BESIDE)
    named = dict.fromkeys(x for x in (*metrics, "loss", *task.also_compared) if x in task.metrics)
    scores = {}
    for name in named:
        seen = predictions.seen_by(name, task)
        if seen is not None:
            scores[name] = [float(f"{score:.7g}") for score in resampler.resampled(seen, name)]
    blocks = None if test.blocks is None else test.blocks.tolist()
    return Samples(
        over="rows",
        key=hashlib.sha256(repr((same, blocks)).encode()).hexdigest(),
        units=max(blocks) + 1 if blocks else len(test.y),
        scores=scores,
        directions={name: task.metrics[name].direction for name in scores},
    )
