"""MLflow stores that die, are shared, lie elsewhere or have lost their experiment."""

import pytest

from sweeps.ledger.home import Home
from sweeps.tracking.server import serving
from sweeps.tracking.store import Store
from tests.end_to_end.commands import (
    as_json,
    assert_one_run_for_each_trial,
    finish,
    free_port,
    mlflow_runs,
    outcome,
    regsweep,
    start,
    wait_for,
)

pytestmark = pytest.mark.faults
RUN = ("run", "project/sweep.yaml")


def test_a_server_that_dies_midway_costs_one_warning_and_sync_catches_up(project, plain):
    from sweeps.tracking.client import connect

    own, port = Store(Home(project / "server"), None), free_port()
    client = connect(own)
    env = {"MLFLOW_TRACKING_URI": f"http://me:hunter2@127.0.0.1:{port}"}
    with serving(own, port):
        driver = start(project, *RUN, env=env)
        wait_for(lambda: len(client.search_runs(["1"])) > 2)
    said = finish(driver).stderr
    assert said.count("warning: MLflow") == 1 and "hunter2" not in said
    result = as_json(project, "show", "churn")
    assert outcome(result) == outcome(plain.result)
    regsweep(project, "sync", "churn", env=env, status=1)

    with serving(own, port):
        for _ in range(2):
            regsweep(project, "sync", "churn", env=env)
        assert_one_run_for_each_trial(as_json(project, "show", "churn"))
    assert not any(b"hunter2" in p.read_bytes() for p in project.rglob("*") if p.is_file())


def test_two_sweeps_share_a_new_store_while_their_status_is_polled(project, plain):
    drivers = [start(project, *RUN, "--name", name) for name in ("one", "two")]
    while any(driver.poll() is None for driver in drivers):
        as_json(project, "list")
    for name, driver in zip(("one", "two"), drivers, strict=True):
        assert "warning: MLflow" not in finish(driver).stderr
        result = as_json(project, "show", name)
        assert outcome(result) == outcome(plain.result)
        assert_one_run_for_each_trial(result)


def test_a_relative_store_is_one_store_and_its_deleted_experiment_is_named_up_front(project):
    run = (*RUN, "--set", "tracking.uri=sqlite:///own.db", "--set", "search.trials=8")
    assert_one_run_for_each_trial(result := as_json(project, *run))
    assert list(project.rglob("*.db")) == [project / "project/own.db"]

    mlflow_runs(result)[0].delete_experiment(result["mlflow"]["experiment_id"])
    said = regsweep(project, *run, "--home", "other", status=2).stderr
    assert "mlflow experiments restore" in said and "--name" in said
    assert not list(project.glob("other/**/ledger.sqlite"))
