"""What makes the arms of a comparison comparable: shared draws, and methods that are on."""

import pytest

from sweeps.records.spec import CompareSpec
from sweeps.search.arms import arm_spaces
from sweeps.stages.search import Search
from tests.small_sweeps import LR, driving, run, write_sweep
from tests.tables import axes_of

PARAMS = {"max_epochs": 2, "width": [4, 8, 16], "lr": LR, "dropout": "auto", "l2_init": "auto"}


@pytest.mark.parametrize("sampler", ["tpe", "qmc", "random"])
def test_the_same_trial_of_every_arm_has_the_same_other_settings(tmp_path, sampler):
    search = {"trials": 8, "sampler": sampler, "first": [{"width": 4}]}
    with driving(write_sweep(tmp_path, params=PARAMS, search=search)) as (context, _):
        Search(context).next_pack()
        trials = context.ledger.trials()
    first, *others = (
        [(t.params["lr"], t.params["width"]) for t in trials if t.arm == arm]
        for arm in ("baseline", "dropout", "l2_init", "all")
    )
    assert len(set(first)) == 8 and others == [first] * 3


@pytest.mark.parametrize("start", [{"warm_start": "earlier"}, {"first": [{"dropout": 0}]}])
def test_an_arm_never_runs_with_its_method_off(tmp_path, start):
    params = {"max_epochs": 2, "width": 4, "lr": LR, "dropout": {"min": 0, "max": 0.9}}
    run(tmp_path, name="earlier", params=params)
    result, effects, _ = run(tmp_path, params=params, search={"trials": 3} | start)
    own = [trial["params"] for trial in result["trials"] if trial["arm"] == "dropout"]
    assert all(params["dropout"] > 0 for params in [*own, effects["dropout"]["params"]])


def test_a_method_whose_only_value_is_off_gets_no_arm():
    arms = arm_spaces(axes_of({"dropout": [0], "l2": [0.1]}), CompareSpec())
    assert "dropout" not in [arm.name for arm in arms]
