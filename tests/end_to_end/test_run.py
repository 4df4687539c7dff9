"""One plain search through real Ray, Optuna and MLflow, looked at from every side."""

import hashlib
import ipaddress
import json
import signal
import urllib.request
from pathlib import Path

import pytest

import sweeps
from tests.end_to_end.commands import (
    alive,
    as_json,
    assert_one_run_for_each_trial,
    descendants,
    finish,
    mlflow_runs,
    regsweep,
    start,
    wait_for,
)


def test_the_json_has_every_trial_and_the_best_on_validation(plain):
    result = plain.result
    assert [result[k] for k in ("name", "state", "metric", "direction")] == [
        "churn",
        "finished",
        "loss",
        "min",
    ]
    assert [(t["number"], t["arm"], t["state"]) for t in result["trials"]] == [
        (number, "all", "complete") for number in range(48)
    ]
    best = min(result["trials"], key=lambda trial: trial["value"])
    assert all(result["best"][key] == best[key] for key in ("number", "params", "value"))
    assert result["best"]["test"]["accuracy"] > 0.75 and result["effects"] == []


def test_it_prints_the_result_and_no_chatter(plain):
    assert f"trial {plain.result['best']['number']}," in plain.stdout
    assert f"{plain.result['best']['test']['accuracy']:.4f}" in plain.stdout
    assert "regsweep ui churn" in plain.stdout
    introduction, note, starting, bill, estimate, *progress = plain.stderr.splitlines()
    assert "no verdict" in note
    assert estimate.startswith("It should take about")
    most = plain.result["budget"]["most_trainings"]
    assert bill == f"The whole sweep takes at most {most} trainings."
    assert "144 training" in introduction and starting.startswith("Starting churn")
    assert progress and all(
        "/48 trials" in line or line.startswith(("warning: ", "  regsweep run "))
        for line in progress
    )


def test_mlflow_has_one_finished_run_for_each_trial(plain):
    assert_one_run_for_each_trial(plain.result)
    client, _, children = mlflow_runs(plain.result)
    for run in children:
        trial = plain.result["trials"][int(run.data.tags["regsweep.trial"])]
        assert run.info.status == "FINISHED" and "dropout=" in run.info.run_name
        assert float(run.data.params["lr"]) == trial["params"]["lr"]
        assert run.data.metrics["val_loss"] == trial["value"]
    curve = client.get_metric_history(run.info.run_id, "curve/val_loss")
    assert 2 < len(curve) <= 12
    assert min(point.value for point in curve) > 0


def test_the_parent_run_says_how_to_repeat_the_sweep(plain, tmp_path):
    client, parent, _ = mlflow_runs(plain.result)
    data = (plain.folder / "project/customers.csv").read_bytes()
    assert parent.data.params["data.checksum"] == hashlib.sha256(data).hexdigest()
    assert parent.data.params["seed"] == "0" and parent.data.params["version.ray"] == "2.61.0"
    assert parent.data.metrics["test_loss"] == plain.result["best"]["test"]["loss"]
    stored = Path(client.download_artifacts(parent.info.run_id, "sweep.yaml", str(tmp_path)))
    (tmp_path / "customers.csv").write_bytes(data)
    assert as_json(plain.folder, "run", stored) == plain.result


def test_it_stays_on_loopback_and_leaves_nothing_behind(plain):
    addresses = [ipaddress.ip_address(a.removeprefix("::ffff:")) for a in plain.addresses]
    assert addresses and all(address.is_loopback for address in addresses)
    assert plain.survivors == []
    assert {path.name for path in plain.folder.iterdir()} == {"project", "regsweep-runs", "user"}
    assert not {".ray", "ray_results", "mlflow"} & {
        p.name for p in (plain.folder / "user").rglob("*")
    }


def test_a_finished_sweep_is_printed_without_loading_the_heavy_libraries(plain):
    again = regsweep(
        plain.folder, "run", "project/sweep.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert again.stdout == plain.stdout
    assert not {"torch", "ray", "mlflow"} & {line.split()[-1] for line in again.stderr.splitlines()}


def test_a_changed_sweep_is_refused_with_the_difference(plain):
    change = ["--set", "params.ensemble_size=[1, 3, 4]"]
    refusal = regsweep(plain.folder, "run", "project/sweep.yaml", *change, status=2).stderr
    assert "params.ensemble_size: was [1, 3], is now [1, 3, 4]" in refusal and "--name" in refusal


def test_changed_data_is_refused(plain, project):
    with (project / "project/customers.csv").open("a") as file:
        file.write("z,1,2,pro,No\n")
    with pytest.raises(sweeps.BadInput, match="the content differs"):
        sweeps.run(project / "project/sweep.yaml", home=plain.folder / "regsweep-runs")


def test_python_and_list_see_the_same_sweep(plain):
    home = plain.folder / "regsweep-runs"
    loaded = sweeps.load("churn", home=home)
    assert loaded.to_dict() == plain.result
    assert sweeps.run(plain.folder / "project/sweep.yaml", home=home).best == loaded.best
    assert loaded.trials.value.min() == loaded.best.value
    (listed,) = as_json(plain.folder / "project", "list", env={"REGSWEEP_HOME": str(home)})
    assert (listed["name"], listed["trials"]) == ("churn", 48)


def test_ui_serves_the_runs_and_ends_cleanly(plain):
    server = start(plain.folder, "ui", "--port", 0)
    try:
        link, where = server.stdout.readline().strip(), plain.result["mlflow"]
        assert link.startswith("http://127.0.0.1:") and where["run_id"] in link
        query = f"{link.split('#')[0]}api/2.0/mlflow/runs/get?run_id={where['run_id']}"
        assert json.load(urllib.request.urlopen(query))["run"]["info"]["run_name"] == "churn"
        assert b"mlflow.assistant.panelOpen" in urllib.request.urlopen(link).read()
    finally:
        started = descendants(server)
        server.send_signal(signal.SIGINT)
    finish(server, status=130)
    wait_for(lambda: not alive(started), seconds=10)
