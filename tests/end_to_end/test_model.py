"""The kept model reproduces the reported test score from raw rows, however it is reached."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import sweeps
from tests.end_to_end.commands import mlflow_runs, regsweep, wait_for
from tests.end_to_end.comparison import COLUMN, NAME, TARGET


@pytest.fixture
def rows(compared):
    return pd.read_csv(compared.folder / "test.csv")


@pytest.fixture(scope="module")
def exported(compared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "model"
    assert regsweep(compared.folder, "export", NAME, folder).stderr == ""
    return folder


def assert_reported_score(predictions, rows, compared):
    given = [predictions[f"probability_{label}"].iloc[n] for n, label in enumerate(rows[TARGET])]
    reported = compared.result["best"]["test"]
    assert -np.log(given).mean() == pytest.approx(reported["loss"], rel=1e-5)
    assert (predictions.prediction.to_numpy() == rows[TARGET]).mean() == pytest.approx(
        reported["accuracy"]
    )


def test_predict_takes_any_column_order_without_the_target_and_writes_no_formula(
    compared, rows, tmp_path
):
    rows.drop(columns=[TARGET, "id"]).iloc[:, ::-1].to_csv(
        tmp_path / "new.csv", index=False, sep=";"
    )
    printed = regsweep(compared.folder, "predict", NAME, tmp_path / "new.csv").stdout
    predictions = pd.read_csv(io.StringIO(printed))
    assert predictions.columns[0] == "prediction" and "'=1+1" in set(predictions.prediction)
    assert_reported_score(predictions.replace("'=1+1", "=1+1"), rows, compared)


def test_predict_warns_on_standard_error_and_still_predicts(compared, rows, tmp_path):
    rows.assign(spend=None).to_csv(tmp_path / "new.csv", index=False)
    done = regsweep(compared.folder, "predict", NAME, tmp_path / "new.csv")
    assert done.stderr.startswith("warning: Column 'spend' is empty in 150 of 150 rows")
    assert len(done.stdout.splitlines()) == 151


def test_a_missing_column_is_named(compared, rows, tmp_path):
    rows.drop(columns=COLUMN).to_csv(tmp_path / "new.csv", index=False)
    refusal = regsweep(compared.folder, "predict", NAME, tmp_path / "new.csv", status=2).stderr
    assert f"new.csv: the model needs the column {COLUMN!r}" in refusal


def test_python_predicts_from_a_data_frame_and_keeps_its_index(compared, rows):
    result = sweeps.load(NAME, compared.folder / "regsweep-runs")
    assert_reported_score(result.predict(rows), rows, compared)
    with pytest.warns(sweeps.DataWarning, match="'plan'.*'never seen'"):
        odd = result.predict(rows.iloc[[7, 3]].assign(plan="never seen", spend=None))
    assert odd.index.tolist() == [7, 3] and odd.notna().all(axis=None)


def test_the_export_has_a_signature_and_no_pickle_and_overwrites_nothing(compared, exported):
    assert "signature:" in (exported / "MLmodel").read_text()
    assert not {path.suffix for path in exported.rglob("*")} & {".pkl", ".pickle", ".pt", ".pth"}
    carried = {path.name for path in exported.glob("code/*/sweeps/*") if path.is_dir()}
    assert carried - {"__pycache__"} == {"data", "model", "records", "spec", "system", "usercode"}
    assert "exists" in regsweep(compared.folder, "export", NAME, exported, status=2).stderr


def test_the_export_and_the_registered_model_load_in_a_new_process(compared, rows, exported):
    client, parent, _ = mlflow_runs(compared.result)
    (version,) = client.search_model_versions(f"run_id = '{parent.info.run_id}'")
    script = (
        "import sys, mlflow, pandas\n"
        "rows = pandas.read_csv('test.csv')\n"
        "for uri in sys.argv[1:]:\n"
        "    model = mlflow.pyfunc.load_model(uri)\n"
        "    print(model.predict(rows).to_json(double_precision=15))\n"
        "print(*{name.partition('.')[0] for name in sys.modules} & {'sweeps', 'regmodels'})"
    )
    uris = [exported, f"runs:/{parent.info.run_id}/model", f"models:/{version.name}/1"]
    env = {**os.environ, "MLFLOW_TRACKING_URI": compared.result["mlflow"]["tracking_uri"]}
    *answers, code = subprocess.check_output(
        [sys.executable, "-c", script, *uris], cwd=compared.folder, env=env, text=True
    ).splitlines()
    assert len(answers) == 3 and not code
    for answer in answers:
        assert_reported_score(pd.DataFrame(json.loads(answer)), rows, compared)


def test_mlflow_serves_the_export(compared, rows, exported, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = f"mlflow models serve --env-manager local --host 127.0.0.1 --port {port} -m".split()
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (log := tmp_path / "log").open("w") as output:
        server = subprocess.Popen(
            [*serve, exported], env=env, cwd=tmp_path, start_new_session=True, stderr=output
        )
    url = f"http://127.0.0.1:{port}/invocations"

    def as_json():
        assert server.poll() is None
        body = {"dataframe_split": json.loads(rows.to_json(orient="split", index=False))}
        try:
            return requests.post(url, json=body).json()
        except requests.ConnectionError:
            return None

    def as_csv(table):
        headers = {"Content-Type": "text/csv"}
        return requests.post(url, table.to_csv(index=False).encode(), headers=headers)

    try:
        answer = wait_for(as_json)
        assert as_csv(rows).json() == answer
        assert all(as_csv(rows.assign(plan="gold")).ok for _ in range(2))
        refusal = as_csv(rows.assign(spend="much"))
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert_reported_score(pd.DataFrame(answer["predictions"]), rows, compared)
    assert log.read_text().count("'gold' (150)") == 2
    assert refusal.status_code == 400 and "'spend'" in refusal.text
