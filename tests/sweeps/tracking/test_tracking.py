import pytest

from sweeps import BadInput
from sweeps.ledger.home import Home
from sweeps.spec.request import read_request
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking import mlflow_internals
from sweeps.tracking.runs import KEY_TAG, SWEEP_TAG, Run
from sweeps.tracking.store import Store


def test_the_store_is_the_files_then_the_environments_then_the_embedded(monkeypatch, tmp_path):
    def chosen(written):
        return Store.chosen(Home(tmp_path), written, tmp_path).uri

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert chosen(None) is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    assert chosen(None) == "http://127.0.0.1:1"
    assert chosen("sqlite:///a.db") == f"sqlite:///{tmp_path}/a.db"
    with pytest.raises(BadInput, match="is a folder"):
        chosen("./mlruns")


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg2"])
@pytest.mark.parametrize("password", ["hush", "hu@sh", "hu/sh#", "hu%40sh"])
def test_credentials_are_cut_from_whatever_is_shown_or_stored(tmp_path, scheme, password):
    store = Store(Home(tmp_path), f"{scheme}://me:{password}@localhost:5/x?token=tell")
    assert store.stored == store.shown == store.label == f"{scheme}://localhost:5/x"
    assert "hu" not in (said := store.censor(f"no answer from {store.uri}")) and "tell" not in said


def test_a_refused_uri_is_quoted_without_its_password():
    with pytest.raises(BadInput) as refused:
        read_request({"data": "wine", "tracking": "http://me:hush@localhost:5"})
    assert "hush" not in str(refused.value) and "localhost:5" in str(refused.value)


def test_runs_inserted_in_bulk_read_as_those_that_mlflows_client_writes(tmp_path):
    with variables(PRIVATE_MLFLOW):
        from mlflow.entities import Metric, Param

        from sweeps.tracking.client import connect

    client = connect(store := Store(Home(tmp_path), None))
    experiment = client.create_experiment("e", mlflow_internals.artifacts_of(store.file).as_uri())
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
