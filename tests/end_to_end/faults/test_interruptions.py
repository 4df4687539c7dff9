"""Signals, kills and moves, with real processes."""

import contextlib
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.end_to_end.commands import (
    alive,
    as_json,
    assert_one_run_for_each_trial,
    descendants,
    ended,
    finish,
    mlflow_runs,
    outcome,
    regsweep,
    start,
    wait_for,
)
from tests.end_to_end.faults.injection import slowed

pytestmark = pytest.mark.faults
RUN = ("run", "project/sweep.yaml")


def test_two_ctrl_cs_and_a_moved_home_lose_nothing_and_repeat_no_metric(project, plain):
    env = slowed(project)
    for _ in range(2):
        before, driver = len(ended(project)), start(project, *RUN, env=env)
        wait_for(lambda before=before: len(ended(project)) > before)
        wait_for((project / "regsweep-runs/sweeps/churn/mlflow.json").exists)
        started = descendants(driver)
        driver.send_signal(signal.SIGINT)
        said = finish(driver, status=130).stderr
        assert "same command" in said and "Traceback" not in said and alive(started) == []
        _, parent, children = mlflow_runs(as_json(project, "show", "churn"))
        assert parent.info.status == "KILLED" and all(run.info.end_time for run in children)

    (project / "regsweep-runs").rename(project / "moved here")
    result = as_json(project, *RUN, "--home", "moved here")
    assert outcome(result) == outcome(plain.result)
    assert_one_run_for_each_trial(result)

    (project / "moved here").rename(project / "regsweep-runs")
    regsweep(project, "report", "churn")
    client, parent, children = mlflow_runs(as_json(project, "show", "churn"))
    artifacts = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert artifacts == {"model", "report.html", "sweep.yaml"}
    for run in children:
        steps = Counter(
            m.step for m in client.get_metric_history(run.info.run_id, "curve/val_loss")
        )
        assert set(steps.values()) == {1}


def test_sigterm_while_ray_starts_is_an_interruption_like_any_other(project):
    def ray_has_started_a_process():
        with contextlib.suppress(psutil.Error):
            return any(process.name() == "raylet" for process in descendants(driver))

    driver = start(project, *RUN)
    wait_for(ray_has_started_a_process)
    driver.terminate()
    assert "run the same command" in finish(driver, status=143).stderr


def test_a_killed_worker_and_a_second_driver_change_nothing(project, plain):
    def kill_a_worker():
        for process in descendants(driver):
            with contextlib.suppress(psutil.Error):
                if "".join(process.cmdline()).endswith("Trainable.train"):
                    process.kill()
                    return True
        return False

    driver = start(project, *RUN, env=slowed(project))
    wait_for(lambda: (project / "regsweep-runs/sweeps/churn/ledger.sqlite").exists())
    assert as_json(project, "show", "churn")["state"] == "running"
    second = start(project, *RUN)
    wait_for(kill_a_worker)
    assert "running in another process" in finish(second, status=2).stderr
    assert "Traceback" not in finish(driver).stderr
    assert outcome(as_json(project, "show", "churn")) == outcome(plain.result)


def test_one_worker_gives_the_sweep_of_two(project, plain):
    done = regsweep(project, *RUN, before=["taskset", "--cpu-list", "0"])
    assert "on 1 worker" in done.stderr and "on 1 worker" not in plain.stderr
    assert outcome(as_json(project, "show", "churn")) == outcome(plain.result)


def test_comparisons_that_are_killed_at_random_end_as_one_left_alone():
    script = Path(__file__).parents[3] / "benchmarks/kills.py"
    subprocess.run([sys.executable, script, "--sweeps", "1"], check=True)
