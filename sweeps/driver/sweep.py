"""Drives one start of a sweep: it runs what is left of each stage, and concludes."""

import contextlib
import dataclasses
import functools
import importlib
import shutil
import sqlite3
import threading

from sweeps.driver.guards import Guarded
from sweeps.driver.plan import Plan
from sweeps.driver.project import drop_snapshot
from sweeps.errors import SweepFailed
from sweeps.executors.base import Executor, Packs
from sweeps.executors.resources import Workers
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import Status
from sweeps.report.progress import Progress
from sweeps.stages.base import Context
from sweeps.stages.checkpoints import Checkpoints
from sweeps.stages.conclude import conclude
from sweeps.stages.packing import cut
from sweeps.stages.registry import STAGES
from sweeps.stages.reusable import Reusable
from sweeps.stages.schedule import Schedule
from sweeps.system.files import write_whole


def drive(
    plan: Plan,
    folder: SweepFolder,
    ledger: Ledger,
    executor: Executor,
    progress: Progress,
    report: bool = True,
) -> None:
    """Run to the end, and leave in the ledger how it ended."""

    def work_ahead() -> None:
        plan.trainer.work_ahead()
        if report:
            threading.Thread(target=importlib.import_module, args=["matplotlib.figure"]).start()

    try:
        with executor.started() as workers:
            context = stage_context(plan, ledger, workers, progress)
            executor.share(plan.trainer.hand_over())
            stages = (stage(context) for stage in STAGES)
            checkpoints = Checkpoints(
                ledger, folder.checkpoints, plan.spec.resources.checkpoint_every
            )
            packs: Packs = Schedule(stages, progress, work_ahead, checkpoints)
            if plan.trainer.project:
                packs = Guarded(packs, ledger, plan.trainer.project)
            executor.run(packs)
        shutil.rmtree(folder.checkpoints, ignore_errors=True)
        conclusion, status = conclude(ledger, plan.trainer, folder.model), ledger.status()
        status = status.now(state="finished", conclusion=conclusion, looks=status.looks + 1)
        if report:
            _write_report(folder, status)
    except BaseException as error:
        # Anything else, such as a signal or a full disk, is no fault of the trials.
        state = "failed" if isinstance(error, SweepFailed) else "interrupted"
        with contextlib.suppress(sqlite3.OperationalError):
            ledger.set_status(ledger.status().now(state=state, error=str(error) or None))
        raise
    # The ledger calls the sweep finished only now that the model and the report are written.
    ledger.set_status(status)
    drop_snapshot(folder)


def stage_context(plan: Plan, ledger: Ledger, workers: Workers, progress: Progress) -> Context:
    """Gather what the stages need. The first start also records the size of a pack."""
    spec = plan.spec
    most = 2 * spec.search.wave * len(plan.spaces) * spec.splits
    if spec.search.waits and workers.count > most:
        progress.say(f"At most {most} trials run at once. A larger search.wave allows more.")
    if (status := ledger.status()).pack_bytes is None:
        on_gpu, recipes = bool(workers.gpu_bytes), plan.recipes([*plan.spaces][-1], 16)
        # Small waves learn sooner, and cost nothing where a large pack would be no faster.
        small = not on_gpu and all(map(plan.trainer.is_compiled, recipes))
        status = status.now(pack_bytes=workers.pack_bytes(), on_gpu=on_gpu, small_waves=small)
        ledger.set_status(status)
    assert status.pack_bytes
    capacity = functools.partial(
        plan.trainer.pack_capacity, pack_bytes=status.pack_bytes, on_gpu=status.on_gpu
    )
    reusable = Reusable(ledger.header, plan.home)
    return Context(
        ledger,
        plan.trainer,
        spec.search,
        plan.spaces,
        plan.first,
        spec.seed,
        functools.partial(cut, capacity=capacity, by_seed=plan.trainer.packs_by_seed),
        progress,
        reusable,
    )


def _write_report(folder: SweepFolder, status: Status) -> None:
    from sweeps.report.page import render_report

    sweep = dataclasses.replace(read_sweep(folder, driving=True), status=status, state="finished")
    write_whole(folder.report, render_report(sweep).encode())
