"""A long trial shows its curves as it goes, and survives the loss of its worker or its driver."""

import json

import psutil
import pytest

from tests.end_to_end.commands import (
    alive,
    as_json,
    assert_one_run_for_each_trial,
    descendants,
    finish,
    mlflow_runs,
    outcome,
    regsweep,
    start,
    wait_for,
)

pytestmark = pytest.mark.faults

# Each step takes a tenth of a second, and notes the process that takes it.
PROJECT = """
import os, time, torch
from pathlib import Path
from torch.utils.data import TensorDataset, default_collate

def load():
    x = torch.randn(120, 4)
    return {"train": TensorDataset(x, (x[:, 0] > 0).long())}

def collate(items):
    if len(items) == 18:
        time.sleep(0.1)
        with Path(__file__).with_name("steps").open("a") as steps:
            print(os.getpid(), file=steps)
    return default_collate(items)
"""
SWEEP = """
data: {source: own.py:load, collate: own.py:collate}
params: {batch_size: 18, max_epochs: 75, dropout: 0.2, lr: [0.001, 0.01]}
search: {sampler: grid}
resources: {checkpoint_every: 1}
"""
STEPS, STEPS_BETWEEN_CHECKPOINTS = 300, 10


def test_a_killed_worker_and_a_killed_driver_each_lose_at_most_one_interval(tmp_path):
    (tmp_path / "own.py").write_text(PROJECT)
    (tmp_path / "long.yaml").write_text(SWEEP)
    undisturbed = as_json(tmp_path, "run", "long.yaml", "--name", "undisturbed")
    (log := tmp_path / "steps").write_text("")

    def steps():
        return log.read_text().split()

    def logged():
        shown = as_json(tmp_path, "show", "long")
        if not shown["mlflow"]["run_id"] or not (found := mlflow_runs(shown))[2]:
            return None
        client, _, (run, *_) = found
        assert run.info.status == "RUNNING" and shown["trials"][0]["curves"]["val_loss"]
        return client.get_metric_history(run.info.run_id, "curve/val_loss")

    driver = start(tmp_path, "run", "long.yaml")
    wait_for(lambda: len(steps()) > 20)
    assert "trial 1: epoch" in regsweep(tmp_path, "show", "long").stdout
    first = wait_for(logged)
    wait_for(lambda: len(logged()) > len(first))
    psutil.Process(int(steps()[-1])).kill()
    wait_for(lambda: len(set(steps())) == 2 and len(steps()) > 250)
    started = descendants(driver)
    driver.kill()
    wait_for(lambda: not alive(started), 20)

    result = json.loads(finish(start(tmp_path, "run", "long.yaml", "--json")).stdout)
    assert outcome(result) == outcome(undisturbed) and len(set(steps())) == 3
    # A checkpoint may still have been on its way when the kill came.
    assert STEPS <= len(steps()) <= STEPS + 2 * (STEPS_BETWEEN_CHECKPOINTS + 3)
    assert_one_run_for_each_trial(result)
    client, _, (run, *_) = mlflow_runs(result)
    points = [x.step for x in client.get_metric_history(run.info.run_id, "curve/val_loss")]
    assert len(points) == len(set(points)) and max(points) == 75
    assert not (tmp_path / "regsweep-runs/sweeps/long/checkpoints").exists()
