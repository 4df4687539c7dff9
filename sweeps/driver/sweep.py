"""Drives one start of a sweep: it runs what is left of each stage, and concludes."""

import contextlib
import dataclasses
import functools
import importlib
import shutil
import sqlite3
import threading
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

from sweeps.driver.guards import Guarded
from sweeps.driver.plan import Plan
from sweeps.driver.project import drop_snapshot
from sweeps.errors import SweepFailed
from sweeps.executors.base import Executor, Packs
from sweeps.executors.resources import Workers
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import Packing, Status
from sweeps.report.progress import Progress
from sweeps.search.room import RoomInTrials
from sweeps.stages.base import Context, Stage
from sweeps.stages.checkpoints import Checkpoints
from sweeps.stages.conclude import conclude
from sweeps.stages.meter import Meter
from sweeps.stages.packing import Cut, cut, one_each
from sweeps.stages.registry import STAGES, STAGES_OF_ONE_SEARCH, STAGES_WITHIN_BUDGET, Stages
from sweeps.stages.reusable import Reusable
from sweeps.stages.schedule import Schedule
from sweeps.stages.sharing import Sharing
from sweeps.stages.trainings import Trainings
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
        if plan.prepared.work_ahead:
            plan.prepared.work_ahead()
        if report:
            threading.Thread(target=importlib.import_module, args=["matplotlib.figure"]).start()

    meter = Meter(ledger, progress)
    try:
        with executor.started() as workers, _one_blas_thread():
            context = stage_context(plan, ledger, workers, progress, meter)
            executor.share(plan.hand_over())
            checkpoints = Checkpoints(
                ledger, folder.checkpoints, plan.spec.resources.checkpoint_every
            )
            stages = _stages(plan, context, checkpoints, folder)
            packs: Packs = Schedule(stages, progress, work_ahead, checkpoints, meter)
            if plan.project:
                packs = Guarded(packs, ledger, plan.project)
            executor.run(packs)
        shutil.rmtree(folder.checkpoints, ignore_errors=True)
        with _one_blas_thread():
            conclusion = conclude(ledger, plan.prepared, folder.model)
        status = ledger.status()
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


def _one_blas_thread() -> contextlib.AbstractContextManager[object]:
    """Keep NumPy and SciPy to one thread each, since the driver's matrices are small.

    Their idle threads spin, and take the cores from each other and from the workers. A linear
    model of the digits takes 1 s with two threads, and 0.06 s with one.
    """
    return threadpool_limits(1, user_api="blas")


def _stages(
    plan: Plan, context: Context, checkpoints: Checkpoints, folder: SweepFolder
) -> Iterator[Stage]:
    """Make each stage when its turn comes. Those of a script or a function share its runs."""
    reader = plan.prepared.reader
    if reader is None:
        return (stage(context) for stage in stages_of(plan))
    trainings = Trainings(context.ledger, reader, checkpoints, folder.artifacts, context.reusable)
    context = dataclasses.replace(
        context, files_of=trainings.files_of, reusable_members=trainings.reusable_members
    )
    return (Sharing(stage(context), trainings, context.ledger) for stage in stages_of(plan))


def stages_of(plan: Plan) -> Stages:
    if plan.terms.allotment:
        return STAGES_WITHIN_BUDGET
    return STAGES_OF_ONE_SEARCH if plan.shared_trials else STAGES


def stage_context(
    plan: Plan, ledger: Ledger, workers: Workers, progress: Progress, meter: Meter
) -> Context:
    """Gather what the stages need. The first start also records the size of a pack."""
    spec = plan.spec
    most = 2 * spec.search.wave * len(plan.spaces) * spec.splits
    allotment = plan.terms.allotment
    if allotment and allotment.per_arm is None:
        most = allotment.window
    if plan.shared_trials:
        most = RoomInTrials.window
    if spec.search.waits and workers.count > most:
        progress.say(f"At most {most} trials run at once. A larger search.wave allows more.")
    status, stacking = ledger.status(), plan.prepared.stacking
    packing = status.packing or _packing(plan, workers)
    if status.packing is None:
        ledger.set_status(status.now(packing=packing))
    into_packs: Cut = one_each
    if stacking:
        capacity = functools.partial(
            stacking.capacity, pack_bytes=packing.memory, on_gpu=packing.on_gpu
        )
        into_packs = functools.partial(cut, capacity=capacity, by_seed=stacking.by_seed)
    reusable = Reusable(ledger.header, plan.home)
    return Context(
        ledger,
        plan.prepared,
        spec.search,
        plan.spaces,
        plan.first,
        spec.seed,
        into_packs,
        progress,
        reusable,
        meter,
    )


def _packing(plan: Plan, workers: Workers) -> Packing:
    stacking, on_gpu = plan.prepared.stacking, bool(workers.gpu_bytes)
    recipes = plan.recipes([*plan.spaces][-1], 16)
    # Small waves learn sooner, and cost nothing where a large pack would be no faster.
    small_waves = bool(stacking and not on_gpu and all(map(stacking.is_compiled, recipes)))
    return Packing(memory=workers.pack_bytes(), on_gpu=on_gpu, small_waves=small_waves)


def _write_report(folder: SweepFolder, status: Status) -> None:
    from sweeps.report.page import render_report

    sweep = dataclasses.replace(read_sweep(folder, driving=True), status=status, state="finished")
    write_whole(folder.report, render_report(sweep).encode())
