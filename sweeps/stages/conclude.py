"""From a finished search and confirmation to the kept model, the verdicts and the warnings."""

import torch

from sweeps.analysis.advice import Findings, advise
from sweeps.analysis.diagnostics import diagnose, reference_scores
from sweeps.analysis.metrics import Truth
from sweeps.backends.networks.outcomes import predict
from sweeps.driver.plan import Plan, Training
from sweeps.errors import SweepFailed
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.model.card import Card
from sweeps.model.kept import KeptModel
from sweeps.records import KEPT, Conclusion, Trial, kept_params
from sweeps.spec.space import recipe_of
from sweeps.stages.comparison import compare
from sweeps.system.files import write_whole


def test_truths(plan: Plan) -> list[Truth]:
    """For each split."""
    splits = plan.training.dataset.splits if plan.training else ()
    return [Truth(s.target.task, s.test.y, s.target.scale, s.test_blocks) for s in splits]


def conclude(
    plan: Plan, folder: SweepFolder, ledger: Ledger, trials: list[Trial], best: Trial
) -> Conclusion:
    """Also writes the model that is kept."""
    truths, runs = test_truths(plan), ledger.confirmations()
    arms = compare(ledger, trials, truths, plan.spec.seed)
    if plan.training:
        model = _kept_model(plan, plan.training, ledger, best)
        for name, content in model.files().items():
            write_whole(folder.model / name, content)
        found = _tested(model, plan.training, truths[0])
    else:
        fresh = next((arm.test for arm in arms if arm.trial == best.number), {})
        found = Conclusion(best=best.number, value=best.value, test=fresh)
    advice = advise(Findings(ledger.header, trials, runs, best, arms, found.test, found.reference))
    notes = dict.fromkeys(note for run in runs for note in run.outcome.notes)
    return found.model_copy(update={"arms": arms, "warnings": [*advice, *notes]})


def _kept_model(plan: Plan, training: Training, ledger: Ledger, best: Trial) -> KeptModel:
    """The very weights that gave the best validation score, unless it was trained again."""
    dataset, recipe = (
        training.dataset.main,
        recipe_of(kept_params(best, ledger.header), plan.axes, 0),
    )
    card = Card(
        trial=best.number,
        model=training.problem.model,
        params=dict(recipe.params),
        code=plan.code,
        layers=plan.spec.layers or [],
        arguments=dict(recipe.arguments),
        input_shape=dataset.train.x.shape[1:],
        features=dataset.features,
        target=dataset.target,
        unnamed_columns=training.dataset.unnamed_columns,
        habits=training.dataset.habits,
        encoding=plan.spec.data.encoding if plan.spec.data else None,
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


def _tested(model: KeptModel, training: Training, truth: Truth) -> Conclusion:
    dataset = training.dataset.main
    x, y = torch.from_numpy(dataset.test.x), torch.from_numpy(dataset.test.y)
    with model.restored() as ensemble:
        predicted = predict(ensemble, x, y, training.attack)
    if (test := predicted.scores(truth)) is None:
        raise SweepFailed(
            "the best model's outputs on the test rows are not finite. "
            "Check those rows for huge values."
        )
    constant = reference_scores(dataset.train.y, training.problem.classes, truth)
    return Conclusion(
        best=model.card.trial,
        test=test,
        reference={name: constant[name] for name in test},
        diagnostics=diagnose(predicted.plain, truth, dataset.target.mean),
    )
