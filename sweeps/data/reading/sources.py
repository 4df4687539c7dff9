"""Locates a sweep's data files and takes their checksums, without importing heavy libraries."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from sweeps.errors import BadKey, listing
from sweeps.records.spec import DataSpec
from sweeps.spec import limits
from sweeps.spec.paths import Paths
from sweeps.usercode.checksums import file_checksum

BUNDLED = ("breast_cancer", "diabetes", "digits", "wine")


@dataclass(frozen=True)
class Sources:
    main: Path | str  # a file or folder, or the name of one of scikit-learn's sets
    test: Path | None

    def checksum(self) -> str:
        """Join the SHA-256 of each file, or of a folder's list of names and checksums."""
        main = f"scikit-learn:{self.main}" if isinstance(self.main, str) else _sha256(self.main)
        return f"{main}+{_sha256(self.test)}" if self.test else main


def locate(spec: DataSpec, paths: Paths) -> Sources:
    test = _file("data.test_source", spec.test_source, paths) if spec.test_source else None
    if spec.source in BUNDLED and not paths.find(spec.source).is_file():
        return Sources(spec.source, test)
    return Sources(_file("data.source", spec.source, paths), test)


def _file(key: str, written: str, paths: Paths) -> Path:
    path = paths.find(written)
    if path.is_file():
        size = path.stat().st_size
        limits.check(written, size, limits.FILE_BYTES, "bytes", "Bring a sample of it")
    if not path.exists():
        bundled = f", or name a bundled set: {listing(BUNDLED)}" if key == "data.source" else ""
        raise BadKey(key, f"{written!r}: there is no file at {path}. Correct the path{bundled}.")
    return path


def _sha256(path: Path) -> str:
    if path.is_dir():
        files = sorted(p.relative_to(path) for p in path.rglob("*") if p.is_file())
        visible = (p for p in files if not any(part.startswith(".") for part in p.parts))
        listed = "".join(f"{p.as_posix()} {_sha256(path / p)}\n" for p in visible)
        return hashlib.sha256(os.fsencode(listed)).hexdigest()
    return file_checksum(path)
