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
from sweeps.spec.paths import Paths, is_uri
from sweeps.spec.request import Origin, Request
from sweeps.spec.schema import SweepSpec
from sweeps.usercode import archive

# Ray's limit is 100 MiB, with the request and the zip file's own entries.
UPLOAD_BYTES = 99 << 20
_REQUEST, _FILES, _PROJECT = "request.json", "files.zip", "project.zip"
_UPLOADS = ".regsweep-uploads"


class _Manifest(Record):
    spec: dict[str, JsonValue]
    label: str
    command: str | None
    names: dict[str, str]  # each path as written, with its place among the files
    uploaded: str | None  # the folder of the head's home that has the files, if they came by SSH
    code: Code | None


def files_of(request: Request) -> dict[str, tuple[str, Path]]:
    """Map each local path, as the sweep file writes it, to its key and its resolved path."""
    if (spec := request.spec).data is None or spec.data.is_function:
        return {}
    tied = {**(spec.params or {}), **spec.overrides}.get("tie_to")
    written: list[tuple[str, object]] = [("data.source", spec.data.source)]
    written += [("data.test_source", spec.data.test_source)]
    written += [("params.tie_to", x) for x in (tied if isinstance(tied, list) else [tied])]
    return {
        text: (key, path)
        for key, text in written
        if isinstance(text, str) and not is_uri(text)
        if (path := request.paths.find(text)).exists()
        or (key != "params.tie_to" and text not in BUNDLED)
    }


def _size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in _files_under(path))


def check_size(request: Request) -> None:
    """Refuse a request whose files are too large for the Jobs API."""
    total = len((request.code and request.code.project) or b"")
    for written, (key, path) in files_of(request).items():
        if (total := total + _size_of(path)) > UPLOAD_BYTES:
            raise BadKey(
                key,
                f"{written!r} takes the upload to {total >> 20:,} MiB, and Ray's limit is 100. "
                "Submit with --cluster, which sends it over SSH. Or put it on the cluster's head "
                "and write file:///PATH, or in a bucket and write s3://BUCKET/KEY.",
            )


def pack(request: Request, folder: Path, ssh: Ssh | None = None) -> None:
    """Write the job's folder. With `ssh`, the data is uploaded beside it instead."""
    names, uploaded = {}, f"{_UPLOADS}/{uuid.uuid4().hex}" if ssh else None
    # In a zip file of our own, since Ray would leave out whatever a .gitignore among them names.
    with zipfile.ZipFile(folder / _FILES, "w", strict_timestamps=False) as files:
        for written, (_, path) in files_of(request).items():
            place = hashlib.sha256(written.encode()).hexdigest()[:12]
            names[written] = f"{place}/{path.name}"
            if ssh and path.exists():
                ssh.upload(path, f"{uploaded}/{place}")
            for file in () if ssh else _files_under(path):
                files.write(file, Path(names[written], file.relative_to(path)))
    if request.code and request.code.project:
        (folder / _PROJECT).write_bytes(request.code.project)
    spec = request.spec.model_dump(mode="json", by_alias=True)
    manifest = _Manifest(
        spec=spec,
        label=request.origin.label,
        command=request.command,
        names=names,
        uploaded=uploaded,
        code=request.code,
    )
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
    """The sweep keeps the files that it began with, for later submissions that lack them."""
    spec, copies = SweepSpec.model_validate(manifest.spec), {}
    claim(sweep := home.sweep(spec.name))
    for written, name in manifest.names.items():
        sent, kept = scratch / name, sweep.path / "inputs" / name
        if sent.exists() and not (sweep.ledger.exists() and kept.exists()):
            shutil.copytree(sent.parent, kept.parent, dirs_exist_ok=True)
        if found := next(filter(Path.exists, (sent, kept)), None):
            copies[written] = found
        elif not Path(written).expanduser().exists():
            raise BadInput(
                f"{manifest.label}: {written!r} is neither on your machine nor on the head."
            )
    if (code := manifest.code) and (folder / _PROJECT).exists():
        project = sweep.path / "inputs" / "project"
        # A sweep that is running reads this copy, and will refuse the second driver.
        if not (project.exists() and sweep.is_driven()):
            shutil.rmtree(project, ignore_errors=True)
            project.mkdir(parents=True)
            archive.unpack((folder / _PROJECT).read_bytes(), project)
        code = code.model_copy(update={"folder": str(project)})
    return Request(
        spec,
        Paths(Path.home(), copies),
        Origin(manifest.label, ()),
        manifest.command,
        code,
    )


def _files_under(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, [path, *path.rglob("*")]))
