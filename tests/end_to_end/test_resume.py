"""The same command carries on, and ends where an undisturbed sweep ends."""

import contextlib
import signal

import psutil
import pytest

import sweeps
from tests.end_to_end.commands import (
    alive,
    as_json,
    assert_one_run_for_each_trial,
    descendants,
    ended,
    finish,
    mlflow_runs,
    regsweep,
    start,
    wait_for,
)

RUN = ("run", "project/sweep.yaml")


@contextlib.contextmanager
def paused(processes):
    def send(number):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def test_a_signal_and_a_kill_lose_and_repeat_nothing(project, plain):
    driver = start(project, *RUN)
    wait_for(lambda: ended(project))
    # The mirror waits for a free core, so the workers are held until it has begun.
    with paused([p for p in descendants(driver) if p.name().startswith("ray::")]):
        wait_for((project / "regsweep-runs/sweeps/churn/mlflow.json").exists)
    started = descendants(driver)
    driver.send_signal(signal.SIGTERM)
    assert "same command" in finish(driver, status=143).stderr
    stopped = as_json(project, "show", "churn")
    assert stopped["state"] == "interrupted" and stopped["best"]["test"] is None
    assert len(started) > 5 and alive(started) == []
    parent = mlflow_runs(stopped)[1].info
    assert parent.status == "KILLED" and parent.end_time

    first = ended(project)
    driver = start(project, *RUN)
    wait_for(lambda: len(ended(project)) > len(first))
    started = descendants(driver)
    driver.kill()
    driver.wait()
    second = ended(project)
    assert sweeps.load("churn", project / "regsweep-runs").state == "interrupted"

    result = as_json(project, *RUN)
    assert len(second) < 48 and first.items() <= second.items() <= ended(project).items()
    assert (result["trials"], result["best"]) == (plain.result["trials"], plain.result["best"])
    assert_one_run_for_each_trial(result)
    assert alive(started) == []


@pytest.mark.faults
def test_extending_from_python_gives_the_same_sweep(project, plain):
    file, home = project / "project/sweep.yaml", project / "regsweep-runs"
    assert len(sweeps.run(file, home, overrides=["search.trials=16"]).trials) == 16
    result = sweeps.run(file, home).to_dict()
    assert (result["trials"], result["best"]) == (plain.result["trials"], plain.result["best"])
    assert_one_run_for_each_trial(result)


@pytest.mark.faults
def test_diverged_trials_are_never_ranked_and_a_dead_tracking_server_costs_one_warning(tmp_path):
    (tmp_path / "wild.yaml").write_text(
        "data: diabetes\ncompare: false\nsearch: {sampler: grid}\n"
        "params: {optimizer: sgd, max_epochs: 5, lr: [1e9, 0.01]}\n"
    )
    dead = {"MLFLOW_TRACKING_URI": "http://me:secret@127.0.0.1:9"}
    done = regsweep(tmp_path, "run", "wild.yaml", env=dead)
    assert "1 diverged" in done.stdout and done.stderr.count("warning: MLflow") == 1
    stored = b"".join(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    assert "secret" not in done.stderr and b"secret" not in stored

    regsweep(tmp_path, "sync", "wild", env={"MLFLOW_TRACKING_URI": "sqlite:///own.db"})
    result = as_json(tmp_path, "show", "wild")
    assert [(t["state"], t["value"] is None) for t in result["trials"]] == [
        ("diverged", True),
        ("complete", False),
    ]
    assert result["best"]["number"] == 1
    assert sorted(run.info.status for run in mlflow_runs(result)[2]) == ["FAILED", "FINISHED"]


@pytest.mark.faults
def test_a_sweep_in_which_every_trial_diverges_fails_plainly(tmp_path):
    (tmp_path / "wild.yaml").write_text("data: diabetes\nparams: {optimizer: sgd, lr: 1e9}\n")
    done = regsweep(tmp_path, "run", "wild.yaml", status=1)
    assert done.stderr.splitlines()[-1].startswith("error: every trial diverged")
    assert mlflow_runs(as_json(tmp_path, "show", "wild"))[1].info.status == "FAILED"
