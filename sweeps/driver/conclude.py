"""From a finished search and confirmation to the kept model, the verdicts and the warnings."""

import statistics
from collections.abc import Sequence

import torch

from regmodels.recipe import passes_of
from sweeps.analysis.advice import Findings, advise
from sweeps.analysis.diagnostics import diagnose, reference_scores
from sweeps.analysis.effects import gains
from sweeps.analysis.metrics import METRICS, Truth
from sweeps.data.dataset import Dataset, Part
from sweeps.driver.confirm import stored_outputs
from sweeps.errors import SweepFailed
from sweeps.execution.judging import predict
from sweeps.model.card import Card
from sweeps.model.kept import KeptModel
from sweeps.plan import Plan
from sweeps.records import (
    ALL,
    ALL_BUT,
    BASELINE,
    KEPT,
    ArmResult,
    Conclusion,
    Confirmation,
    Scores,
    Trial,
    kept_params,
    winners,
)
from sweeps.store.ledger import Ledger


def truth_of(dataset: Dataset, part: Part) -> Truth:
    return Truth(dataset.target.task, part.y, dataset.target.scale)


def kept_model(plan: Plan, ledger: Ledger, best: Trial) -> KeptModel:
    """The very weights that gave the best validation score, unless they were refitted."""
    dataset = plan.dataset
    card = Card(
        trial=best.number,
        model=plan.spec.model,
        params=kept_params(best, ledger.header),
        input_shape=dataset.train.x.shape[1:],
        features=dataset.features,
        target=dataset.target,
        unnamed_columns=dataset.unnamed_columns,
    )
    for run in ledger.confirmations():
        if (run.trial, run.repeat) == (best.number, KEPT):
            if run.state != "complete":
                cause = run.outcome.error or "Lower params.lr, or remove params.refit"
                raise SweepFailed(f"refitting trial {best.number} {run.state}. {cause}.")
            return KeptModel(card, ledger.payload(run.number))
    return KeptModel(card, ledger.weights(best.number))


def conclude(plan: Plan, ledger: Ledger, trials: list[Trial], model: KeptModel) -> Conclusion:
    dataset, best = plan.dataset, trials[model.card.trial]
    truth = truth_of(dataset, dataset.test)
    x, y = torch.from_numpy(dataset.test.x), torch.from_numpy(dataset.test.y)
    predicted = predict(model.ensemble, x, y, plan.attack)
    if (test := predicted.scores(truth)) is None:
        raise SweepFailed(
            "the best model's outputs on the test rows are not finite. "
            "Check those rows for huge values."
        )
    constant = reference_scores(dataset.train.y, model.ensemble.classes, truth)
    reference = {name: constant[name] for name in test}
    arms = _compare(ledger, trials, truth, plan.spec.seed) if plan.seeds else []
    notes = dict.fromkeys(note for run in ledger.confirmations() for note in run.outcome.notes)
    return Conclusion(
        best=best.number,
        test=test,
        reference=reference,
        arms=arms,
        warnings=[*advise(Findings(ledger.header, trials, best, arms, test, reference)), *notes],
        diagnostics=diagnose(predicted.plain, truth, dataset.target.mean),
    )


def _compare(ledger: Ledger, trials: list[Trial], truth: Truth, seed: int) -> list[ArmResult]:
    header, seeds = ledger.header, ledger.status().seeds
    best = winners(trials, header)
    asked = [run for run in ledger.confirmations() if 0 <= run.repeat < seeds]
    runs = {arm: [r for r in asked if t and r.trial == t.number] for arm, t in best.items()}
    outputs = {
        arm: {run.repeat: stored_outputs(ledger, run) for run in own if run.state == "complete"}
        for arm, own in runs.items()
    }
    pairs = [(arm, BASELINE) for arm in best if arm != BASELINE]
    pairs += [(ALL, arm) for arm in best if arm.startswith(ALL_BUT)]
    metric = METRICS[truth.task][header.metric]
    found = dict(zip(pairs, gains(outputs, pairs, truth, metric, seed), strict=True))
    return [
        _arm_result(arm, winner, runs[arm] or [t for t in trials if t.arm == arm]).model_copy(
            update={
                "effect": found.get((arm, BASELINE)),
                "left_out": found.get((ALL, arm)) if arm != BASELINE else None,
            }
        )
        for arm, winner in best.items()
    ]


def _arm_result(arm: str, winner: Trial | None, tried: Sequence[Trial | Confirmation]) -> ArmResult:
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
    return ArmResult(
        arm=arm,
        state="complete",
        trial=winner.number,
        params=winner.params,
        seeds=len(done),
        validation=_means([run.outcome.scores for run in done]),
        test=_means([run.test for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(winner.params),
        multiplications=done[0].outcome.multiplications,
    )


def _means(scores: Sequence[Scores]) -> Scores:
    return {name: statistics.fmean(each[name] for each in scores) for name in scores[0]}
