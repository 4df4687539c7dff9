"""The examples with a user's module and function, through the commands."""

import io
import shutil
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import sweeps
from tests.end_to_end.commands import (
    as_json,
    assert_one_run_for_each_trial,
    mlflow_runs,
    regsweep,
)
from tests.tables import EXAMPLES

SERVE = """
import sys, mlflow, pandas
rows = pandas.read_csv("rows.csv")
mlflow.pyfunc.load_model("exported").predict(rows).to_csv(sys.stdout, index=False)
"""


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(EXAMPLES[0].parent, tmp_path / "code")
    return tmp_path


def run(folder, name, *sets):
    return as_json(folder, "run", f"code/{name}.yaml", *(f"--set={text}" for text in sets))


@pytest.mark.slow
def test_a_transformer_gets_a_verdict_and_predicts_without_its_file(folder):
    result = run(
        folder, "transformer", "search.trials=2", "compare.seeds=2", "params.max_epochs=12"
    )
    assert [effect["arm"] for effect in result["effects"]] == ["dropout", "ensemble_size", "all"]
    assert result["best"]["test"]["accuracy"] > 0.6 and "trains stacked" in result["notes"][0]

    with (folder / "code/transformer.py").open("a") as file:
        file.write("WIDER = True\n")
    refused = regsweep(folder, "run", "code/transformer.yaml", status=2)
    assert "transformer.py: its code has changed" in refused.stderr

    shutil.rmtree(folder / "code")
    digits = load_digits(as_frame=True)
    digits.data.to_csv(folder / "rows.csv", index=False)
    predicted = pd.read_csv(
        io.StringIO(regsweep(folder, "predict", "transformer", "rows.csv").stdout)
    )
    assert (predicted.prediction == digits.target).mean() > 0.6
    regsweep(folder, "export", "transformer", "exported")
    served = subprocess.check_output([sys.executable, "-c", SERVE], cwd=folder, text=True)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(served)), predicted, atol=1e-5)


@pytest.mark.slow
def test_a_recurrent_module_trains_alone_and_the_kept_model_is_within_the_limit(folder):
    result = run(
        folder, "recurrent", "search.trials=8", "params.max_epochs=2", "params.ensemble_size=2"
    )
    assert "one network at a time" in result["notes"][0]
    values = {trial["number"]: trial["values"] for trial in result["trials"]}
    allowed = {n: own["loss"] for n, own in values.items() if own["prediction_cost"] <= 50000}
    assert result["best"]["number"] == min(allowed, key=allowed.get) and len(allowed) < 8

    loaded = sweeps.load("recurrent", folder / "regsweep-runs")
    best = [trial.number for trial in loaded.to_optuna().best_trials]
    assert sorted(result["pareto"]) == sorted(loaded.pareto.number) == best
    assert 'id="pareto"' in (folder / "regsweep-runs/sweeps/recurrent/report.html").read_text()


def test_a_function_gets_a_verdict_is_pruned_tracked_and_converted(folder):
    result = run(folder, "network", "search.trials=10", "compare.seeds=3", "params.epochs=8")
    assert "do not cover the choice of the rows" in result["decision"][-1]["text"]
    assert [(e["arm"], len(e["interval"])) for e in result["effects"]] == [("alpha", 2), ("all", 2)]
    trials = result["trials"]
    assert trials[4]["params"] == {"hidden": [64], "epochs": 8, "lr": 0.01, "alpha": 0.1}
    assert {trial["state"] for trial in trials} == {"complete", "pruned"}
    assert_one_run_for_each_trial(result)
    assert all(
        "MLPClassifier" in run.data.tags["regsweep.output"] for run in mlflow_runs(result)[2]
    )
    assert "MLPClassifier(alpha=0.1" in regsweep(folder, "show", "network", "--trial", 4).stdout
    assert "keeps no model" in regsweep(folder, "export", "network", "out", status=2).stderr
    assert (
        "It does not allow for the rows"
        in (folder / "regsweep-runs/sweeps/network/report.html").read_text()
    )

    table = pd.read_csv(io.StringIO(regsweep(folder, "trials", "network").stdout))
    assert list(table.state) == [trial["state"] for trial in trials]
    regsweep(folder, "trials", "network", "--optuna", "study.db")
    study = optuna.load_study(study_name="network", storage=f"sqlite:///{folder}/study.db")
    assert (study.best_trial.number, study.best_value) == (
        result["best"]["number"],
        result["best"]["value"],
    )
    assert study.trials[0].params == {"hidden": "[64]", "lr": 0.01, "alpha_is": "0.0"}
    assert study.trials[4].params["alpha"] == 0.1 and len(study.trials[4].intermediate_values) == 8
    assert len(optuna.visualization.matplotlib.plot_slice(study)) == 4

    wider = ("--set=params.lr.min=1e-4", "--set=search.warm_start=network", "--name=wider")
    (note,) = as_json(folder, "check", "code/network.yaml", *wider)["notes"]
    assert note == f"It starts from {(table.state == 'complete').sum()} trials of network."
