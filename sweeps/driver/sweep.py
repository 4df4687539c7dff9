"""One start of a sweep: open its ledger, run what is left, and score the result."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import math
import platform
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable

from sweeps import __version__
from sweeps.driver.budget import stays_cut
from sweeps.driver.conclude import conclude, test_truths
from sweeps.driver.confirm import Confirm
from sweeps.driver.search import Search
from sweeps.driver.stages import Stages
from sweeps.driver.workload import capacity, workload
from sweeps.errors import SweepFailed
from sweeps.execution.joined_ray import joined_ray
from sweeps.execution.local_ray import local_ray
from sweeps.plan import Plan
from sweeps.records import Header, Status
from sweeps.report.progress import Progress
from sweeps.search.arms import fixed_methods, swept_methods
from sweeps.search.waves import Waves
from sweeps.spec.changes import storable
from sweeps.store.home import SweepFolder, write_whole
from sweeps.store.ledger import Ledger
from sweeps.store.stored import read_sweep
from sweeps.usercode.sources import changed_files
from sweeps.wording import counted

_LIBRARIES = ("torch", "numpy", "ray", "optuna", "mlflow", "scikit-learn", "pandas")


def open_ledger(
    folder: SweepFolder, plan: Plan, tracking_uri: str | None, command: str | None
) -> Ledger:
    """The sweep's ledger, new or old, marked as running."""
    spec, planned = plan.spec, sum(plan.trials.values()) * plan.spec.splits
    status = Status(
        state="running",
        changed=time.time(),
        budget=spec.search.budget,
        time_limit=spec.search.time_limit,
        seeds=plan.seeds,
        planned=int(planned) if math.isfinite(planned) else None,
        command=command or "regsweep run sweep.yaml",
        tracking_uri=tracking_uri,
        register_as=spec.registered_name,
    )
    if not folder.ledger.exists():
        Ledger.create(folder.ledger, _header(plan), status)
    ledger = Ledger(folder.ledger)
    before = ledger.status()
    if mended := bool(
        plan.code and ledger.header.code and changed_files(ledger.header.code, plan.code)
    ):
        ledger.replace_code(plan.code)
    if mended or before.state == "failed":
        # The cause may have been outside the sweep, and mended since.
        ledger.reopen_failed()
    lasting = {key: getattr(before, key) for key in ("looks", "searched", "pack_bytes")}
    ledger.set_status(status.now(cut=stays_cut(before, spec), **lasting))
    return ledger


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
        from sweeps.execution.fleet import Fleet
        from sweeps.execution.tuner import run_packs, share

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


def _header(plan: Plan) -> Header:
    versions = {library: importlib.metadata.version(library) for library in _LIBRARIES}
    return Header(
        id=uuid.uuid4().hex,
        name=plan.spec.name,
        created=time.time(),
        spec=storable(plan.spec),
        axes=plan.axes,
        arms=list(plan.arms),
        splits=plan.spec.splits,
        folds=(plan.spec.data and plan.spec.data.folds) or 0,
        fixed_methods=fixed_methods(plan.axes),
        methods=swept_methods(plan.axes),
        metric=plan.goals[0].metric,
        direction=plan.goals[0].direction,
        further=plan.goals[1:],
        attack=plan.training.attack if plan.training else None,
        data=plan.training.dataset.summary if plan.training else None,
        code=plan.code,
        notes=plan.notes,
        earlier=plan.earlier,
        pack_size=plan.spec.resources.pack_size,
        versions={"regsweep": __version__, **versions, "python": platform.python_version()},
    )
