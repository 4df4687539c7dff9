"""A small comparison for each backend, and ways to run its parts without Ray."""

import contextlib
import json
import shlex

import typer.main

from sweeps.api.in_process import run_in_process
from sweeps.cli.app import app
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.driver.sweep import stage_context
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.progress import Progress
from sweeps.spec.request import read_request
from sweeps.spec.space import recipe_of
from sweeps.stages.meter import Meter

FUNCTION = """
import random

def train(params, seed):
    return abs(params["lr"] - 0.01) - params["noise"] + random.gauss(0, 0.01)

if __name__ == "__main__":
    import sys
    random.seed(sys.argv[3])
    print("value =", train({"lr": float(sys.argv[1]), "noise": float(sys.argv[2])}, 0))
"""
SHARED = {"name": "small", "search": {"trials": 3}, "compare": {"seeds": 3}}
LR = {"min": 0.003, "max": 0.03, "log": True}
SWEEPS = {
    "networks": {
        "data": "wine",
        "params": {"width": 8, "max_epochs": 3, "lr": LR, "dropout": "auto"},
        "resources": {"pack_size": 2, "gpus": 0},
    },
    "function": {
        "objective": "own.py:train",
        "params": {"lr": LR, "noise": {"min": 0.1, "max": 0.5, "off": 0}},
    },
    "command": {
        "command": "python own.py {lr} {noise} {seed}",
        "params": {"lr": LR, "noise": {"min": 0.1, "max": 0.5, "off": 0}},
    },
}


def write_sweep(folder, backend="networks", code=FUNCTION, **changes):
    (folder / "own.py").write_text(code)
    (file := folder / "sweep.yaml").write_text(json.dumps(SHARED | SWEEPS[backend] | changes))
    return file


def run(folder, *overrides, **changes):
    """Return the JSON of a small sweep, its effects by arm, and its ledger's records."""
    file = write_sweep(folder, "function" if "code" in changes else "networks", **changes)
    result = run_in_process(file, folder / "home", overrides=overrides).to_dict()
    stored = read_sweep(Home(folder / "home").sweep(result["name"]))
    return result, {effect["arm"]: effect for effect in result["effects"]}, stored


def follow(text, home):
    """Run the `regsweep run` command that ends an advice or a decision, and return its result."""
    words = shlex.split(text.splitlines()[-1])[2:]
    given = typer.main.get_command(app).commands["run"].make_context("run", words).params
    options = {key: given[key] for key in ("start_from", "arm")}
    return run_in_process(given["source"], home, overrides=given["sets"] or (), **options)


@contextlib.contextmanager
def driving(file):
    """Yield the stages' context for the sweep in `file`, and a function that trains a pack."""
    plan = make_plan(request := read_request(file))
    folder = Home(file.parent / "home").sweep(plan.spec.name)
    with opened(request, plan, folder, None) as (plan, ledger), worker(plan) as train:
        progress = Progress(quiet=True)
        yield stage_context(plan, ledger, plan.workers, progress, Meter(ledger, progress)), train


def worker(plan):
    return plan.hand_over().worker("cpu")


def grid_recipes(plan):
    space = plan.spaces["all"]
    return [recipe_of(space.params(point), plan.prepared.axes, 0) for point in space.grid()]
