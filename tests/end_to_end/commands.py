"""The installed command, run as a user would run it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.system.environment import PRIVATE_MLFLOW

os.environ.update(PRIVATE_MLFLOW)

REGSWEEP = str(Path(sys.executable).with_name("regsweep"))


def start(folder, *arguments, env=(), before=()):
    inherited = {
        k: v for k, v in os.environ.items() if k not in ("MLFLOW_TRACKING_URI", "REGSWEEP_HOME")
    }
    return subprocess.Popen(
        [*before, REGSWEEP, *map(str, arguments)],
        cwd=folder,
        env={**inherited, **dict(env)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0, seconds=300):
    out, err = process.communicate(timeout=seconds)
    assert process.returncode == status, err
    return subprocess.CompletedProcess(process.args, status, out, err)


def regsweep(folder, *arguments, status=0, **options):
    return finish(start(folder, *arguments, **options), status)


def as_json(folder, *arguments, **options):
    return json.loads(regsweep(folder, *arguments, "--json", **options).stdout)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return found


def ended(project, name="churn"):
    """When each trial that has ended did so."""
    folder = Home(project / "regsweep-runs").sweep(name)
    trials = read_sweep(folder).trials if folder.ledger.exists() else []
    return {trial.number: trial.ended for trial in trials if trial.ended}


def outcome(result):
    """What must be equal in two sweeps that are the same."""
    return result["trials"], result["best"], result["effects"], result["verdict"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def descendants(command):
    with contextlib.suppress(psutil.NoSuchProcess):
        return set(psutil.Process(command.pid).children(recursive=True))
    return set()


def alive(processes):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


def mlflow_runs(result):
    """The client, the sweep's own run and its children."""
    from mlflow import MlflowClient

    where = result["mlflow"]
    client = MlflowClient(where["tracking_uri"])
    below = f"tags.`mlflow.parentRunId` = '{where['run_id']}'"
    return (
        client,
        client.get_run(where["run_id"]),
        client.search_runs([where["experiment_id"]], below),
    )


def assert_one_run_for_each_trial(result):
    _, parent, children = mlflow_runs(result)
    numbers = sorted(
        int(run.data.tags["regsweep.trial"])
        for run in children
        if "regsweep.trial" in run.data.tags
    )
    assert numbers == [trial["number"] for trial in result["trials"]]
    assert "RUNNING" not in {run.info.status for run in [parent, *children]}
