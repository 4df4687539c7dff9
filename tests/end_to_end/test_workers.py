"""Ray Tune keeps its workers while they wait for a wave."""

import contextlib
from dataclasses import replace

import psutil
import pytest

from regmodels import Recipe
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from sweeps.executors.ray_tune.executor import RayTune
from sweeps.spec.request import read_request


def worker_ids():
    found = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found |= {process.pid} if "PackTrainable" in " ".join(process.cmdline()) else set()
    return found


class Lockstep:
    """Rounds of two packs, each round waiting for the whole of the one before."""

    def __init__(self, rounds):
        self.total, self.asked, self.workers = 2 * rounds, 0, []

    @property
    def finished(self):
        return len(self.workers) == self.total

    def next_pack(self):
        if self.asked in (self.total, len(self.workers) // 2 * 2 + 2):
            return None
        self.asked += 1
        # The first round lasts until both workers are up.
        return Pack([self.asked], [Recipe({"max_epochs": 1500 if self.asked <= 2 else 20})])

    def record(self, pack, result):
        self.workers.append(worker_ids())


def test_idle_workers_are_reused():
    plan, packs = make_plan(read_request({"data": "wine", "resources": {"gpus": 0}})), Lockstep(6)
    if plan.workers.count < 2:
        pytest.skip("needs two cores")
    with (
        executor := RayTune(replace(plan.workers, count=2), plan.spec.resources, print)
    ).started():
        executor.share(plan.hand_over())
        executor.run(packs)
    # A worker drops its title for a moment between packs, so one look may miss it.
    assert len(set().union(*packs.workers[4:])) == 2
