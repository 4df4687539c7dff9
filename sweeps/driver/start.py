"""What `run` does with a request: start, resume or extend the sweep, or find it finished."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from sweeps.backends.registry import backend_for
from sweeps.driver.budget import is_enough
from sweeps.driver.finished import check_and_restore
from sweeps.driver.project import carried_on
from sweeps.driver.resuming import recorded_header, same_sweep
from sweeps.executors.place import place_of_workers
from sweeps.executors.ray_tune.existing import check_address, requirements_to_install
from sweeps.executors.ray_tune.local import LocalRay
from sweeps.executors.ray_tune.on_slurm import SlurmRay
from sweeps.ledger.backup import Backup
from sweeps.ledger.buckets import with_downloads
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.ledger.tracked import Tracked
from sweeps.records import Status
from sweeps.records.spec import SweepSpec
from sweeps.records.wording import counted, forecast_text
from sweeps.report.progress import Progress
from sweeps.spec.request import Request
from sweeps.system.scratch import remove_abandoned
from sweeps.tracking.mirror_process import MirrorProcess
from sweeps.tracking.store import Store


def run_request(request: Request, folder: SweepFolder, progress: Progress, verbose: bool) -> None:
    """Run what is left of a sweep on Ray Tune, and bring MLflow and its backup up to date."""
    with request.origin.named_in_errors():
        backend_for(request.spec)
        store = Store.chosen(folder.home, request.spec.tracking.uri, request.paths.folder)
        backup = Backup(request.spec.storage, folder, progress.warn)
    try:
        request = with_downloads(request, folder.home)
        with request.origin.named_in_errors():
            backup.restore()
        for parent in (folder.home.path, Path(tempfile.gettempdir())):
            remove_abandoned(parent)
        stored = same_sweep(request, folder)
        if stored:
            request = carried_on(request, stored, progress.say)
        if stored and is_enough(stored, request.spec):
            check_and_restore(request, stored, progress.say)
            status = _note_settings(folder, stored.status, request.spec, store)
            backup.copy()
            if not _is_mirrored(folder, status, store):
                synchronize(folder, store, progress.warn, verbose)
        else:
            _start(request, folder, store, backup, progress, verbose)
    except Exception as error:
        folder.name_full_disk(error)
        raise


def _start(
    request: Request,
    folder: SweepFolder,
    store: Store,
    backup: Backup,
    progress: Progress,
    verbose: bool,
) -> None:
    place = place_of_workers()
    on_cluster = place == "cluster"
    if on_cluster:
        check_address()
    with request.origin.named_in_errors():
        pip = requirements_to_install(request) if on_cluster else None
    # These start first, to do their imports while this process does its own.
    with ExitStack() as helpers:
        mirror = helpers.enter_context(MirrorProcess(folder, store, progress.warn, verbose))
        modules = backend_for(request.spec).worker_modules(request.spec)
        cpus = request.spec.resources.least_cpus
        ray = slurm = None
        if place == "here":
            ray = helpers.enter_context(LocalRay(cpus, modules, verbose))
        elif place == "slurm":
            # Only the user's own code needs files on the nodes.
            has_code = request.spec.functions or request.spec.command
            shared = folder.path if has_code else Path(sys.prefix)
            slurm = helpers.enter_context(SlurmRay(cpus, modules, verbose, shared))
        from sweeps.driver.forecast import forecast
        from sweeps.driver.opening import opened
        from sweeps.driver.plan import make_plan
        from sweeps.driver.sweep import drive
        from sweeps.executors.ray_tune.executor import RayTune

        plan = make_plan(request, folder.home, recorded_header(folder), place)
        mirror.check_store()
        with (
            opened(request, plan, folder, store.public_uri) as (plan, ledger),
            backup.kept_current(),
        ):
            mirror.begin()
            where = "the Ray cluster" if on_cluster else "the allocation's nodes"
            if plan.workers:
                where = counted(plan.workers.count, "worker")
            resumed = ledger.header.id != plan.header.id and ledger.status().packing is not None
            progress.introduce(read_sweep(folder, driving=True), where, resumed)
            seconds = None if ledger.ended("trials") else forecast(plan)
            if seconds:
                progress.forecast(forecast_text(seconds, bool(ledger.header.design.reuse)))
            per_gpu, resources = plan.prepared.workers_per_gpu, plan.spec.resources
            executor = RayTune(
                plan.workers, resources, progress.say, verbose, per_gpu, ray, pip, slurm
            )
            drive(plan, folder, ledger, executor, progress)


def _note_settings(folder: SweepFolder, status: Status, spec: SweepSpec, store: Store) -> Status:
    """Record what a finished sweep may still be given: a store, a name, and `project` keys."""
    given = {
        "spec": status.start.spec.model_copy(update={"project": spec.project}),
        "tracking_uri": store.public_uri,
        "register_as": spec.registered_name,
    }
    start = status.start.model_copy(update=given)
    if start != status.start:
        with folder.driving(), Ledger(folder.ledger) as ledger:
            status = ledger.status().now(start=start)
            ledger.set_status(status)
    return status


def synchronize(
    folder: SweepFolder, store: Store, warn: Callable[[str], None], verbose: bool
) -> bool:
    """Bring MLflow up to date with a sweep that is not running here, and say if that worked."""
    with MirrorProcess(folder, store, warn, verbose) as mirror:
        mirror.begin()
    return mirror.succeeded


def _is_mirrored(folder: SweepFolder, status: Status, store: Store) -> bool:
    tracked = Tracked.read(folder)
    if tracked is None or (store.file and not store.file.exists()):
        return False
    return (tracked.uri, tracked.mirrored) == (store.public_uri, status.changed)
