"""Packs the files that a trial has written, which are kept if it is the recommended one."""

import os
import shutil
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from sweeps.errors import listing
from sweeps.records import Private
from sweeps.spec.secrets import holds_secret
from sweeps.usercode.extent import common_folder
from sweeps.usercode.privacy import Privacy

# A shorter value could occur by chance in a file of weights.
_SHORTEST_MASKED = 8
_CHUNK_BYTES = 8 << 20
# This comment marks the entries that may not leave this machine.
_PRIVATE = b"private"


@dataclass(frozen=True)
class Products:
    count: int = 0
    packed: Path | None = None  # The zip file.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Packer:
    """Zips files of any size, without keys and credentials."""

    privacy: Privacy
    secrets: Mapping[str, str]

    def pack(
        self,
        written: Iterable[Path],
        base: Path,
        why_private: Callable[[Path], Private | None],
        packed: Path,
    ) -> Products:
        """Write the zip file `packed`. Its names start at `base`, or above it if a file does."""
        files, keys = list[Path](), list[str]()
        for file in written:
            if why_private(file) == "secret" or self._is_a_key(file):
                keys.append(file.name)
            elif os.access(file, os.R_OK):
                files.append(file)
        notes = []
        if keys:
            notes.append(
                f"The trial wrote keys or credentials, which are not kept: {listing(keys)}."
            )
        if not files:
            return Products(notes=notes)
        top = common_folder([base, *(file.parent for file in files)])
        with zipfile.ZipFile(packed, "w") as archive:
            for file in files:
                name = os.fsencode(file.relative_to(top)).decode(errors="replace")
                entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
                if why_private(file):
                    entry.comment = _PRIVATE
                with file.open("rb") as source, archive.open(entry, "w") as target:
                    self._copy_masked(source, target)
        return Products(len(files), packed, notes)

    def _is_a_key(self, file: Path) -> bool:
        """A file in which only known secrets occur is kept, since those are masked."""
        if not self.privacy.has_secret_content(file):
            return False
        return holds_secret(self._masked(file.read_bytes()).decode(errors="replace"))

    def _copy_masked(self, source: IO[bytes], target: IO[bytes]) -> None:
        """Hold back the end of each chunk, where a secret may begin."""
        overlap = max((len(secret.encode()) for secret in self.secrets.values()), default=0)
        held = b""
        while chunk := source.read(_CHUNK_BYTES):
            content = self._masked(held + chunk)
            end = max(len(content) - overlap, 0)
            target.write(memoryview(content)[:end])
            held = content[end:]
        target.write(held)

    def _masked(self, content: bytes) -> bytes:
        """Keep the length, so that a checkpoint that holds the script's arguments still loads."""
        for secret in (value.encode() for value in self.secrets.values()):
            if len(secret) >= _SHORTEST_MASKED:
                content = content.replace(secret, b"*" * len(secret))
        return content


def copy_public(packed: IO[bytes], target: Path) -> None:
    """Copy a trial's zip file without the hidden and the ignored files."""
    with zipfile.ZipFile(packed) as whole, zipfile.ZipFile(target, "w") as public:
        entries = [entry for entry in whole.infolist() if entry.comment != _PRIVATE]
        _copy_entries(whole, entries, public, "")


def join(folders: Mapping[str, Path], target: Path) -> None:
    """Write one zip file, which has the content of each of these in a folder of that name."""
    with zipfile.ZipFile(target, "w") as joined:
        for name, packed in folders.items():
            with zipfile.ZipFile(packed) as part:
                _copy_entries(part, part.infolist(), joined, f"{name}/")


def _copy_entries(
    source: zipfile.ZipFile, entries: list[zipfile.ZipInfo], target: zipfile.ZipFile, folder: str
) -> None:
    for entry in entries:
        copy = zipfile.ZipInfo(folder + entry.filename, entry.date_time)
        copy.comment, copy.external_attr = entry.comment, entry.external_attr
        copy.file_size = entry.file_size
        with source.open(entry) as content, target.open(copy, "w") as written:
            shutil.copyfileobj(content, written, _CHUNK_BYTES)
