"""Kills and mended code, for sweeps of a user's module or function and for pruned ones."""

import pytest

from tests.end_to_end.commands import (
    alive,
    as_json,
    assert_one_run_for_each_trial,
    descendants,
    ended,
    outcome,
    regsweep,
    start,
    wait_for,
)

pytestmark = pytest.mark.faults

CODE = """
import time
from torch import nn

def build(params, input_shape, outputs):
    units = params["hidden"]
    return nn.Sequential(
        nn.Linear(input_shape[0], units[0]), nn.BatchNorm1d(units[0]), nn.ReLU(),
        nn.Linear(units[0], units[-1]), nn.Dropout(0.1), nn.Linear(units[-1], outputs),
    )

def train(params, seed):
    for epoch in range(1, 7):
        time.sleep(0.02)
        yield abs(params["lr"] - 0.03) + sum(params["hidden"]) / epoch + seed % 7 * params["noise"]
"""
LR = "lr: {min: 1e-3, max: 0.1, log: true}"
SWEEPS = {
    "module": f"data: wine\nmodel: own.py:build\n"
    f"params: {{hidden: [[8], [16, 8]], {LR}, dropout: auto}}",
    "function": "objective: own.py:train\nsearch: {prune: {after: 2}, trials: 24}\n"
    f"params: {{hidden: [[8], [16, 8]], {LR}, noise: {{min: 0, max: 1, off: 0}}}}",
    "pruned": f"data: digits\nsearch: {{prune: true}}\n"
    f"params: {{{LR}, dropout: auto, patience: [3, 20]}}",
}


@pytest.mark.parametrize("kind", SWEEPS)
def test_a_killed_sweep_ends_as_one_that_was_left_alone(tmp_path, kind):
    (tmp_path / "own.py").write_text(CODE)
    (tmp_path / "sweep.yaml").write_text(SWEEPS[kind])
    undisturbed = as_json(tmp_path, "run", "sweep.yaml", "--name", "undisturbed")
    assert ("pruned" in {trial["state"] for trial in undisturbed["trials"]}) == (kind != "module")

    driver = start(tmp_path, "run", "sweep.yaml")
    wait_for(lambda: len(ended(tmp_path, "sweep")) > 8)
    started = descendants(driver)
    driver.kill()
    driver.wait()
    before = ended(tmp_path, "sweep")
    wait_for(lambda: not alive(started), 20)

    result = as_json(tmp_path, "run", "sweep.yaml")
    assert (
        len(before) < len(result["trials"]) and before.items() <= ended(tmp_path, "sweep").items()
    )
    assert outcome(result) == outcome(undisturbed)
    assert_one_run_for_each_trial(result)


def test_a_function_that_always_raises_fails_the_sweep_and_may_be_mended(tmp_path):
    (tmp_path / "sweep.yaml").write_text("objective: own.py:f\nparams: {x: {min: -5, max: 5}}")
    (tmp_path / "own.py").write_text("def f(params, seed):\n    return params['y'] ** 2\n")
    failed = regsweep(tmp_path, "run", "sweep.yaml", status=1)
    assert failed.stderr.count('File "') == 1 and failed.stderr.endswith("KeyError: 'y'\n")

    (tmp_path / "own.py").write_text("def f(params, seed):\n    return params['x'] ** 2\n")
    result = as_json(tmp_path, "run", "sweep.yaml")
    assert [trial["state"] for trial in result["trials"]] == ["complete"] * 32
    assert_one_run_for_each_trial(result)

    wider = ("--name=wider", "--set=params.x.max=50", "--set=search.warm_start=sweep")
    warm = as_json(tmp_path, "run", "sweep.yaml", *wider)
    assert warm["trials"][0]["params"] == result["best"]["params"]
