"""Computes the checksums that tell whether a file or a folder has changed."""

import ast
import contextlib
import hashlib
import os
import stat
import warnings
from collections.abc import Iterator
from pathlib import Path

from sweeps.records import Content

# Reading more would hold up a start for minutes, so sizes and times stand for the content.
_MOST_BYTES_READ = 10 << 30
_MOST_CODE_BYTES = 1 << 20
SHORT_DIGITS = 16
_COMMENT_MARKS = {
    **dict.fromkeys((".sh", ".r", ".jl", ".rb", ".pl"), b"#"),
    **dict.fromkeys((".js", ".ts"), b"//"),
    ".lua": b"--",
}


def file_checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def secret_checksum(file: Path, salt: str) -> str:
    return slow_checksum(file_checksum(file), salt)


def slow_checksum(text: str, salt: str) -> str:
    """Use a slow hash, since a quick one would let a short password be found by trying."""
    given = os.fsencode(text)
    return hashlib.scrypt(given, salt=os.fsencode(salt), n=2**14, r=8, p=1, dklen=32).hex()


def code_checksum(file: Path, suffix: str) -> str | None:
    """Digest code without its comments and layout. Return None for a file that is not code."""
    suffix = suffix.lower()
    if suffix not in (".py", *_COMMENT_MARKS) or file.stat().st_size > _MOST_CODE_BYTES:
        return None
    if suffix != ".py":
        lines = (line.rstrip() for line in file.read_bytes().splitlines())
        mark = _COMMENT_MARKS[suffix]
        kept = [x for x in lines if x.startswith(b"#!") or not x.lstrip().startswith(mark)]
        return digest([line for line in kept if line])
    try:
        with warnings.catch_warnings(action="ignore"):
            return digest(ast.dump(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError, RecursionError):
        return None


def plain_checksum(file: Path) -> str:
    """Digest a model's file that is no secret. Comments and layout in code do not count."""
    return (code_checksum(file, file.suffix) or content_of(file).checksum)[:SHORT_DIGITS]


def stamps(path: Path) -> dict[str, str]:
    """Stamp a file, or each file in a folder. Writing to a file changes its stamp."""
    return {name: _stamp(status) for name, status in _files_under(path)}


def stamp_of(path: Path) -> str:
    return digest(stamps(path))[:16]


def content_of(path: Path) -> Content:
    """Identify what a file or a folder holds. A path that does not exist holds nothing."""
    files = [*_files_under(path)]
    stamp = digest({name: _stamp(status) for name, status in files})[:16]
    if sum(status.st_size for _, status in files) > _MOST_BYTES_READ:
        times = [(name, status.st_size, status.st_mtime_ns) for name, status in files]
        return Content(checksum=digest(times), stamp=stamp)
    checksums = []
    for name, _ in files:
        with contextlib.suppress(OSError):
            checksums.append((name, file_checksum(path / name)))
    return Content(checksum=digest(checksums), stamp=stamp)


def still_holds(path: Path, content: Content) -> bool:
    return stamp_of(path) == content.stamp or content_of(path).checksum == content.checksum


def _files_under(path: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each file with its name within `path`, in a fixed order. Links are followed."""
    waiting = [""]
    seen = set()
    while waiting:
        name = waiting.pop()
        with contextlib.suppress(OSError):
            place = f"{path}/{name}" if name else str(path)
            status = os.stat(place)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode):
                yield name, status
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                inner = sorted(set(os.listdir(place)) - {"__pycache__"})  # noqa: PTH208
                waiting += [f"{name}/{each}" if name else each for each in inner]


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
