"""A comparison through real Ray, Optuna and MLflow."""

import re
import shutil
from collections import Counter

import pytest

import sweeps
from sweeps.api.in_process import run_in_process
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from tests.end_to_end.commands import as_json, assert_one_run_for_each_trial, mlflow_runs, regsweep
from tests.end_to_end.comparison import NAME, TARGET, hostile, write_comparison

METHODS = ["weight_decay", "dropout", "ensemble_size"]
ARMS = [*METHODS, "all", *(f"all_but_{method}" for method in METHODS)]


def effects(result):
    return {effect["arm"]: effect for effect in result["effects"]}


def stored(folder):
    return read_sweep(Home(folder / "regsweep-runs").sweep(NAME))


@pytest.fixture(scope="module")
def whole(compared):
    return regsweep(compared.folder, "show", NAME, "--verbose").stdout


def test_every_arm_has_the_same_budget_and_its_own_winner(compared):
    result = compared.result
    assert Counter(t["arm"] for t in result["trials"]) == dict.fromkeys(["baseline", *ARMS], 24)
    assert list(effects(result)) == ARMS
    own = [trial for trial in result["trials"] if trial["arm"] == "dropout"]
    finalists = sorted(own, key=lambda trial: trial["value"])[:2]
    winner = effects(result)["dropout"]["params"]
    assert winner["dropout"] in [trial["params"]["dropout"] for trial in finalists]


def test_a_gain_is_the_mean_paired_difference_and_lies_in_its_interval(compared):
    dropout, baseline = effects(compared.result)["dropout"], compared.result["baseline"]
    assert dropout["gain"] == pytest.approx(baseline["test"]["loss"] - dropout["test"]["loss"])
    assert dropout["interval"][0] < dropout["gain"] < dropout["interval"][1]


def test_a_left_out_gain_is_that_of_all_over_the_arm_without_the_method(compared, whole):
    found = effects(compared.result)
    for method in METHODS:
        without = found[f"all_but_{method}"]
        added, (low, high) = without["left_out"], without["left_out"]["interval"]
        expected = without["test"]["loss"] - found["all"]["test"]["loss"]
        assert added["gain"] == pytest.approx(expected) and low < expected < high
        assert f"{method} added to the others" in whole
    # A method that the winner of `all` has off adds exactly nothing.
    assert any(found[f"all_but_{method}"]["left_out"]["gain"] for method in METHODS)
    assert {found[arm]["left_out"] for arm in (*METHODS, "all")} == {None}


def test_the_same_sweep_in_this_process_gives_the_same_result_and_model(compared, tmp_path):
    result = run_in_process(compared.folder / "sweep.yaml", tmp_path / "regsweep-runs").to_dict()
    assert result | {"mlflow": None} == compared.result | {"mlflow": None}
    here, there = (
        stored(f).folder.model / "weights.safetensors" for f in (tmp_path, compared.folder)
    )
    assert here.read_bytes() == there.read_bytes()


def test_an_arm_that_diverged_is_reported_and_the_others_get_verdicts(compared):
    lost, *others = compared.result["effects"]
    assert (lost["state"], lost["gain"], lost["note"]) == ("diverged", None, "every trial diverged")
    assert all(effect["interval"] for effect in others)
    assert "weight_decay diverged" in compared.stdout and "trials diverged" in compared.stderr


def test_one_screen_shows_the_verdict_and_verbose_adds_the_rest(compared, whole):
    assert len(compared.stdout.splitlines()) <= 30
    assert compared.result["verdict"] in " ".join(compared.stdout.split())
    starts = [line.split(" ")[0] for line in whole.splitlines()]
    assert set(starts) >= {"baseline", *ARMS, "Recommended", "Report", "Predict", "MLflow"}
    assert f"{compared.result['reference']['accuracy']:.4f}" in whole


def test_confirmations_and_the_verdict_are_in_mlflow_as_text(compared):
    assert_one_run_for_each_trial(compared.result)
    client, parent, children = mlflow_runs(compared.result)
    confirming = [run.data for run in children if "regsweep.confirms" in run.data.tags]
    losses = [
        data.metrics["test_loss"] for data in confirming if data.tags["regsweep.arm"] == "dropout"
    ]
    dropout = effects(compared.result)["dropout"]
    assert len(set(losses)) == dropout["seeds"] + dropout["further_seeds"]
    assert sum(losses) / len(losses) == pytest.approx(dropout["test"]["loss"])
    note = client.get_experiment(parent.info.experiment_id).tags["mlflow.note.content"]
    assert compared.result["verdict"] in " ".join(note.split()) and not set("<[") & set(note)
    assert {a.path for a in client.list_artifacts(parent.info.run_id)} >= {"report.html", "model"}


def test_python_gives_data_frames_and_a_notebook_view(compared):
    result = sweeps.load(NAME, compared.folder / "regsweep-runs")
    table = result.effects.set_index("arm")
    assert [table.low["dropout"], table.high["dropout"]] == effects(compared.result)["dropout"][
        "interval"
    ]
    assert len(result.trials) == 8 * 24
    view = result._repr_html_()
    assert result.verdict in " ".join(re.sub("<[^>]*>", " ", view).split()) and "<img" not in view


def test_the_labels_of_the_test_rows_change_no_trial_no_choice_and_no_weight(compared, tmp_path):
    shuffled = hostile(150, 1)
    shuffled[TARGET] = shuffled[TARGET].to_numpy()[::-1]
    write_comparison(tmp_path, shuffled)
    # One worker where the fixture had several, which must not matter either.
    changed = as_json(tmp_path, "run", "sweep.yaml", env={"LOKY_MAX_CPU_COUNT": "1"})

    first, second = stored(compared.folder), stored(tmp_path)
    assert changed["trials"] == compared.result["trials"]
    assert [e["params"] for e in changed["effects"]] == [
        e["params"] for e in compared.result["effects"]
    ]
    assert [c.outcome for c in first.runs] == [c.outcome for c in second.runs]
    for name in ("weights.safetensors", "model.json"):
        assert (first.folder.model / name).read_bytes() == (second.folder.model / name).read_bytes()
    assert changed["best"]["test"]["loss"] > 2 * compared.result["best"]["test"]["loss"]


@pytest.mark.faults
def test_more_seeds_renew_the_verdict_and_repeat_nothing(compared, tmp_path):
    folder = shutil.copytree(
        compared.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("mlflow")
    )
    more = as_json(folder, "run", "sweep.yaml", "--set", "compare.seeds=5")
    before, after = stored(compared.folder), stored(folder)
    count = len(before.runs)
    assert after.trials == before.trials and after.runs[:count] == before.runs
    assert effects(more)["dropout"]["seeds"] == 5
    assert "scored 2 times" in " ".join(after.folder.report.read_text().split())
    assert_one_run_for_each_trial(more)


@pytest.mark.slow
def test_with_few_digits_an_ensemble_helps_and_an_absurd_decay_hurts(tmp_path):
    sweep = {
        "data": {"source": "digits", "train_rows": 300, "split": {"validation": 0.1, "test": 0.7}},
        "params": {"ensemble_size": [8], "weight_decay": [100]},
    }
    verdicts = sweeps.run(sweep, home=tmp_path).effects.set_index("arm").verdict
    assert (verdicts["ensemble_size"], verdicts["weight_decay"]) == ("helps", "hurts")
