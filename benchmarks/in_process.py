"""A sweep's search on one core of this process: the driver and one worker, without Ray."""

import functools
import tempfile
import time
from collections.abc import Iterator

import torch

from sweeps.backends.networks.worker import Worker
from sweeps.driver.opening import open_ledger
from sweeps.driver.plan import Plan
from sweeps.driver.workload import capacity, workload
from sweeps.ledger.home import Home
from sweeps.records import Trial
from sweeps.report.progress import Progress
from sweeps.search.waves import Waves
from sweeps.stages.search import Search


class Silent(Progress):
    def advance(self, *figures: object) -> None:
        """A benchmark prints its own figures."""


def worker_for(plan: Plan) -> Worker:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return Worker(workload(plan, plan.workers.each))


def searched(plan: Plan) -> Iterator[tuple[float, Trial]]:
    """Each trial as it ends, with the seconds since the search began."""
    worker, spec = worker_for(plan), plan.spec
    with tempfile.TemporaryDirectory() as home:
        folder = Home.find(home).sweep("benchmark")
        with folder.driving(), open_ledger(folder, plan, None, None) as ledger:
            waves = Waves(plan.arms, spec.search, plan.goals, spec.seed)
            fitting = functools.partial(capacity, plan, plan.workers.pack_bytes())
            search, start = Search(ledger, waves, fitting, spec, Silent()), time.perf_counter()
            while pack := search.next_pack():
                search.record(pack, worker.run(pack))
                yield from ((time.perf_counter() - start, search.trials[n]) for n in pack.numbers)
