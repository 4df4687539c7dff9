"""This module reaches files at s3:// and other URIs, through Arrow's file systems."""

import contextlib
import dataclasses
import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sweeps.errors import BadKey
from sweeps.ledger.home import Home
from sweeps.spec import limits
from sweeps.spec.paths import is_in_bucket
from sweeps.spec.request import Request

# The key is cut out by hand, since it may hold any character. Arrow's options may follow it.
_URI = re.compile(
    r"(?P<bucket>[^:]+://[^/?]*)/?(?P<key>.*?)"
    r"(?P<options>\?(?:endpoint_override|region|scheme|allow_\w+|anonymous)=.*)?",
    re.DOTALL,
)
_CHUNK_BYTES = 8 << 20


def file_system(uri: str) -> tuple[Any, str]:
    """Return the URI's file system and the path inside it, or raise OSError.

    A key is taken as it is written if it exists, and otherwise with escapes such as %20 decoded.
    Credentials come from the environment.
    """
    from pyarrow import fs

    parts = _URI.fullmatch(uri)
    try:
        top = f"{parts['bucket']}/{parts['options'] or ''}" if parts else uri
        system, bucket = fs.FileSystem.from_uri(top)
    except ValueError as error:
        raise OSError(f"{error}; the schemes are s3, gs and file") from None
    path = f"{bucket.rstrip('/')}/{parts['key']}" if parts else bucket
    if unquote(path) != path and system.get_file_info(path).type == fs.FileType.NotFound:
        return system, unquote(path)
    return system, path


def download(system: Any, path: str, file: Path) -> None:
    with system.open_input_stream(path, compression=None) as source, file.open("wb") as sink:
        shutil.copyfileobj(source, sink, _CHUNK_BYTES)


def upload(file: Path, system: Any, path: str) -> None:
    with file.open("rb") as source, system.open_output_stream(path, compression=None) as sink:
        while chunk := source.read(_CHUNK_BYTES):
            sink.write(chunk)
            sink.flush()  # Arrow would otherwise queue the whole file in memory.


@contextlib.contextmanager
def explaining_errors(key: str, uri: str) -> Iterator[None]:
    """Turn an OSError in the block into a BadKey that names the key and the URI."""
    try:
        yield
    except OSError as error:
        raise BadKey(
            key, f"{uri!r} cannot be reached: {error!s:.300}. Check the URI and the credentials."
        ) from None


def with_downloads(request: Request, home: Home) -> Request:
    """Download the request's data from buckets, and return a request that reads the copies.

    Each version of the data is downloaded into the home folder once.
    """
    data = request.spec.data
    if data is None:
        return request
    copies = dict(request.paths.copies)
    for key, uri in (("data.source", data.source), ("data.test_source", data.test_source)):
        if uri and is_in_bucket(uri):
            with request.origin.named_in_errors(), explaining_errors(key, uri):
                copies[uri] = _download(uri, home.path / "data")
    return dataclasses.replace(request, paths=dataclasses.replace(request.paths, copies=copies))


def _download(uri: str, cache: Path) -> Path:
    from pyarrow import fs

    system, path = file_system(uri)
    path = path.rstrip("/")
    top = system.get_file_info(path)
    if top.type == fs.FileType.NotFound:
        raise FileNotFoundError("there is no such file or folder")
    below = [top] if top.is_file else system.get_file_info(fs.FileSelector(path, recursive=True))
    files = sorted((f.path, f.size, f.mtime_ns) for f in below if f.is_file)
    size = sum(size for _, size, _ in files)
    limits.check(uri, size, limits.FILE_BYTES, "bytes", "Bring a sample of it")
    copy = cache / hashlib.sha256(repr(files).encode()).hexdigest()[:16] / top.base_name
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as partial:
            for name, _, _ in files:
                local = Path(partial, copy.name + name.removeprefix(path))
                local.parent.mkdir(parents=True, exist_ok=True)
                download(system, name, local)
            Path(partial, copy.name).replace(copy)
    return copy
