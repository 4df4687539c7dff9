"""What `run` does with a request: start, resume or extend the sweep, or find it finished."""

import dataclasses
import shlex
from collections.abc import Callable, Iterator

from sweeps.data.reading.sources import locate
from sweeps.errors import BadInput
from sweeps.executors.ray_tune.existing import check_address, joins_a_ray
from sweeps.ledger.backup import Storage
from sweeps.ledger.buckets import with_downloads
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.snapshot import Snapshot, read_sweep
from sweeps.records import Header, Status
from sweeps.report.progress import Progress
from sweeps.spec.changes import differences
from sweeps.spec.request import Request
from sweeps.spec.schema import SweepSpec
from sweeps.stages import budget
from sweeps.tracking.mirror_process import MirrorProcess
from sweeps.tracking.store import Store, Tracked
from sweeps.usercode.bundle import changed_files, code_of


def run_request(request: Request, folder: SweepFolder, progress: Progress, verbose: bool) -> None:
    with request.origin.named_in_errors():
        store = Store.chosen(folder.home, request.spec.tracking.uri, request.paths.folder)
        storage = Storage(request.spec.storage, folder, progress.warn)
    try:
        request = with_downloads(request, folder.home)
        with request.origin.named_in_errors():
            storage.restore()
        stored = _stored(request, folder)
        if stored and budget.is_enough(stored.status, request.spec):
            status = _with_tracking(folder, stored.status, request.spec, store)
            storage.copy()
            if not _is_mirrored(folder, status, store):
                synchronize(folder, store, progress.warn, verbose)
        else:
            _start(request, folder, store, storage, progress, verbose)
    except Exception as error:
        folder.name_full_disk(error)
        raise


def _start(
    request: Request,
    folder: SweepFolder,
    store: Store,
    storage: Storage,
    progress: Progress,
    verbose: bool,
) -> None:
    if on_cluster := joins_a_ray():
        check_address()
    # The follower starts first, to import MLflow while this process imports the rest.
    with MirrorProcess(folder, store, progress.warn, verbose) as follower:
        from sweeps.driver.opening import open_ledger
        from sweeps.driver.plan import make_plan
        from sweeps.driver.sweep import drive

        plan = make_plan(request, folder.home, _recorded(folder), on_cluster)
        follower.check_store()
        with folder.driving():
            # Read again: another driver may have begun or changed the sweep in the meantime.
            if stored := _stored(request, folder, verify=True):
                plan = dataclasses.replace(plan, spec=budget.settled(plan.spec, stored))
            with (
                open_ledger(folder, plan, store.stored, request.command) as ledger,
                storage.following(),
            ):
                follower.follow()
                workers = plan.workers.count if plan.workers else None
                progress.introduce(ledger.header, workers, resumed=stored is not None)
                del stored
                drive(plan, folder, ledger, progress, verbose)


def _recorded(folder: SweepFolder) -> Header | None:
    if not folder.ledger.exists():
        return None
    with Ledger(folder.ledger) as ledger:
        return ledger.header


def _with_tracking(folder: SweepFolder, status: Status, spec: SweepSpec, store: Store) -> Status:
    """A finished sweep may still be sent to another store, or to the registry."""
    if (store.stored, spec.registered_name) != (status.tracking_uri, status.register_as):
        with folder.driving(), Ledger(folder.ledger) as ledger:
            status = ledger.status().now(
                tracking_uri=store.stored, register_as=spec.registered_name
            )
            ledger.set_status(status)
    return status


def synchronize(
    folder: SweepFolder, store: Store, warn: Callable[[str], None], verbose: bool
) -> bool:
    """Bring MLflow up to date with a sweep that is not running here. False if that failed."""
    with MirrorProcess(folder, store, warn, verbose) as follower:
        follower.follow()
    return follower.succeeded


def _is_mirrored(folder: SweepFolder, status: Status, store: Store) -> bool:
    tracked = Tracked.read(folder)
    if tracked is None or (store.file and not store.file.exists()):
        return False
    return (tracked.uri, tracked.mirrored) == (store.stored, status.changed)


def _stored(request: Request, folder: SweepFolder, verify: bool = False) -> Snapshot | None:
    """The sweep of this name, if there is one. Refuses one that is not what is asked for now."""
    if not folder.ledger.exists():
        return None
    stored = read_sweep(folder, verify)
    with request.origin.named_in_errors():
        changes = [*differences(stored.header.spec, request.spec), *_new_content(request, stored)]
    if changes:
        lines = "".join(f"\n  {change}" for change in changes)
        raise BadInput(
            f"{request.origin.label}: the sweep {folder.name!r} exists, and differs:{lines}\n"
            "Undo the change to carry on with it, start a new sweep with --name, or remove the "
            "old one with `regsweep delete`. A new sweep learns from this one with "
            f"--set search.warm_start={shlex.quote(folder.name)}."
        )
    return stored


def _new_content(request: Request, stored: Snapshot) -> Iterator[str]:
    """Code may be mended for as long as no result rests on it."""
    then, now = stored.header.data, request.spec.data
    if then and now and locate(now, request.paths).checksum() != then.checksum:
        yield f"data.source: the content differs from that of {then.source} then"
    has_results = any(trial.state not in ("pending", "failed") for trial in stored.trials)
    if has_results and stored.header.code and (code := code_of(request)):
        yield from (
            f"{name}: its code has changed" for name in changed_files(stored.header.code, code)
        )
