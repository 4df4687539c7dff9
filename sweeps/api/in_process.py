"""Tests and benchmarks use this module to run a whole sweep without Ray or MLflow."""

import os
from collections.abc import Sequence

from sweeps.api.result import Result
from sweeps.driver.budget import is_enough
from sweeps.driver.finished import check_and_restore
from sweeps.driver.naming import Asked, find_request
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.driver.project import carried_on
from sweeps.driver.resuming import recorded_header, same_sweep
from sweeps.driver.sweep import drive
from sweeps.executors.in_process import InProcess
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.progress import Progress
from sweeps.spec.request import Source


def run_in_process(
    source: Source,
    home: str | os.PathLike[str],
    *,
    target: str | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    report: bool = False,
    start_from: str | None = None,
    arm: str | None = None,
) -> Result:
    """Give the result of `sweeps.run` on one worker, quietly, for data in local files.

    Drawing the report takes seconds, so it is left out unless asked for. `regsweep sync` needs it.
    """
    request = find_request(Asked(source, target, name, overrides, start_from, arm), Home.find(home))
    folder = Home.find(home).sweep(request.spec.name)
    stored = same_sweep(request, folder)
    if stored:
        request = carried_on(request, stored, lambda text: None)
    if stored and is_enough(stored, request.spec):
        check_and_restore(request, stored, lambda text: None, report)
    else:
        plan = make_plan(request, folder.home, recorded_header(folder))
        assert plan.workers
        executor = InProcess(plan.workers)
        with opened(request, plan, folder, None) as (plan, ledger):
            drive(plan, folder, ledger, executor, Progress(quiet=True), report)
    return Result(read_sweep(folder))
