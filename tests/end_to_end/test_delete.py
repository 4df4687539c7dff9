import shutil

from tests.end_to_end.commands import as_json, mlflow_runs, regsweep, start


def test_delete_asks_and_then_removes_the_sweep_and_its_runs(plain, tmp_path):
    shutil.copytree(plain.folder / "regsweep-runs", tmp_path / "regsweep-runs")
    result = as_json(tmp_path, "show", "churn")
    client, parent, children = mlflow_runs(result)
    assert str(tmp_path) in parent.info.artifact_uri and client.list_artifacts(parent.info.run_id)

    declined = start(tmp_path, "delete", "churn")
    assert "Delete" in declined.communicate("n\n")[1] and declined.returncode == 1
    assert len(children) == 48 and as_json(tmp_path, "show", "churn") == result

    regsweep(tmp_path, "delete", "churn", "--yes")
    assert as_json(tmp_path, "list") == []
    assert client.search_runs([result["mlflow"]["experiment_id"]]) == []
    assert len(mlflow_runs(plain.result)[2]) == 48
