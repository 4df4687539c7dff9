"""From the confirmations of each arm's winner to its scores and its gain."""

import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

from regmodels.recipe import passes_of
from sweeps.analysis.effects import gains, gains_over_seeds, gains_over_splits
from sweeps.analysis.metrics import METRICS, Truth, mean_scores
from sweeps.analysis.ranking import winners
from sweeps.ledger.database import Ledger
from sweeps.records import ALL, ALL_BUT, BASELINE, ArmResult, Confirmation, Header, Trial
from sweeps.spec.space import recipe_of
from sweeps.stages.confirm import stored_outputs

T = TypeVar("T")
Runs = dict[str, list[Confirmation]]


def compare(
    ledger: Ledger, trials: list[Trial], test: Sequence[Truth], seed: int
) -> list[ArmResult]:
    """With several splits, the settings shown are the first one's, and scores are means of all."""
    header, seeds = ledger.header, ledger.status().seeds
    if not seeds:
        return []
    asked = [run for run in ledger.confirmations() if 0 <= run.repeat < seeds]
    pairs = [(arm, BASELINE) for arm in header.arms if arm != BASELINE]
    pairs += [(ALL, arm) for arm in header.arms if arm.startswith(ALL_BUT)]
    by_split = [
        {
            arm: [run for run in asked if winner and run.trial == winner.number]
            for arm, winner in winners(trials, header, split).items()
        }
        for split in range(header.splits)
    ]
    if header.data is None:
        scores = _by_seed(by_split[0], lambda run: run.outcome.scores[header.metric])
        measured = gains_over_seeds(scores, pairs, header.direction)
    else:
        metric, rows = METRICS[header.data.task][header.metric], header.data.rows
        each = [
            gains(
                _by_seed(runs, lambda run: stored_outputs(ledger, run)), pairs, truth, metric, seed
            )
            for runs, truth in zip(by_split, test, strict=True)
        ]
        overlap = rows["test"] / (rows["train"] + rows["validation"])
        measured = gains_over_splits(each, overlap) if each[1:] else each[0]

    found, results = dict(zip(pairs, measured, strict=True)), []
    for arm, winner in winners(trials, header).items():
        runs = [run for own in by_split for run in own[arm]]
        result = _arm_result(header, arm, winner, runs or [t for t in trials if t.arm == arm])
        left_out = found.get((ALL, arm)) if arm != BASELINE else None
        results.append(
            result.model_copy(update={"effect": found.get((arm, BASELINE)), "left_out": left_out})
        )
    return results


def _by_seed(runs: Runs, read: Callable[[Confirmation], T]) -> dict[str, dict[int, T]]:
    return {
        arm: {run.repeat: read(run) for run in own if run.state == "complete"}
        for arm, own in runs.items()
    }


def _arm_result(
    header: Header, arm: str, winner: Trial | None, tried: Sequence[Trial | Confirmation]
) -> ArmResult:
    """`tried` is the winner's confirmations or, without a winner, the arm's trials."""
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
    scores = mean_scores([run.outcome.scores for run in done])
    return ArmResult(
        arm=arm,
        state="complete",
        trial=winner.number,
        params=winner.params,
        seeds=len(done),
        validation=scores,
        test=mean_scores([run.test for run in done]) if header.data else scores,
        epochs=epochs,
        passes=epochs * passes_of(recipe_of(winner.params, header.axes, 0).params),
        multiplications=done[0].outcome.multiplications,
    )
