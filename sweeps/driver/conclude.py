"""From a finished search and confirmation to the kept model, the verdicts and the warnings."""

import statistics
from collections.abc import Sequence

import torch

from regmodels.recipe import passes_of
from sweeps.analysis.advice import Findings, advise
from sweeps.analysis.diagnostics import diagnose, reference_scores
from sweeps.analysis.effects import gains, gains_over_splits
from sweeps.analysis.metrics import METRICS, Truth, mean_scores
from sweeps.data.encoding import Encoded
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
    Trial,
    kept_params,
    winners,
)
from sweeps.store.ledger import Ledger


def test_truth(split: Encoded) -> Truth:
    return Truth(split.target.task, split.test.y, split.target.scale, split.test_blocks)


def kept_model(plan: Plan, ledger: Ledger, best: Trial) -> KeptModel:
    """The very weights that gave the best validation score, unless it was trained again."""
    dataset = plan.dataset.main
    card = Card(
        trial=best.number,
        model=plan.spec.model,
        params=kept_params(best, ledger.header),
        input_shape=dataset.train.x.shape[1:],
        features=dataset.features,
        target=dataset.target,
        unnamed_columns=plan.dataset.unnamed_columns,
        habits=plan.dataset.habits,
        encoding=plan.spec.data.encoding,
    )
    for run in ledger.confirmations():
        if (run.trial, run.repeat) == (best.number, KEPT):
            if run.state != "complete":
                cause = run.outcome.error or "Lower the top of params.lr"
                raise SweepFailed(
                    f"training trial {best.number} again, to keep it, {run.state}. {cause}."
                )
            return KeptModel(card, ledger.payload(run.number))
    return KeptModel(card, ledger.weights(best.number))


def conclude(plan: Plan, ledger: Ledger, trials: list[Trial], model: KeptModel) -> Conclusion:
    dataset, best = plan.dataset.main, trials[model.card.trial]
    truth = test_truth(dataset)
    x, y = torch.from_numpy(dataset.test.x), torch.from_numpy(dataset.test.y)
    predicted = predict(model.ensemble, x, y, plan.attack)
    if (test := predicted.scores(truth)) is None:
        raise SweepFailed(
            "the best model's outputs on the test rows are not finite. "
            "Check those rows for huge values."
        )
    constant = reference_scores(dataset.train.y, model.ensemble.classes, truth)
    reference = {name: constant[name] for name in test}
    arms = _compare(plan, ledger, trials) if plan.seeds else []
    notes = dict.fromkeys(note for run in ledger.confirmations() for note in run.outcome.notes)
    return Conclusion(
        best=best.number,
        test=test,
        reference=reference,
        arms=arms,
        warnings=[*advise(Findings(ledger.header, trials, best, arms, test, reference)), *notes],
        diagnostics=diagnose(predicted.plain, truth, dataset.target.mean),
    )


def _compare(plan: Plan, ledger: Ledger, trials: list[Trial]) -> list[ArmResult]:
    """With several splits, the settings shown are the first one's, and scores are means of all."""
    header, splits = ledger.header, plan.dataset.splits
    asked = [run for run in ledger.confirmations() if 0 <= run.repeat < plan.seeds]
    pairs = [(arm, BASELINE) for arm in header.arms if arm != BASELINE]
    pairs += [(ALL, arm) for arm in header.arms if arm.startswith(ALL_BUT)]
    runs: dict[str, list[Confirmation]] = {arm: [] for arm in header.arms}
    by_split = []
    for number, split in enumerate(splits):
        outputs = {}
        for arm, winner in winners(trials, header, number).items():
            own = [run for run in asked if winner and run.trial == winner.number]
            outputs[arm] = {
                r.repeat: stored_outputs(ledger, r) for r in own if r.state == "complete"
            }
            runs[arm] += own
        metric = METRICS[split.target.task][header.metric]
        by_split.append(gains(outputs, pairs, test_truth(split), metric, plan.spec.seed))

    rows = header.data.rows
    overlap = rows["test"] / (rows["train"] + rows["validation"])
    found = dict(
        zip(pairs, gains_over_splits(by_split, overlap) if splits[1:] else by_split[0], strict=True)
    )
    return [
        _arm_result(arm, winner, runs[arm] or [t for t in trials if t.arm == arm]).model_copy(
            update={
                "effect": found.get((arm, BASELINE)),
                "left_out": found.get((ALL, arm)) if arm != BASELINE else None,
            }
        )
        for arm, winner in winners(trials, header).items()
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
        validation=mean_scores([run.outcome.scores for run in done]),
        test=mean_scores([run.test for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(winner.params),
        multiplications=done[0].outcome.multiplications,
    )
