"""A sweep's search alone, trial by trial, on one core of this process."""

import tempfile
import time
from collections.abc import Iterator

import torch

from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.driver.sweep import stage_context
from sweeps.ledger.home import Home
from sweeps.records import Trial
from sweeps.report.progress import Progress
from sweeps.spec.request import Request
from sweeps.stages.meter import Meter
from sweeps.stages.search import Search


def on_one_core() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def searched(request: Request) -> Iterator[tuple[float, Trial]]:
    """Yield each trial as it ends, with the seconds since the search began."""
    on_one_core()
    plan = make_plan(request)
    with (
        tempfile.TemporaryDirectory() as home,
        opened(request, plan, Home.find(home).sweep("benchmark"), None) as (plan, ledger),
        plan.hand_over().worker("cpu") as train,
    ):
        progress = Progress(quiet=True)
        context = stage_context(plan, ledger, plan.workers, progress, Meter(ledger, progress))
        search = Search(context)
        start = time.perf_counter()
        while pack := search.next_pack():
            search.record(pack, train(pack))
            yield from ((time.perf_counter() - start, ledger.trial(n)) for n in pack.numbers)
