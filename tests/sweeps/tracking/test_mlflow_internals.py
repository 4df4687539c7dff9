"""These tests fail when the tables of MLflow's SQLite store change."""

import shutil

from sweeps.ledger.home import Home
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking import mlflow_internals
from sweeps.tracking.runs import KEY_TAG, SWEEP_TAG, Run
from sweeps.tracking.store import Store

with variables(PRIVATE_MLFLOW):
    from mlflow.entities import Metric, Param

    from sweeps.tracking.client import connect


def test_runs_inserted_in_bulk_read_as_those_that_mlflows_client_writes(tmp_path):
    client = connect(store := Store(Home(tmp_path), None))
    experiment = client.create_experiment(
        "e", mlflow_internals.artifact_folder(store.file).as_uri()
    )
    points = [("curve", 0.5, 2), ("curve", 0.7, 1), ("value", 0.1, 0)]
    run = Run("it's", {SWEEP_TAG: "s", KEY_TAG: "k"}, {"lr": "0.1"}, points, "FAILED", 5, 9)
    mlflow_internals.insert_runs(store.file, experiment, [run])
    theirs = client.create_run(experiment, run.start, run.tags, run.name).info.run_id
    client.log_batch(theirs, [Metric(k, x, 9, step) for k, x, step in points], [Param("lr", "0.1")])
    client.set_terminated(theirs, run.status, run.end)

    def seen(found):
        own, info = found.info.run_id, dict(found.info) | {"user_id": None}
        history = sorted((m.step, m.value) for m in client.get_metric_history(own, "curve"))
        return str(info).replace(own, ""), found.data.to_dictionary(), history

    first, second = map(seen, client.search_runs([experiment]))
    assert first == second and first[1]["metrics"] == {"curve": 0.5, "value": 0.1}


def test_a_copied_store_points_to_its_own_artifacts(tmp_path):
    old, new = (Store(Home(tmp_path / name), None) for name in ("it's 100% old?", "new"))
    client = connect(old)
    experiment = client.create_experiment("e", mlflow_internals.artifact_folder(old.file).as_uri())
    run = client.create_run(experiment).info
    client.log_text(run.run_id, "text", "model/file.txt")
    client.create_registered_model("m")
    client.create_model_version("m", f"{run.artifact_uri}/model", run.run_id)
    shutil.copytree(old.home.path, new.home.path)

    client, folder = connect(new), mlflow_internals.artifact_folder(new.file).as_uri()
    assert client.get_experiment(experiment).artifact_location == folder
    assert client.get_run(run.run_id).info.artifact_uri.startswith(folder)
    assert [file.path for file in client.list_artifacts(run.run_id, "model")] == ["model/file.txt"]
    assert client.get_model_version("m", "1").source.startswith(folder)
    assert client.get_model_version_download_uri("m", "1").startswith(folder)
