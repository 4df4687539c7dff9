"""Turns the confirmations of each arm's winner into its scores and its gain."""

import statistics
from collections.abc import Mapping, Sequence

from regmodels.recipe import passes_of
from sweeps.analysis.ranking import winners
from sweeps.analysis.scores import mean_scores
from sweeps.backends.base import Trainer
from sweeps.ledger.database import Ledger
from sweeps.records import ALL, BASELINE, Arm, ArmResult, Axis, Confirmation, Trial
from sweeps.spec.space import recipe_of


def compare(
    ledger: Ledger, trainer: Trainer, trials: Sequence[Trial], runs: Sequence[Confirmation]
) -> list[ArmResult]:
    """Measure every arm. With several splits, scores are means and params are the first one's."""
    goals, design, seeds = ledger.header.goals, ledger.header.design, ledger.status().seeds
    if not seeds:
        return []
    best = [winners(trials, goals, split) for split in range(design.splits)]
    by_split = [
        {
            arm.name: [r for r in runs if 0 <= r.repeat < seeds and r.trial == own[arm.name].number]
            if arm.name in own
            else []
            for arm in design.arms
        }
        for own in best
    ]
    pairs = [(arm.name, BASELINE.name) for arm in design.arms if arm != BASELINE]
    pairs += [(ALL.name, arm.name) for arm in design.arms if arm.kind == "all_but"]
    complete = [
        {arm: [run for run in own if run.state == "complete"] for arm, own in by_arm.items()}
        for by_arm in by_split
    ]
    gains = dict(zip(pairs, trainer.gains(complete, pairs, ledger.payload), strict=True))

    results = []
    for arm in design.arms:
        tried: Sequence[Trial | Confirmation] = [run for own in by_split for run in own[arm.name]]
        tried = tried or [trial for trial in trials if trial.arm == arm.name]
        measured = {
            "effect": gains.get((arm.name, BASELINE.name)),
            "left_out": gains[ALL.name, arm.name] if arm.kind == "all_but" else None,
        }
        result = _arm_result(arm, design.axes, best[0].get(arm.name), tried)
        results.append(result.model_copy(update=measured))
    return results


def _arm_result(
    arm: Arm, axes: Mapping[str, Axis], winner: Trial | None, tried: Sequence[Trial | Confirmation]
) -> ArmResult:
    """Average `tried`, which is the winner's confirmations or, without any, the arm's trials."""
    done = [run for run in tried if isinstance(run, Confirmation) and run.state == "complete"]
    if winner is None or not done:
        diverged = any(run.state == "diverged" for run in tried)
        return ArmResult(
            arm=arm,
            state="diverged" if diverged else "failed",
            trial=winner.number if winner else None,
            params=winner.params if winner else {},
        )
    epochs = statistics.fmean(run.outcome.epochs for run in done)
    return ArmResult(
        arm=arm,
        state="complete",
        trial=winner.number,
        params=winner.params,
        seeds=len(done),
        validation=mean_scores([run.outcome.scores for run in done]),
        # Without test rows, the verdict rests on the run's own scores.
        test=mean_scores([run.test or run.outcome.scores for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(recipe_of(winner.params, axes, 0).params),
        multiplications=done[0].outcome.multiplications,
    )
