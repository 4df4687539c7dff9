"""This module packs a request and its files into a job's folder, and unpacks them on the head."""

import contextlib
import hashlib
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue

from sweeps.cluster.owners import claim
from sweeps.cluster.ssh import Ssh
from sweeps.data.reading.sources import BUNDLED
from sweeps.errors import BadInput, BadKey
from sweeps.ledger.home import Home
from sweeps.records import Code, Record
from sweeps.records.spec import SweepSpec, is_uri
from sweeps.spec.paths import Paths
from sweeps.spec.request import Origin, Request, inherited_secrets
from sweeps.usercode import archive
from sweeps.usercode.patterns import PathPatterns
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.upload import Upload

# Ray's limit is 100 MiB, with the request and the zip file's own entries.
UPLOAD_BYTES = 99 << 20
_REQUEST = "request.json"
_FILES = "files.zip"
_PROJECT = "project.zip"
_UPLOADS = ".regsweep-uploads"


class _Manifest(Record):
    spec: dict[str, JsonValue]
    label: str
    command: str | None
    names: dict[str, str]  # each path as written, with its place among the files
    uploaded: str | None  # the folder of the head's home that has the files, if they came by SSH
    code: Code | None
    # These are for a project, whose files are named from the folder that holds them all.
    top: str | None = None
    folder: str | None = None  # that of the sweep file
    too_large: list[str] = []  # the inputs that did not travel


def files_of(request: Request) -> dict[str, tuple[str, Path]]:
    """Map each local path, as the sweep file writes it, to its key and its resolved path."""
    spec = request.spec
    if spec.data is None or spec.data.is_function:
        return {}
    tied = {**(spec.params or {}), **spec.overrides}.get("tie_to")
    written: list[tuple[str, object]] = [("data.source", spec.data.source)]
    written += [("data.test_source", spec.data.test_source)]
    written += [("params.tie_to", x) for x in (tied if isinstance(tied, list) else [tied])]
    files = {}
    for key, text in written:
        if isinstance(text, str) and not is_uri(text):
            path = request.paths.find(text)
            if path.exists() or (key != "params.tie_to" and text not in BUNDLED):
                files[text] = (key, path)
    return files


def check_size(request: Request, upload: Upload | None = None, taken: int = 0) -> None:
    """Refuse files that are too large for the Jobs API, of whose room some bytes are `taken`."""
    total = taken + (sum(upload.files.values()) if upload else 0)
    if total > UPLOAD_BYTES:
        raise BadKey("project", "its files are too many for Ray's limit of 100 MiB.")
    for written, (key, path) in files_of(request).items():
        total += sum(file.stat().st_size for file in _files_under(path, request))
        if total > UPLOAD_BYTES:
            raise BadKey(
                key,
                f"{written!r} takes the upload to {total >> 20:,} MiB, and Ray's limit is 100. "
                "Submit with --cluster, which sends it over SSH. Or put it on the cluster's head "
                "and write file:///PATH, or in a bucket and write s3://BUCKET/KEY.",
            )


def pack(
    request: Request, folder: Path, upload: Upload | None = None, ssh: Ssh | None = None
) -> None:
    """Write the job's folder. With `ssh`, the data and the project are uploaded beside it."""
    names = {}
    uploaded = f"{_UPLOADS}/{uuid.uuid4().hex}" if ssh else None
    # In a zip file of our own, since Ray would leave out whatever a .gitignore among them names.
    with zipfile.ZipFile(folder / _FILES, "w", strict_timestamps=False) as files:
        for written, (_, path) in files_of(request).items():
            place = hashlib.sha256(written.encode()).hexdigest()[:12]
            names[written] = f"{place}/{path.name}"
            public = _files_under(path, request)
            if ssh and public:
                ssh.upload(path.parent, public, f"{uploaded}/{place}")
            else:
                for file in public:
                    files.write(file, Path(names[written], file.relative_to(path)))
    if upload:
        (folder / _PROJECT).write_bytes(upload.zipped(upload.top))
    if upload and ssh:
        ssh.upload(folder, [folder / _PROJECT], str(uploaded))
        (folder / _PROJECT).unlink()
    spec = request.spec.model_dump(mode="json", by_alias=True)
    manifest = _Manifest(
        spec=spec,
        label=request.origin.label,
        command=request.command,
        names=names,
        uploaded=uploaded,
        code=request.code,
    )
    if upload:
        inputs = PathPatterns(upload.folder, request.spec.project.inputs)
        too_large = [str(path) for path in upload.too_large if inputs.covers(path)]
        places = {"top": str(upload.top), "folder": str(upload.folder), "too_large": too_large}
        manifest = manifest.model_copy(update=places)
    (folder / _REQUEST).write_text(manifest.model_dump_json(), encoding="utf-8")


