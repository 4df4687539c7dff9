"""Patience and ensembles are read off the runs of a script or a function."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regmodels.randomness import derive
from sweeps import BadInput, SweepFailed
from sweeps.backends.function.readouts import NEVER, keys_read
from sweeps.driver.first_trial import first_command
from sweeps.driver.plan import make_plan
from sweeps.ledger.home import Home
from sweeps.records import Code, FreshRun
from sweeps.spec.request import read_request
from sweeps.verdict.reading import stop_of
from tests.predicting import (
    AS_FUNCTION,
    AS_SCRIPT,
    FUNCTION,
    SCRIPT,
    by_hand,
    runs_in,
    write_sweep,
)
from tests.scripts import after_each_trial, run

LR = {"min": 0.02, "max": 0.3, "log": True}
ALL_FOUR = {
    "lr": LR,
    "decay": {"min": 0.01, "max": 0.3, "off": 0},
    "patience": "auto",
    "ensemble_size": "auto",
}
GRID = {"search": {"sampler": "grid"}, "compare": False}


def by_patience(result):
    return {trial.params["patience"]: trial.outcome for trial in result._sweep.trials}


def fresh_seeds(fresh_run):
    return [derive(0, "confirmation", repeat) % 2**31 for repeat in fresh_run.repeats]


@pytest.mark.parametrize("score", ["best", "last"])
def test_a_patience_that_is_read_off_equals_real_runs_with_it(tmp_path, monkeypatch, score):
    sweep = {"params": {"lr": 0.05, "patience": [None, 1, 4]}, "compare": False}
    sweep["search"] = {"sampler": "grid", "score": score}
    read_off = by_patience(run(write_sweep(tmp_path, monkeypatch, **AS_SCRIPT, **sweep)))
    assert len(runs_in(tmp_path)) == 1
    command = AS_SCRIPT["command"] + " --patience {patience}"
    real = by_patience(run(write_sweep(tmp_path, monkeypatch, name="b", command=command, **sweep)))
    assert len(runs_in(tmp_path)) == 4
    for patience, outcome in real.items():
        assert (read_off[patience].scores, read_off[patience].epochs) == (
            outcome.scores,
            outcome.epochs,
        )
        assert outcome.scores["test_loss"] == pytest.approx(by_hand(0.05, 0, [0], patience)["test"])
    assert real[1].epochs < real[4].epochs < real[None].epochs == 30
    assert read_off[None].saved == {key: 1 - real[key].epochs / 30 for key in (1, 4)}


@given(st.lists(st.integers(0, 5) | st.just(float("nan")), min_size=1), st.integers(1, 4))
def test_the_stop_is_that_of_the_usual_loop(losses, patience):
    lowest, best, waited = float("inf"), 0, 0
    for epoch, loss in enumerate([9, *losses]):
        waited += 1
        if loss < lowest:
            lowest, best, waited = loss, epoch, 0
        if waited == patience:
            break
    assert stop_of([9, *losses], patience) == (best, epoch)


@pytest.mark.parametrize("numbered", ["", "epoch {n} "])
def test_a_closing_line_with_the_best_score_is_not_the_last_epoch(tmp_path, monkeypatch, numbered):
    script = f"for n, x in enumerate([.9, .5, .6, .7]): print(f'{numbered}val_loss={{x}}')\n"
    script += "print('val_loss=0.5')"
    sweep = AS_SCRIPT | GRID | {"params": {"patience": [None, 1]}}
    found = by_patience(run(write_sweep(tmp_path, monkeypatch, script=script, **sweep)))
    assert {key: x.scores["val_loss"] for key, x in found.items()} == {None: 0.7, 1: 0.5}


@pytest.fixture(scope="module")
def all_four(tmp_path_factory):
    folder = tmp_path_factory.mktemp("all_four")
    with pytest.MonkeyPatch.context() as monkeypatch:
        sweep = AS_FUNCTION | {"params": ALL_FOUR, "budget": {"trainings": 70}}
        file = write_sweep(folder, monkeypatch, **sweep)
        yield folder, file, run(file, report=True)


def test_every_trial_and_fresh_run_scores_as_computed_by_hand(all_four):
    _, _, result = all_four
    sweep = result._sweep
    ensembles = [trial for trial in sweep.trials if trial.params["ensemble_size"] > 1]
    assert {trial.params["ensemble_size"] for trial in ensembles} == {2, 4}
    for trial in (*sweep.trials[:8], *ensembles[::3]):
        lr, decay, patience, size = trial.params.values()
        seeds = [0, *(derive(0, "member", n) % 2**31 for n in range(1, size))]
        assert trial.value == pytest.approx(by_hand(lr, decay, seeds, patience)["validation"])
    fresh = [each for each in sweep.runs if isinstance(each, FreshRun)]
    assert any(each.further for each in fresh)
    for each in (*fresh[::5], *(each for each in fresh if each.further)):
        lr, decay, patience, _ = each.params.values()
        expected = by_hand(lr, decay, fresh_seeds(each), patience)["test"]
        assert each.test["test_loss"] == pytest.approx(expected)


def test_no_run_is_repeated_and_each_is_on_the_bill(all_four):
    folder, _, result = all_four
    runs = runs_in(folder)
    assert len(set(runs)) == len(runs) == result.to_dict()["budget"]["trainings"]
    assert 56 <= len(runs) <= 70


def test_the_verdict_is_on_the_test_rows_and_says_what_a_gain_is_made_of(all_four):
    found = all_four[2].to_dict()
    effects = {effect["arm"]: effect for effect in found["effects"]}
    assert [*effects] == ["decay", "patience", "ensemble_size", "all"]
    assert found["scored"] == {"rows": 140, "folds": 1} and "test log loss" in found["verdict"]
    assert effects["ensemble_size"]["verdict"] == "helps" and len(found["best"]["ensemble"]) == 4
    for effect in effects.values():
        assert set(effect["also"]) == {"accuracy", "calibrated_loss"}
        gain = found["baseline"]["test"]["test_loss"] - effect["test"]["test_loss"]
        assert effect["gain"] == pytest.approx(gain)
    (saved,) = [point["text"] for point in found["decision"] if point["label"] == "Patience"]
    assert f"{found['best']['saved']['3']:.0%} with 3" in saved


def test_the_result_names_the_folders_of_the_ensembles_runs(tmp_path, monkeypatch):
    sweep = AS_SCRIPT | GRID | {"params": {"lr": 0.2, "ensemble_size": [1, 3]}}
    result = run(write_sweep(tmp_path, monkeypatch, predictions="k*.npz", **sweep))
    folders = [*map(Path, result.to_dict()["best"]["ensemble"])]
    seeds = [seed for *_, seed in runs_in(tmp_path)]
    assert [folder.name for folder in folders] == [f"seed-{seed}" for seed in seeds]
    assert len(seeds) == 3 and all((folder / "kept.npz").exists() for folder in folders)
    assert result.best.value == pytest.approx(by_hand(0.2, 0, seeds)["validation"])


@pytest.mark.slow
def test_an_interrupted_sweep_repeats_no_run_and_has_the_same_result(
    all_four, tmp_path, monkeypatch
):
    _, first, expected = all_four
    file = write_sweep(tmp_path, monkeypatch, **json.loads(first.read_text()))

    def interrupt():
        if len(runs_in(tmp_path)) % 14 == 1:
            raise KeyboardInterrupt

    for _ in range(4):
        with after_each_trial(interrupt), pytest.raises(KeyboardInterrupt):
            run(file)
    result = run(file)
    assert runs_in(tmp_path) == runs_in(all_four[0])
    assert result.to_dict()["effects"] == expected.to_dict()["effects"]


@pytest.mark.slow
def test_a_larger_budget_and_a_new_sweep_go_on_from_the_runs_so_far(tmp_path, monkeypatch):
    params = {"lr": LR, "patience": [2, 5], "ensemble_size": [2]}
    file = write_sweep(
        tmp_path, monkeypatch, **AS_FUNCTION, params=params, budget={"trainings": 28}
    )
    run(file)
    result = run(file, "budget.trainings=44")
    runs = runs_in(tmp_path)
    assert 28 < len(runs) == result.to_dict()["budget"]["trainings"] <= 44
    again = run(file, "budget.trainings=28", name="again", start_from="s").to_dict()
    later = runs_in(tmp_path)[len(runs) :]
    assert len(later) == again["budget"]["trainings"] and len(set(later) & set(runs)) <= 2
    assert again["trials"][0]["reused"] and again["scored"]["rows"] == 140


def test_a_script_that_takes_the_patience_gets_ensembles_of_what_it_kept(tmp_path, monkeypatch):
    sweep = {"command": AS_SCRIPT["command"] + " --patience {patience}", "predictions": "kept.npz"}
    sweep |= GRID | {"params": {"lr": 0.1, "patience": [2], "ensemble_size": 2}}
    result = run(write_sweep(tmp_path, monkeypatch, **sweep))
    seeds = [seed for *_, seed in runs_in(tmp_path)]
    assert result.best.value == pytest.approx(by_hand(0.1, 0, seeds, 2)["validation"])


@pytest.mark.parametrize(
    ("default", "words"), [("", []), (", default=5", ["--patience", str(NEVER)])]
)
def test_patience_off_reaches_a_script_as_a_value_that_never_stops_it(
    tmp_path, monkeypatch, default, words
):
    script = SCRIPT.replace('"--patience", type=int', f'"--patience", type=int{default}')
    sweep = {"command": "python script.py --patience {patience}", "params": {"patience": [3, 10]}}
    request = read_request(
        write_sweep(tmp_path, monkeypatch, script=script, **sweep), sets=["search.trials=2"]
    )
    plan = make_plan(request)
    assert [arm.name for arm in plan.header.design.arms] == ["baseline", "patience", "all"]
    assert first_command(plan, request, Home(tmp_path)) == [" ".join(["python script.py", *words])]


@pytest.mark.parametrize(
    ("body", "reads"),
    [
        ("return p['patience']", True),
        ("return p.get('patience', 3)", True),
        ("patience = 5\n  return p['lr'] + other.patience", False),
        ("return fit(**p)\ndef fit(lr, patience): pass", True),
        ("return fit(SimpleNamespace(**p))\ndef fit(c): return c.patience", True),
        ("return fit(p)\ndef fit(c): return c['lr']", False),
        ("return p['lr']\ndef other(p, s): return p['patience']", False),
    ],
)
def test_a_function_gets_the_patience_only_if_it_reads_it(body, reads):
    files = {"a.py": f"def train(p, seed):\n  {body}"}
    code = Code(written="a.py:train", module="a", name="train", files=files, folder=".")
    assert ("patience" in keys_read(code)) == reads


def test_check_says_what_patience_and_ensembles_need(tmp_path, monkeypatch):
    sweep = AS_SCRIPT | {"params": ALL_FOUR}
    with pytest.raises(BadInput, match=r"ensemble_size: .* `predictions`"):
        make_plan(read_request(write_sweep(tmp_path, monkeypatch, **sweep)))
    plan = make_plan(
        read_request(write_sweep(tmp_path, monkeypatch, predictions="kept.npz", **sweep))
    )
    assert "must write kept.npz for each epoch" in plan.header.notes[0]
    assert plan.header.design.axes["ensemble_size"].values == (1, 2, 4)
    assert plan.terms.bill.total == 60
    with pytest.raises(SweepFailed, match=r"predictions are of one epoch.*\{patience\}"):
        run(tmp_path / "project/s.yaml")
    assert len(runs_in(tmp_path)) == 1


def test_a_score_that_comes_once_cannot_judge_a_patience(tmp_path, monkeypatch):
    function = FUNCTION.replace(", **arrays(logits)", "") + "    return {'test_loss': 1.0}"
    sweep = AS_FUNCTION | {
        "params": {"lr": LR, "patience": "auto"},
        "compare": {"metric": "test_loss"},
    }
    with pytest.raises(SweepFailed, match="reported test_loss only once"):
        run(write_sweep(tmp_path, monkeypatch, function=function, **sweep))


def test_a_script_that_stops_by_its_own_default_is_refused(tmp_path, monkeypatch):
    script = SCRIPT.replace('"--patience", type=int', '"--patience", type=int, default=2')
    sweep = AS_SCRIPT | {"params": {"lr": 0.1, "patience": "auto"}}
    with pytest.raises(SweepFailed, match="stops early by itself, with a patience of 2"):
        run(write_sweep(tmp_path, monkeypatch, script=script, **sweep))


def test_settings_that_are_ignored_are_noticed_beside_a_patience(tmp_path, monkeypatch):
    function = FUNCTION.replace('params["lr"]', "0.1")
    sweep = AS_FUNCTION | {"params": {"lr": LR, "patience": "auto"}}
    with pytest.raises(SweepFailed, match="settings seem to have no effect"):
        run(write_sweep(tmp_path, monkeypatch, function=function, **sweep))


def test_a_further_goal_may_come_once(tmp_path, monkeypatch):
    function = FUNCTION + "    return {'size': 7}"
    search = {"metric": ["val_loss", "size"], "direction": ["min", "min"], "sampler": "grid"}
    sweep = AS_FUNCTION | GRID | {"params": {"lr": 0.1, "patience": [None, 2]}, "search": search}
    found = by_patience(run(write_sweep(tmp_path, monkeypatch, function=function, **sweep)))
    assert [outcome.scores["size"] for outcome in found.values()] == [7, 7]
