import dataclasses

import numpy as np
import pytest

from sweeps.analysis.advice import Findings, advise
from sweeps.analysis.diagnostics import reference_scores
from sweeps.analysis.metrics import Truth
from sweeps.records import ArmResult, Curves, DataSummary, Gain, Header, Outcome, Trial
from tests.tables import axes_of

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
    gain = Gain(gain=0.02, interval=interval, verdict=verdict, narrowed_by=narrowed_by)
    arms = [
        ArmResult(arm="baseline", state="complete", trial=0, seeds=10, test={"loss": 0.5}),
        ArmResult(arm="dropout", state="complete", params=trial.params, seeds=10, effect=gain),
    ]
    data = DataSummary.model_construct(rows={"validation": 50, "test": 60})
    header = Header.model_construct(
        spec={"search": {}},
        fixed_methods=[],
        axes=axes_of(AXES),
        metric="loss",
        direction="min",
        data=data,
    )
    return Findings(header, [trial], [], trial, arms, {"loss": 0.5}, {"loss": 0.7})


def with_trial(state, **outcome):
    extra = Trial.model_construct(number=0, outcome=Outcome(state=state, **outcome))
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
        (findings(dropout=0.59, lr=1.1e-4), ["dropout=0.59 (top)", "lr=0.00011 (bottom)", "Widen"]),
        (
            findings({**OVERFITS, "validation_loss": [1, 0.8, 0.6, 0.5]}),
            ["still improving", "params.max_epochs"],
        ),
        (
            findings({**OVERFITS, "train_loss": [1, 0.6, 0.6, 0.58]}),
            ["does not overfit", "params.width"],
        ),
        (findings(interval=(-0.1, 0.1)), ["60 rows", "±0.10", "data.split.test"]),
        (with_trial("diverged"), ["1 of 2 trials diverged", "params.lr"]),
        (with_trial("failed", error="MemoryError: x"), ["1 of 2 trials failed", "MemoryError"]),
        (dataclasses.replace(findings(), test={"loss": 0.7}), ["no better", "regsweep check"]),
    ],
)
def test_each_warning_names_its_cause_and_the_change(found, parts):
    (warning,) = advise(found)
    assert [part for part in parts if part not in warning] == []


def test_validation_rows_that_are_all_right_get_one_warning_in_place_of_misleading_ones():
    def warnings(loss):
        found = findings(lr=0.1)
        outcome = found.best.outcome.model_copy(update={"scores": {"loss": loss, "accuracy": 1}})
        best = found.best.model_copy(update={"outcome": outcome})
        return advise(dataclasses.replace(found, best=best, test={"loss": 3.5}))

    (warning,) = warnings(1e-7)
    assert "all 50 validation rows" in warning and "weight_decay" in warning
    assert len(warnings(0.02)) == 2


def test_the_reference_comes_from_the_training_rows():
    mostly_ones = Truth("classification", np.array([1, 1, 1, 0]))
    assert reference_scores(np.array([0, 0, 1]), 2, mostly_ones)["accuracy"] == 0.25
    assert (
        reference_scores(np.array([1.0, 3.0]), 0, Truth("regression", np.array([5.0]), 10))["mae"]
        == 30
    )
