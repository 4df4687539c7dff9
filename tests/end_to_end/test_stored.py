"""Sweeps as each release stored them. `tests/stored/` only ever gains folders."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweeps
from sweeps.api.in_process import run_in_process
from tests.end_to_end.commands import as_json, assert_one_run_for_each_trial, ended, regsweep

FORMATS = sorted((Path(__file__).parents[1] / "stored").iterdir())
WORDED = ("note", "decision", "explanation")
RENEW = "compare.renew=true"


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    copy = shutil.copytree(request.param, tmp_path / "copy")
    (copy / "home").rename(copy / "regsweep-runs")
    return copy


def as_then(now, then):
    """Leave out the keys that have been added since, and the wording of sentences."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {
            key: bool(now[key]) if key in WORDED else as_then(now[key], then[key]) for key in then
        }
    if isinstance(then, list) and len(then) == len(now):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_a_finished_sweep_opens_whole_reports_and_predicts(stored):
    then = json.loads((stored / "finished.json").read_text())
    result = sweeps.load("finished", home=stored / "regsweep-runs")
    now = result.to_dict()
    now["warnings"] = [text for text in now["warnings"] if RENEW not in text]
    assert as_then(now | {"verdict": None}, then) == as_then(then | {"verdict": None}, then)
    for effect in now["effects"]:
        assert (effect["chance"] > 0.5) <= effect["use"] <= (effect["gain"] > 0)
    assert "weight_decay" in now["verdict"]

    result.report(stored / "report.html")
    assert "weight_decay" in (stored / "report.html").read_text()
    predicted = regsweep(stored, "predict", "finished", "customers.csv").stdout
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(predicted)), pd.read_csv(stored / "predictions.csv"), atol=1e-5
    )


def test_a_default_sweep_with_learners_in_its_blend_predicts_as_it_did(tmp_path):
    copy = shutil.copytree(FORMATS[2], tmp_path / "copy")
    predicted = sweeps.load("default", copy / "home").predict(copy / "customers.csv")
    expected = pd.read_csv(copy / "default-predictions.csv")
    pd.testing.assert_frame_equal(predicted, expected, atol=1e-5, check_dtype=False)


def test_a_verdict_without_twins_is_marked_and_can_be_renewed_from_its_trials(tmp_path):
    home = shutil.copytree(FORMATS[0], tmp_path / "copy") / "home"
    before = sweeps.load("finished", home).to_dict()
    assert sum(RENEW in text for text in before["warnings"]) == 1
    after = run_in_process(home.parent / "sweep.yaml", home, name="finished", overrides=[RENEW])
    assert after.to_dict()["trials"] == before["trials"]
    assert not any(RENEW in text for text in after.warnings)
    assert all(effect["also"] for effect in after.to_dict()["effects"])


def test_a_stored_sweep_is_extended_by_name_and_compared(stored):
    home, before = stored / "regsweep-runs", ended(stored, "finished")
    new = run_in_process("new", home, start_from="finished", overrides=["params.weight_decay=0"])
    assert "params.weight_decay" in as_json(stored, "compare", "finished", new.name)["settings"]
    run_in_process("finished", home, overrides=["search.trials=12"])
    assert before.items() < ended(stored, "finished").items()


@pytest.mark.parametrize(
    "stored",
    [*FORMATS[:-1], pytest.param(FORMATS[-1], marks=pytest.mark.slow)],
    ids=lambda folder: folder.name,
    indirect=True,
)
def test_a_killed_sweep_resumes_and_repeats_nothing(stored):
    before = ended(stored, "killed")
    assert as_json(stored, "show", "killed")["state"] == "interrupted" and before
    result = as_json(stored, "run", "sweep.yaml", "--name", "killed")
    then = json.loads((stored / "finished.json").read_text())
    assert [t["params"] for t in result["trials"]] == [t["params"] for t in then["trials"]]
    assert {t["state"] for t in result["trials"]} == {"complete"} and len(result["effects"]) == 3
    assert before.items() < ended(stored, "killed").items()
    assert_one_run_for_each_trial(result)
