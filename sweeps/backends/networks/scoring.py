"""Scores the runs on fresh seeds, and estimates the differences between them."""

import hashlib
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regmodels.tasks.base import CALIBRATED_LOSS
from sweeps.records import Confirmation, Outcome, Samples
from sweeps.verdict.estimates import Estimate
from sweeps.verdict.resampling import BySeed, Resampler
from sweeps.verdict.scores import Predictions, Truth

# The metrics beside the sweep's own decide no verdict, so fewer resamples will do for them.
_DRAWS_BESIDE = 250


def scored(
    run: Confirmation, predictions: Predictions, truth: Truth
) -> tuple[Confirmation, bytes | None]:
    """Add the test scores to a run, and return its predictions to store."""
    if (test := predictions.scores(truth)) is None:
        return run.model_copy(update={"outcome": Outcome(state="diverged")}), None
    arrays = {name: x for name, x in vars(predictions).items() if x is not None}
    np.savez(stored := io.BytesIO(), allow_pickle=False, **arrays)
    return run.model_copy(update={"test": test}), stored.getvalue()


def differences(
    runs: Mapping[str, Sequence[Confirmation]],
    pairs: Sequence[tuple[str, str]],
    payload: Callable[[int], bytes],
    resampler: Resampler,
    metric: str,
) -> list[Estimate | None]:
    """Estimate each pair's difference in `metric`, and in those that the task puts beside it."""
    task = resampler.folds[0].task
    stored = {
        key: {run.repeat: Predictions(**np.load(io.BytesIO(payload(run.number)))) for run in own}
        for key, own in runs.items()
    }

    def seen_by(name: str) -> dict[str, BySeed]:
        return {
            key: {
                seed: seen
                for seed, predictions in by_seed.items()
                if (seen := predictions.seen_by(name, task)) is not None
            }
            for key, by_seed in stored.items()
        }

    rough = replace(resampler, draws=_DRAWS_BESIDE)
    beside = {
        name: rough.differences(seen_by(name), pairs, "loss" if name == CALIBRATED_LOSS else name)
        for name in task.also_compared
    }
    found = resampler.differences(seen_by(metric), pairs, metric)
    return [
        estimate
        and replace(estimate, also={k: x for k, own in beside.items() if (x := own[place])})
        for place, estimate in enumerate(found)
    ]


def resampled_scores(
    predictions: Predictions, test: Truth, metrics: Sequence[str], same: object
) -> Samples:
    """Score the kept model on resamples that every sweep with the `same` test rows also draws."""
    task, resampler = test.task, Resampler([test], 0, _DRAWS_BESIDE)
    named = dict.fromkeys(x for x in (*metrics, "loss", *task.also_compared) if x in task.metrics)
    scores = {
        name: [float(f"{x:.7g}") for x in resampler.resampled(seen, name)]
        for name in named
        if (seen := predictions.seen_by(name, task)) is not None
    }
    blocks = None if test.blocks is None else test.blocks.tolist()
    return Samples(
        over="rows",
        key=hashlib.sha256(repr((same, blocks)).encode()).hexdigest(),
        units=max(blocks) + 1 if blocks else len(test.y),
        scores=scores,
        directions={name: task.metrics[name].direction for name in scores},
    )
