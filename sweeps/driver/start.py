"""What `run` does with a request: start, resume or extend the sweep, or find it finished."""

import math
from collections.abc import Callable

from sweeps.data.sources import locate
from sweeps.errors import BadInput
from sweeps.records import Header, Status
from sweeps.report.progress import Progress
from sweeps.spec.changes import differences
from sweeps.spec.request import Request
from sweeps.spec.schema import SweepSpec
from sweeps.store.follower import Follower
from sweeps.store.home import SweepFolder
from sweeps.store.ledger import Ledger
from sweeps.store.tracking import Tracked, chosen_uri, without_credentials


def run_request(request: Request, folder: SweepFolder, progress: Progress, verbose: bool) -> None:
    with request.origin.named_in_errors():
        uri = chosen_uri(request.spec.tracking.uri, request.folder)
    header, status = _stored(request, folder)
    if status and _is_enough(status, request.spec):
        status = _with_tracking(folder, status, request.spec, uri)
        if not is_mirrored(folder, status, uri):
            synchronize(folder, uri, progress.warn, verbose)
        return

    # The follower starts first, to import MLflow while this process imports the rest.
    with Follower(folder, progress.warn, verbose) as follower:
        from sweeps.driver.sweep import drive, open_ledger
        from sweeps.plan import make_plan

        plan = make_plan(request, header.axes if header else None)
        with folder.driving():
            if not header:
                # Another driver may have made a sweep of this name in the meantime.
                _stored(request, folder)
            with open_ledger(folder, plan, without_credentials(uri), request.command) as ledger:
                follower.follow(uri)
                progress.introduce(ledger.header, plan.workers.count, resumed=header is not None)
                drive(plan, folder, ledger, progress, verbose)


def _with_tracking(folder: SweepFolder, status: Status, spec: SweepSpec, uri: str | None) -> Status:
    """A finished sweep may still be sent to another store, or to the registry."""
    asked = (without_credentials(uri), spec.registered_name)
    if asked != (status.tracking_uri, status.register_as):
        with folder.driving(), Ledger(folder.ledger) as ledger:
            status = ledger.status().now(tracking_uri=asked[0], register_as=asked[1])
            ledger.set_status(status)
    return status


def synchronize(
    folder: SweepFolder, uri: str | None, warn: Callable[[str], None], verbose: bool
) -> None:
    """Bring MLflow up to date with a sweep that is not running."""
    with Follower(folder, warn, verbose) as follower:
        follower.follow(uri)


def is_mirrored(folder: SweepFolder, status: Status, uri: str | None) -> bool:
    tracked = Tracked.read(folder)
    if tracked is None or (uri is None and not folder.home.mlflow.exists()):
        return False
    return (tracked.uri, tracked.mirrored) == (without_credentials(uri), status.changed)


def _stored(request: Request, folder: SweepFolder) -> tuple[Header, Status] | tuple[None, None]:
    """The sweep of this name, if there is one. Refuses one that is not what is asked for now."""
    if not folder.ledger.exists():
        return None, None
    with Ledger(folder.ledger) as ledger:
        header, status = ledger.header, ledger.status()
    changes = differences(header.spec, request.spec)
    with request.origin.named_in_errors():
        checksum = locate(request.spec.data, request.folder).checksum()
    if checksum != header.data.checksum:
        changes.append(f"data.source: the content differs from that of {header.data.source} then")
    if changes:
        lines = "".join(f"\n  {change}" for change in changes)
        raise BadInput(
            f"{request.origin.label}: the sweep {folder.name!r} exists, and differs:{lines}\n"
            "Undo the change to carry on with it, or start a new sweep with --name."
        )
    return header, status


def _is_enough(status: Status, spec: SweepSpec) -> bool:
    asked, done = spec.search.budget or math.inf, status.budget or math.inf
    more_seeds = spec.compare is not None and 0 < status.seeds < spec.compare.seeds
    return status.state == "finished" and asked <= done and not more_seeds
