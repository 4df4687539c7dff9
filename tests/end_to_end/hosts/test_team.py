"""A team's MLflow on PostgreSQL, and data and copies in a real S3 store."""

import shutil
import signal
import subprocess
import sys
import threading

import pytest

from tests.end_to_end.commands import (
    as_json,
    assert_one_run_for_each_trial,
    finish,
    mlflow_runs,
    outcome,
    regsweep,
    start,
)
from tests.end_to_end.hosts.servers import PASSWORD, mlflow_server, postgres, s3

pytestmark = pytest.mark.hosts
RUN = ("run", "project/sweep.yaml", "--set", "search.trials=8")


@pytest.fixture(scope="module")
def new_database():
    with postgres() as create:
        yield create


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with s3(tmp_path_factory.mktemp("s3")) as found:
        yield found


def test_two_people_track_sweeps_of_one_name_to_the_teams_server(project, new_database, store):
    (env, bucket), people = store, ("ada", "grace")
    with mlflow_server(new_database("team"), env, project) as server:
        drivers = [
            start(
                project,
                *(*RUN, "--home", name, f"--set=seed={seed}", "--set=tracking.register=true"),
                env={"MLFLOW_TRACKING_URI": server, "REGSWEEP_USER": name},
            )
            for seed, name in enumerate(people)
        ]
        for name, driver in zip(people, drivers, strict=True):
            assert "warning: MLflow" not in finish(driver).stderr
            assert_one_run_for_each_trial(
                result := as_json(project, "show", "churn", "--home", name)
            )
            client, parent, _ = mlflow_runs(result)
            assert parent.info.user_id == name
            stored = [x.key for x in bucket.objects.all() if parent.info.run_id in x.key]
            assert any(key.endswith("report.html") for key in stored)
        assert len(client.search_model_versions("name = 'churn'")) == 2
        load = "import mlflow, pandas; model = mlflow.pyfunc.load_model('models:/churn/1')"
        predict = "print(len(model.predict(pandas.read_csv('project/customers.csv')[:7])))"
        script = f"import mlflow; mlflow.set_tracking_uri({server!r}); {load}; {predict}"
        assert subprocess.check_output([sys.executable, "-c", script], cwd=project).strip() == b"7"

        regsweep(project, "delete", "churn", "--yes", "--home", "ada")
        assert_one_run_for_each_trial(result)


def test_a_database_keeps_artifacts_in_the_home_and_ui_asks_for_its_password(project, new_database):
    env = {"MLFLOW_TRACKING_URI": new_database("direct")}
    assert "warning: MLflow" not in regsweep(project, *RUN, env=env).stderr
    assert list(project.glob("regsweep-runs/mlflow/artifacts/*/artifacts/report.html"))
    assert "MLFLOW_TRACKING_URI" in regsweep(project, "ui", status=2).stderr
    assert "MLFLOW_TRACKING_URI" in regsweep(project, "sync", "churn", status=1).stderr
    ui = start(project, "ui", env=env)
    assert "/#/experiments/" in ui.stdout.readline()
    ui.send_signal(signal.SIGINT)
    finish(ui, status=130)
    assert not list(project.rglob("mlruns"))
    assert not any(PASSWORD.encode() in p.read_bytes() for p in project.rglob("*") if p.is_file())


def test_an_older_mlflows_database_is_not_migrated(project, new_database):
    import psycopg

    with psycopg.connect(uri := new_database("older"), autocommit=True) as connection:
        connection.execute("CREATE TABLE alembic_version AS SELECT 'bf29a5ff90ea' AS version_num")
        done = regsweep(project, *RUN, env={"MLFLOW_TRACKING_URI": uri}, status=2)
        assert "mlflow db upgrade" in done.stderr and PASSWORD not in done.stderr
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert tables.fetchall() == [("alembic_version",)]


def test_any_key_works_and_the_copy_is_never_empty_while_it_is_renewed(project, store):
    (env, bucket), folder = store, "é [1] #2 a+b?c 100%20"
    bucket.upload_file(project / "project/customers.csv", f"{folder}/[x] é#.csv")
    places = (
        f"--set=data.source='s3://team/{folder}/[x] é#.csv'",
        f"--set=storage='s3://team/{folder}'",
    )
    first = as_json(project, *RUN, *places, env=env)

    sizes, done = [], threading.Event()

    def watch():
        while not done.is_set():
            sizes.append(
                sum(x.size for x in bucket.objects.all() if x.key == f"{folder}/churn.zip")
            )

    (watcher := threading.Thread(target=watch)).start()
    more = as_json(project, *RUN, *places, "--set=search.trials=12", env=env)
    done.set()
    watcher.join()
    assert min(sizes) > 0 and len(set(sizes)) > 1 and len(more["trials"]) > len(first["trials"])
    assert len([*bucket.objects.filter(Prefix=f"{folder}/churn")]) == 1

    shutil.rmtree(project / "regsweep-runs")
    again = as_json(project, *RUN, *places, "--set=search.trials=12", env=env)
    assert outcome(again) == outcome(more)
