"""This module sends a sweep to a cluster, and brings it back."""

import dataclasses
import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sweeps.cluster import parcel
from sweeps.cluster.jobs import Job
from sweeps.cluster.remote import Remote
from sweeps.driver.project import own_of
from sweeps.driver.start import synchronize
from sweeps.errors import BadInput, BadKey, listing
from sweeps.ledger.archive import install, scratch_in
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import readable_sweeps
from sweeps.records.spec import is_uri
from sweeps.records.wording import bytes_text
from sweeps.spec import limits
from sweeps.spec.request import Request
from sweeps.spec.secrets import hidden_names
from sweeps.tracking.store import Store
from sweeps.usercode.bundle import code_of
from sweeps.usercode.own_files import with_private_marked
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.requirements import Requirements, requirements_of
from sweeps.usercode.upload import Upload, upload_of

Say = Callable[[str], None]


def submit(request: Request, remote: Remote, home: Home, say: Say) -> Job:
    name = request.spec.name
    earlier = remote.jobs.latest().get(name)
    if earlier and not earlier.ended:
        raise BadInput(
            f"the sweep {name!r} is running on {remote.label}. Follow it with `regsweep logs`, "
            "or start another with --name."
        )
    with request.origin.named_in_errors():
        # The head gets no .gitignore, so it could not tell which modules are private.
        code = code_of(request)
        privacy = Privacy(request.paths.folder, request.spec.project.ship)
        request = dataclasses.replace(request, code=code and with_private_marked(code, privacy))
        requirements = requirements_of(request)
        upload = None
        if request.code:
            room = limits.PROJECT_BYTES if remote.ssh else parcel.UPLOAD_BYTES - requirements.size
            upload = upload_of(request, request.code, own_of(request, home).places, room)
    over_ssh = None
    try:
        with request.origin.named_in_errors():
            parcel.check_size(request, upload, requirements.size)
    except BadInput:
        if remote.ssh is None:
            raise
        over_ssh = remote.ssh
    on_the_head = remote.check_may_submit(name)
    old = request.spec.search.reuse
    if old and old not in on_the_head:
        say(f"warning: {old!r} is not on {remote.label}, so none of its results are reused.")
        search = request.spec.search.model_copy(update={"reuse": None})
        spec = request.spec.model_copy(update={"search": search})
        request = dataclasses.replace(request, spec=spec)
    was_submitted = name in on_the_head or earlier is not None
    _validate(request, was_submitted, bool(requirements.packages), say)
    for line in _what_leaves(request, upload, requirements):
        say(line)
    again = request.command and request.command.replace("regsweep run", "regsweep submit", 1)
    request = dataclasses.replace(request, command=f"{again} {shlex.join(remote.flags)}")
    with tempfile.TemporaryDirectory() as folder:
        parcel.pack(request, Path(folder), upload, over_ssh)
        requirements.write_files(Path(folder))
        return remote.jobs.get(remote.jobs.start(["run"], name, Path(folder), requirements.lines))


def _what_leaves(
    request: Request, upload: Upload | None, requirements: Requirements
) -> Iterator[str]:
    data = [written for written, (_, path) in parcel.files_of(request).items() if path.exists()]
    if data:
        yield f"Sending the data: {listing(data)}."
    if upload:
        yield from upload.lines("Sending the project's")
    if requirements.files:
        yield f"Sending the local files that `requirements` names: {bytes_text(requirements.size)}."
    for name in hidden_names(str(request.spec.command)):
        yield f"The command's {name} is not sent. The head must have it as a variable."


def _validate(request: Request, was_submitted: bool, has_requirements: bool, say: Say) -> None:
    """Check all that can be checked here. Data elsewhere is checked when the job starts."""
    spec = request.spec
    files = parcel.files_of(request)
    with request.origin.named_in_errors():
        _check_tracking(spec.tracking.uri)
    absent = [written for written, (_, path) in files.items() if not path.exists()]
    on_the_head = [w for w in absent if was_submitted or Path(w).expanduser().is_absolute()]
    from sweeps.driver.plan import check_without_data, make_plan

    # A function's libraries need only be on the cluster, so it is imported there.
    data = spec.data
    is_local = data and not (
        data.is_function or is_uri(data.source) or is_uri(data.test_source or "")
    )
    elsewhere = on_the_head or not is_local or has_requirements
    if elsewhere and absent == on_the_head:
        check_without_data(request)
        for written in absent:
            say(f"{written} is not on this machine, so the job looks for it on the head.")
    else:
        for warning in make_plan(request, place="cluster").header.subject.warnings:
            say(f"warning: {warning}")


def _check_tracking(uri: str | None) -> None:
    if uri and uri.startswith("sqlite:///") and not uri.startswith("sqlite:////"):
        raise BadKey("tracking.uri", "a relative database is on this machine. Remove the key.")
    if uri and not uri.startswith("sqlite:") and Store(Home(Path()), uri).public_uri != uri:
        raise BadKey(
            "tracking.uri",
            "it holds credentials, which Ray would store with the job. Remove them, and set "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD on the head.",
        )


def pull(name: str, remote: Remote, home: Home, say: Say) -> SweepFolder:
    store = Store.chosen(home, None, Path.cwd())
    folder = home.sweep(name)
    with scratch_in(folder) as scratch:
        packed = scratch / "sweep.zip"
        tracked = remote.download(name, packed)
        with folder.driving():
            if not install(packed, folder, remote.label, is_whole=True):
                raise BadInput(
                    f"{folder.path} has results that {remote.label} lacks, and is left as it is. "
                    "Pull into another --home."
                )
            with Ledger(folder.ledger) as ledger:
                status = ledger.status()
                start = status.start.model_copy(update={"tracking_uri": store.public_uri})
                ledger.set_status(status.model_copy(update={"start": start}))
    if tracked and store.is_server and tracked.uri == store.public_uri:
        # The cluster keeps this server up to date itself.
        tracked.write(folder)
    else:
        synchronize(folder, store, say, verbose=False)
    return folder


def not_pulled(remote: Remote, home: Home) -> list[str]:
    """List the cluster's sweeps that this home lacks, or has in an earlier state."""
    here = {(s.listed.id, s.listed.trials, s.listed.looks) for s in readable_sweeps(home, print)}
    return [
        s.name
        for s in remote.listed()
        if s.state == "running" or (s.id and (s.id, s.trials, s.looks) not in here)
    ]
