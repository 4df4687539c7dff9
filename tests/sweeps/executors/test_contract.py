"""What holds for every executor. Whole sweeps are compared in `tests/end_to_end`."""

import gc
import weakref

import pytest
from ray._private import worker

from regmodels import Recipe
from sweeps import SweepFailed
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from sweeps.executors.in_process import InProcess
from sweeps.executors.ray_tune.executor import RayTune
from sweeps.spec.request import read_request

EXECUTORS = {
    "in_process": lambda plan: InProcess(plan.workers),
    "ray_tune": lambda plan: RayTune(plan.workers, plan.spec.resources, print),
}


class Rounds:
    """Hands out two packs at a time, and the next two only once both have returned."""

    def __init__(self, total, fail_at=None):
        self.total, self.fail_at, self.asked, self.returned = total, fail_at, 0, []

    @property
    def finished(self):
        return len(self.returned) == self.total

    def next_pack(self):
        if self.asked in (self.total, len(self.returned) // 2 * 2 + 2):
            return None
        self.asked += 1
        return Pack([self.asked], [Recipe({"max_epochs": self.asked})])

    def note(self, pack, interim):
        raise AssertionError("a short pack sends nothing before its result")

    def record(self, pack, result):
        if pack.numbers == [self.fail_at]:
            raise SweepFailed("the disk is full")
        self.returned.append((*pack.numbers, result.outcomes[0].epochs))


@pytest.mark.parametrize("name", EXECUTORS)
def test_each_pack_returns_once_with_its_own_result_and_the_drivers_error_comes_through(name):
    plan = make_plan(read_request({"data": "wine", "resources": {"gpus": 0}}))
    executor = EXECUTORS[name](plan)
    with executor.started() as workers:
        assert workers.count >= 1 and workers.pack_bytes() == plan.workers.pack_bytes()
        executor.share(plan.hand_over())
        executor.run(packs := Rounds(6))
        assert sorted(packs.returned) == [(n, n) for n in range(1, 7)]
        with pytest.raises(SweepFailed, match="the disk is full"):
            executor.run(packs := Rounds(6, fail_at=2))
        assert packs.asked == 2


def test_tune_keeps_no_result_that_the_driver_has_recorded():
    class Watching(Rounds):
        def record(self, pack, result):
            super().record(pack, result)
            gc.collect()
            assert not any(earlier() for earlier in results)
            results.append(weakref.ref(result))

    plan = make_plan(read_request({"data": "wine", "resources": {"gpus": 0}}))
    results = []
    executor = EXECUTORS["ray_tune"](plan)
    with executor.started():
        executor.share(plan.hand_over())
        executor.run(Watching(4))
    assert len(results) == 4


def test_ray_keeps_no_checkpoint_that_the_driver_has_read():
    class Long(Rounds):
        def next_pack(self):
            return super().next_pack() and Pack([1], [Recipe({"max_epochs": 40})], save_every=0)

        def note(self, pack, interim):
            held.append(len(worker.global_worker.core_worker.get_all_reference_counts()))

    plan, held = make_plan(read_request({"data": "wine", "resources": {"gpus": 0}})), []
    with (executor := EXECUTORS["ray_tune"](plan)).started():
        executor.share(plan.hand_over())
        executor.run(Long(1))
    assert len(held) >= 40 and held[-1] <= held[2]
