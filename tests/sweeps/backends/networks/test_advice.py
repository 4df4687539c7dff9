import dataclasses

import pytest

from sweeps.backends.networks import advice
from sweeps.records import (
    BASELINE,
    Arm,
    ArmResult,
    Conclusion,
    Curves,
    Design,
    FreshRun,
    Gain,
    Goal,
    Header,
    Outcome,
    ScoredRows,
    Subject,
    Trial,
)
from sweeps.records.spec import SearchSpec, SweepSpec
from sweeps.verdict.advice import Findings
from tests.tables import axes_of

DROPOUT = Arm(name="dropout", kind="alone", method="dropout")
AXES = {"lr": {"min": 1e-4, "max": 1e-1, "log": True}, "dropout": {"min": 0, "max": 0.6}}
OVERFITS = {"train_loss": [1, 0.2, 0.1, 0.05], "validation_loss": [1, 0.5, 0.55, 0.6]}


def findings(losses=OVERFITS, interval=(0.01, 0.03), narrowed_by="test rows", **params):
    curves = Curves(epochs=[25, 50, 75, 100], kept_epoch=100, **losses)
    trial = Trial.model_construct(
        number=0,
        params={"lr": 0.003, "dropout": 0.3, "max_epochs": 100, **params},
        outcome=Outcome(state="complete", curves=curves),
    )
    verdict = "helps" if interval[0] > 0 else "unclear"
    gain = Gain(
        gain=0.02, interval=interval, verdict=verdict, chance=0.9, use=True, narrowed_by=narrowed_by
    )
    arms = [
        ArmResult(arm=BASELINE, state="complete", trial=0, seeds=10, test={"loss": 0.5}),
        ArmResult(arm=DROPOUT, state="complete", params=trial.params, seeds=10, effect=gain),
    ]
    header = Header.model_construct(
        spec=SweepSpec.model_construct(search=SearchSpec()),
        subject=Subject.model_construct(data=None, code=None),
        goals=[Goal(metric="loss", direction="min")],
        design=Design(axes=axes_of(AXES), arms=[], methods={}, fixed_methods=[]),
    )
    return Findings(header, [trial], [], trial, arms)


def advise(found, test_loss=0.5):
    conclusion = Conclusion(
        best=0,
        test={"loss": test_loss},
        reference={"loss": 0.7},
        scored=ScoredRows(rows=60, folds=1),
    )
    return [*advice.advise(found, conclusion, {"validation": 50, "test": 60})]


def with_trial(state, **outcome):
    extra = Trial.model_construct(number=0, params={}, outcome=Outcome(state=state, **outcome))
    return dataclasses.replace(findings(), trials=[*findings().trials, extra])


@pytest.mark.parametrize(
    "found",
    [findings(), findings(dropout=0.001), findings(interval=(-0.2, 0.2), narrowed_by="seeds")],
)
def test_a_sound_sweep_gets_no_warning(found):
    assert advise(found) == []


@pytest.mark.parametrize(
    ("found", "parts"),
    [
        (
            findings(dropout=0.59, lr=1.1e-4),
            ["lr={min: 1e-05, max: 0.1,", "dropout={min: 0, max: 0.8}"],
        ),
        (
            findings({**OVERFITS, "validation_loss": [1, 0.8, 0.6, 0.5]}),
            ["still improving", "params.max_epochs"],
        ),
        (
            findings({**OVERFITS, "train_loss": [1, 0.6, 0.6, 0.58]}, (-0.01, 0.03)),
            ["does not overfit", "little to gain"],
        ),
        (findings(interval=(-0.1, 0.1)), ["the 60 that are scored", "±0.10", "more data"]),
        (with_trial("diverged"), ["1 of 2 trials diverged"]),
        (with_trial("failed", error="MemoryError: x"), ["1 of 2 trials failed", "MemoryError"]),
    ],
)
def test_each_warning_names_its_cause_and_the_change(found, parts):
    (warning,) = advise(found)
    assert [part for part in parts if part not in warning] == []


def test_a_model_that_learned_nothing_is_named():
    (warning,) = advise(findings(), test_loss=0.7)
    assert "no better" in warning and "regsweep check" in warning


def test_validation_rows_that_are_all_right_get_one_warning_in_place_of_misleading_ones():
    def warnings(loss):
        found = findings(lr=0.1)
        outcome = found.best.outcome.model_copy(update={"scores": {"loss": loss, "accuracy": 1}})
        best = found.best.model_copy(update={"outcome": outcome})
        return advise(dataclasses.replace(found, best=best), test_loss=3.5)

    (warning,) = warnings(1e-7)
    assert "all 50 validation rows" in warning and "label_smoothing=0.02" in warning
    assert len(warnings(0.02)) == 2


def test_a_winner_that_is_unstable_is_given_a_lower_rate():
    found = findings()
    lost = FreshRun(trial=0, params=found.best.params, role="winner", repeat=0)
    (warning,) = advise(dataclasses.replace(found, runs=[lost]))
    assert "settings for dropout diverged" in warning
    assert warning.endswith("--set 'params.lr={min: 0.0001, max: 0.001, log: true}'")
