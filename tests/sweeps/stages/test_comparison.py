"""Whole comparisons of functions whose true gains are known, and of one small table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from sweeps import Result
from tests.small_sweeps import run
from tests.tables import customers

METHOD = {"min": 0.1, "max": 0.9, "off": 0}
STEEP = """
import math, random

def train(params, seed):
    noise = random.Random(repr((seed, sorted(params.items())))).gauss(0, 0.01)
    return 1 + (math.log10(params["lr"]) + 2) ** 2 - params["real"] + params["harm"] + noise
"""
# With the search's seed, 0, the worse setting looks by far the better.
LUCKY = """
def train(params, seed):
    return (-params["x"] if seed == 0 else params["x"]) - params["real"] + seed % 7 / 100
"""


@pytest.mark.parametrize("seed", range(3))
def test_a_placebo_gets_neither_credit_nor_blame_however_the_search_fell(tmp_path, seed):
    methods = dict.fromkeys(["placebo", "real", "harm"], METHOD)
    _, effects, _ = run(
        tmp_path,
        code=STEEP,
        params={"lr": {"min": 1e-5, "max": 1, "log": True}, **methods},
        search={"trials": 12, "wave": 2},
        compare={"seeds": 6, "leave_one_out": True},
        seed=seed,
    )
    assert [effects[arm]["verdict"] for arm in methods] == ["unclear", "helps", "hurts"]
    assert effects["all_but_placebo"]["left_out"]["verdict"] == "unclear"
    assert effects["all_but_real"]["left_out"]["verdict"] == "helps"


def test_one_lucky_seed_chooses_neither_a_winner_nor_the_recommended_trial(tmp_path):
    params = {"x": [0, 1], "real": {"values": [0.5], "off": 0}}
    result, effects, _ = run(tmp_path, code=LUCKY, params=params)
    assert min(result["trials"], key=lambda trial: trial["value"])["params"]["x"] == 1
    assert result["best"]["params"] == effects["real"]["params"] == {"x": 0, "real": 0.5}
    assert effects["real"]["gain"] == pytest.approx(0.5)


def test_the_kept_model_is_the_recommended_trial_where_the_finals_overturn_the_search(tmp_path):
    # These networks differ by little more than their luck.
    params = {"width": 8, "max_epochs": 3, "lr": 0.02, "input_noise": {"min": 0.01, "max": 0.3}}
    sweeps = (run(tmp_path, name=f"s{n}", params=params, seed=n) for n in range(10))
    result, _, stored = next(
        each for each in sweeps if each[0]["best"]["value"] > min(t.value for t in each[2].trials)
    )
    (kept,) = (run for run in stored.runs if run.role == "kept")
    assert kept.params == result["best"]["params"]
    rows = Result(stored).rows.query("part == 'validation'")
    truth = load_wine().target[rows.index]
    loss = -np.log(rows.filter(like="probability").to_numpy()[np.arange(len(rows)), truth]).mean()
    assert loss == pytest.approx(result["best"]["value"], rel=1e-4)


def test_more_seeds_train_only_those_and_another_margin_trains_nothing(tmp_path):
    _, effects, before = run(tmp_path)
    assert not effects["dropout"]["negligible"]
    _, effects, wider = run(tmp_path, "compare.margin=0.9")
    assert effects["dropout"]["negligible"] and wider.runs == before.runs

    _, effects, after = run(tmp_path, "compare.seeds=5")
    count = len(before.runs)
    assert (after.trials, after.runs[:count]) == (before.trials, before.runs)
    assert {run.repeat for run in after.runs[count:]} == {3, 4}
    assert effects["dropout"]["seeds"] == 5


def test_the_verdict_rests_on_every_row_but_the_validation_rows_unless_told_not_to(tmp_path):
    result, _, stored = run(tmp_path, "compare.seeds=4")
    rows = stored.header.subject.data.rows
    assert result["scored"] == {"rows": rows["train"] + rows["test"], "folds": 4}
    result, _, _ = run(tmp_path, "compare.rotate=false", name="fixed")
    assert result["scored"] == {"rows": rows["test"], "folds": 1}


def test_a_gain_that_only_cures_overconfidence_is_said_to_be_calibration(tmp_path):
    source = np.random.default_rng(0)
    table = pd.DataFrame(source.normal(size=(400, 10))).add_prefix("x")
    table.assign(y=source.choice(["a", "b"], 400)).to_csv(tmp_path / "noise.csv", index=False)
    _, effects, _ = run(
        tmp_path,
        data={"source": "noise.csv", "target": "y"},
        params={"width": 32, "max_epochs": 40, "lr": 0.02, "patience": [2]},
        compare={"seeds": 8},
    )
    effect = effects["patience"]
    assert effect["verdict"] == "helps" and set(effect["also"]) == {"accuracy", "calibrated_loss"}
    assert abs(effect["also"]["calibrated_loss"]["gain"]) < 0.05 * effect["gain"]
    assert effect["explanation"].endswith(
        "nearly all of it calibration; accuracy shows no clear change."
    )


def test_a_regression_also_has_its_gain_in_the_units_of_the_target(tmp_path):
    customers().to_csv(tmp_path / "t.csv", index=False)
    result, effects, _ = run(tmp_path, data={"source": "t.csv", "target": "age"})
    expected = result["baseline"]["test"]["rmse"] - effects["dropout"]["test"]["rmse"]
    assert effects["dropout"]["also"]["rmse"]["gain"] == pytest.approx(expected)


def test_a_warm_start_steers_only_the_split_whose_test_rows_it_has_not_seen(tmp_path):
    run(tmp_path, name="earlier", search={"trials": 8}, compare=False)
    splits = {"seeds": 2, "splits": 2}
    cold, _, _ = run(tmp_path, name="cold", compare=splits)
    warm, _, _ = run(tmp_path, "search.warm_start=earlier", name="warm", compare=splits)
    first, second = (
        [[t["params"] for t in result["trials"] if t["split"] == n] for result in (cold, warm)]
        for n in (0, 1)
    )
    assert first[0] != first[1] and second[0] == second[1]
