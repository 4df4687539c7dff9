"""Finds the stored sweep that a request names, and checks that it is the same sweep."""

import shlex
from collections.abc import Iterator

from sweeps.data.reading.sources import locate
from sweeps.driver.project import stored_project
from sweeps.errors import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.snapshot import Snapshot, read_sweep
from sweeps.records import Header
from sweeps.records.spec import SweepSpec
from sweeps.spec.changes import differences
from sweeps.spec.request import Request
from sweeps.usercode.bundle import changed_files, code_of


def recorded_header(folder: SweepFolder) -> Header | None:
    if not folder.ledger.exists():
        return None
    with Ledger(folder.ledger) as ledger:
        return ledger.header


def same_sweep(request: Request, folder: SweepFolder, verify: bool = False) -> Snapshot | None:
    """Read the sweep of this name, if there is one. Raises BadInput if the request differs."""
    if not folder.ledger.exists():
        return None
    stored = read_sweep(folder, verify)
    with request.origin.named_in_errors():
        changes = [
            *differences(_as_settled(stored, request), request.spec, stored.header.subject.data),
            *_new_content(request, stored),
        ]
    if changes:
        lines = "".join(f"\n  {change}" for change in changes)
        raise BadInput(
            f"{request.origin.label}: the sweep {folder.name!r} exists, and differs:{lines}\n"
            "Undo the change to carry on with it, or remove it with `regsweep delete`. To start a "
            "new sweep that reuses what still applies of this one's results, add "
            f"--name NEW --from {shlex.quote(folder.name)}."
        )
    return stored


def _as_settled(stored: Snapshot, request: Request) -> SweepSpec:
    """Let a sweep be given the `search.score` that it has settled on by itself."""
    spec, given = stored.header.spec, request.spec.search.score
    if given and (given == stored.status.search.score or not stored.has_results):
        return spec.model_copy(update={"search": spec.search.model_copy(update={"score": given})})
    return spec


def _new_content(request: Request, stored: Snapshot) -> Iterator[str]:
    """List the files that have changed. Code may change for as long as no result rests on it."""
    then, now = stored.header.subject, request.spec.data
    if (
        then.data
        and now
        and not now.is_function
        and locate(now, request.paths).checksum() != then.data.checksum
    ):
        yield f"data.source: the content differs from that of {then.data.source} then"
    # A sweep with a snapshot goes on from that, whatever has become of its code.
    if stored.has_results and then.code and stored_project(stored.folder) is None:
        code = code_of(request)
        changed = changed_files(then.code, code) if code else []
        yield from (f"{name}: its code has changed" for name in changed)