@contextlib.contextmanager
def unpacked(folder: Path, home: Home) -> Iterator[Request]:
    """Rebuild the request on the head, and remove the files that were sent when the block ends."""
    manifest = _Manifest.model_validate_json((folder / _REQUEST).read_bytes())
    sent = Path.home() / manifest.uploaded if manifest.uploaded else Path(tempfile.mkdtemp())
    try:
        shutil.unpack_archive(folder / _FILES, sent)
        yield _request(manifest, folder, sent, home)
    finally:
        shutil.rmtree(sent, ignore_errors=True)


def _request(manifest: _Manifest, folder: Path, scratch: Path, home: Home) -> Request:
    """Rebuild the request. The sweep keeps its first files, for submissions that lack them."""
    spec = SweepSpec.model_validate(manifest.spec)
    sweep = home.sweep(spec.name)
    claim(sweep)
    copies = {}
    for written, name in manifest.names.items():
        sent = scratch / name
        kept = sweep.path / "inputs" / name
        if sent.exists() and not (sweep.ledger.exists() and kept.exists()):
            shutil.copytree(sent.parent, kept.parent, dirs_exist_ok=True)
        if found := next(filter(Path.exists, (sent, kept)), None):
            copies[written] = found
        elif Path(written).expanduser().exists():
            copies[written] = Path.home() / Path(written).expanduser()
        else:
            raise BadInput(
                f"{manifest.label}: {written!r} is neither on your machine nor on the head."
            )
    code = manifest.code
    start = Path.home()
    if code and manifest.top and manifest.folder:
        project = sweep.path / "inputs" / "project"
        top = Path(manifest.top)
        # A sweep that is running reads this copy, and will refuse the second driver.
        if not (project.exists() and sweep.is_driven()):
            packed = scratch / _PROJECT if manifest.uploaded else folder / _PROJECT
            _unpack_project(packed, project, manifest)
        code = code.model_copy(update={"folder": str(project / Path(code.folder).relative_to(top))})
        start = project / Path(manifest.folder).relative_to(top)
    paths = Paths(start, copies)
    origin = Origin(manifest.label, ())
    secrets = inherited_secrets(spec)
    return Request(spec, paths, origin, manifest.command, code, is_submitted=True, secrets=secrets)


def _unpack_project(packed: Path, project: Path, manifest: _Manifest) -> None:
    assert manifest.top and manifest.folder
    shutil.rmtree(project, ignore_errors=True)
    (project / Path(manifest.folder).relative_to(manifest.top)).mkdir(parents=True)
    archive.unpack(packed.read_bytes(), project)
    for path in map(Path, manifest.too_large):
        if not path.exists():
            raise BadInput(
                f"{manifest.label}: project.inputs: {path} is too large to travel, and is not on "
                "the head. Put it at that path on each node."
            )
        link = project / path.relative_to(manifest.top)
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(path)


def _files_under(path: Path, request: Request) -> list[Path]:
    """List a table, or the files of a folder of data apart from any hidden ones and keys."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    privacy = Privacy(request.paths.folder, request.spec.project.ship)
    files = sorted(filter(Path.is_file, path.rglob("*")))
    return [file for file in files if not privacy.why_private_within(path, file)]
