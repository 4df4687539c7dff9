"""One start of a sweep: run what is left, and score the result."""

import contextlib
import dataclasses
import functools
import importlib
import sqlite3
import threading
from collections.abc import Callable

from sweeps.driver.plan import Plan
from sweeps.driver.workload import capacity, workload
from sweeps.errors import SweepFailed
from sweeps.executors.ray_tune.existing import joined_ray
from sweeps.executors.ray_tune.local import local_ray
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import Status
from sweeps.records.wording import counted
from sweeps.report.progress import Progress
from sweeps.search.waves import Waves
from sweeps.stages.conclude import conclude, test_truths
from sweeps.stages.confirm import Confirm
from sweeps.stages.schedule import Stages
from sweeps.stages.search import Search
from sweeps.system.files import write_whole


def drive(
    plan: Plan, folder: SweepFolder, ledger: Ledger, progress: Progress, verbose: bool
) -> None:
    """Run to the end, and leave in the ledger how it ended."""
    try:
        finished = _finish(plan, folder, ledger, _train(plan, ledger, progress, verbose))
    except BaseException as error:
        # Anything else, such as a signal or a full disk, is no fault of the trials.
        state = "failed" if isinstance(error, SweepFailed) else "interrupted"
        with contextlib.suppress(sqlite3.OperationalError):
            ledger.set_status(ledger.status().now(state=state, error=str(error) or None))
        raise
    ledger.set_status(finished)


def _train(plan: Plan, ledger: Ledger, progress: Progress, verbose: bool) -> Search:
    spec, test = plan.spec, test_truths(plan)
    # Ray's start is mostly waiting, so the report's libraries are imported meanwhile.
    threading.Thread(target=importlib.import_module, args=["sweeps.report.charts.canvas"]).start()
    with (local_ray if plan.workers else joined_ray)(verbose) as scratch:
        # Ray reads its settings when it is imported, and they have only just been made.
        from sweeps.executors.ray_tune.fleet import Fleet
        from sweeps.executors.ray_tune.tuner import run_packs, share

        if workers := plan.workers:
            count: Callable[[], int] = functools.partial(int, workers.count)
        else:
            fleet = Fleet(spec.resources, progress.say)
            workers, count = fleet.workers(), fleet.count
            progress.say(f"Up to {counted(workers.count, 'worker')}, each with {workers.each}.")
        if spec.search.waits and workers.count > (
            most := 2 * spec.search.wave * len(plan.arms) * spec.splits
        ):
            progress.say(f"At most {most} trials run at once. A larger search.wave allows more.")
        if (pack_bytes := ledger.status().pack_bytes) is None:
            ledger.set_status(ledger.status().now(pack_bytes=(pack_bytes := workers.pack_bytes())))
        fitting = functools.partial(capacity, plan, pack_bytes)
        waves = Waves(
            plan.arms, spec.search, plan.goals, spec.seed, spec.splits, plan.first, plan.earlier
        )
        search = Search(ledger, waves, fitting, spec, progress)
        stages = Stages(
            search, lambda: Confirm(ledger, search.trials, fitting, spec.seed, test, progress)
        )
        shared = share(workload(plan, workers.each))
        if plan.training:
            plan.training.dataset.forget_training_inputs()
        run_packs(stages, shared, workers.each, count, scratch)
    return search


def _finish(plan: Plan, folder: SweepFolder, ledger: Ledger, search: Search) -> Status:
    """Write the model and the report. Only then may the ledger call the sweep finished."""
    from sweeps.report.page import render_report

    if search.best is None:
        raise search.failure()
    conclusion, status = conclude(plan, folder, ledger, search.trials, search.best), ledger.status()
    status = status.now(state="finished", conclusion=conclusion, looks=status.looks + 1)
    sweep = dataclasses.replace(read_sweep(folder, driving=True), status=status, state="finished")
    write_whole(folder.report, render_report(sweep).encode())
    return status
