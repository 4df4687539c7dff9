"""Sweeps that are cut by time, extended, changed or large."""

import itertools

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.records.spec import SearchSpec
from sweeps.search.waves import wave_sizes
from tests.end_to_end.commands import as_json, outcome, regsweep

pytestmark = pytest.mark.faults


def test_a_time_limit_cuts_all_arms_alike_and_equals_a_run_of_that_count(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "data: wine\ncompare: {seeds: 3}\n"
        "params: {max_epochs: 30, lr: auto, dropout: auto, weight_decay: auto}\n"
    )
    cut = as_json(tmp_path, "run", "s.yaml", "--set", "search.time_limit=20s")
    count = cut["budget"]["trials"]
    ends = itertools.accumulate(itertools.islice(wave_sizes(SearchSpec(), small=True), 500))
    assert cut["budget"]["cut"] and cut["verdict"] and count in ends
    assert set(pd.DataFrame(cut["trials"]).arm.value_counts()) == {count}
    again = as_json(tmp_path, "run", "s.yaml", "--set", "search.time_limit=20s")
    assert again == cut and cut["test_scorings"] == 1

    counted = ("run", "s.yaml", "--set", f"search.trials={count}")
    assert outcome(as_json(tmp_path, *counted, "--home", "other")) == outcome(cut)
    more = as_json(tmp_path, "run", "s.yaml", "--set", f"search.trials={count + 2}")
    assert len(more["trials"]) == 4 * (count + 2) and more["test_scorings"] == 2
    regsweep(tmp_path, "report", "s")
    assert "scored 2 times" in " ".join((tmp_path / "s-report.html").read_text().split())


def test_200_ensembles_keep_one_model_and_a_further_choice_is_a_difference(tmp_path):
    params = {"max_epochs": 1, "lr": "auto", "ensemble_size": [7, 8]}
    sweep = {"data": "digits", "params": params, "search": {"trials": 200}, "compare": False}
    assert len(sweeps.run(sweep, tmp_path).trials) == 200
    weights = (tmp_path / "sweeps/digits/model/weights.safetensors").stat().st_size
    assert (tmp_path / "sweeps/digits/ledger.sqlite").stat().st_size < 3 * weights + 10**6

    params["ensemble_size"].append(4)
    with pytest.raises(sweeps.BadInput, match=r"(?s)was \[7, 8\], is now \[7, 8, 4\].*--name"):
        sweeps.run(sweep, tmp_path)


@pytest.mark.parametrize("patience", [3, 500])
def test_the_export_has_the_weights_that_were_scored_and_not_the_last(tmp_path, patience):
    from mlflow.pyfunc import load_model

    source = np.random.default_rng(0)
    table = pd.DataFrame(source.normal(size=(200, 20))).add_prefix("x")
    table["y"], table["day"] = table.x0 + source.normal(size=200), range(200)
    data = {"source": table, "target": "y", "split": {"time": "day"}}
    params = {"max_epochs": 200, "lr": 0.003, "patience": patience}
    result = sweeps.run({"name": "s", "data": data, "params": params}, tmp_path)
    result.export(tmp_path / "model")

    rows = table[120:160]
    errors = load_model(tmp_path / "model").predict(rows).prediction - rows.y
    assert np.sqrt((errors**2).mean()) == pytest.approx(result.trials.val_rmse[0], rel=1e-4)
    curves = read_sweep(Home(tmp_path).sweep("s")).trials[0].outcome.curves
    assert result.best.value == pytest.approx(min(curves.validation_loss), rel=1e-3)
    assert result.best.value < curves.validation_loss[-1]


def test_a_large_table_travels_by_reference(tmp_path):
    """Ray refuses a trainable that holds more than 95 MiB."""
    x = np.random.default_rng(0).normal(size=(50_000, 750)).astype("float32")
    sweep = {"data": {"source": (x, x[:, 0] > 0)}, "params": {"max_epochs": 1, "depth": 0}}
    assert sweeps.run(sweep, tmp_path).state == "finished"


def test_a_long_name_is_refused_up_front_and_the_longest_runs_with_every_method(tmp_path):
    assert "100 bytes" in regsweep(tmp_path, "run", "wine", "--name", "n" * 200, status=2).stderr
    regsweep(tmp_path, "init", "wine", "--all", "-o", "all.yaml")
    sets = ["search.trials=1", "compare.seeds=2", "params.max_epochs=1", f"name={'n' * 100}"]
    result = as_json(tmp_path, "run", "all.yaml", *(f"--set={text}" for text in sets))
    assert result["state"] == "finished" and len(result["effects"]) > 25
