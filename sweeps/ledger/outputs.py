"""This module records the files that regsweep writes outside the ledgers, such as predictions."""

import contextlib
import fcntl
import hashlib
import os
import socket
import stat
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import psutil
from pydantic import ValidationError

from sweeps.ledger.home import Home
from sweeps.records import Record
from sweeps.usercode.checksums import file_checksum

RECORD_FILE = "outputs.jsonl"
# This much of its start identifies a file that is still being written.
HEAD_BYTES = 256
# Beyond this, the oldest outputs are forgotten. An export for MLflow has about 100 files.
_MOST_ENTRIES = 5_000


class _Entry(Record):
    place: str  # The file's path from the home, which stays the same if both move together.
    inode: int  # With the time, this finds a file that has been renamed.
    modified: int
    size: int
    sha256: str
    # The host and the process that still write to it. `size` and `sha256` then cover its start.
    writer: tuple[str, int] | None = None


class OwnOutputs:
    """Tells regsweep's outputs from the user's files, by the record as it is at the first question.

    A file is an output while it has the content that regsweep wrote, and is either in the same
    place or the same file under another name. Equal content alone is not enough, since an export
    holds copies of the user's own files.
    """

    def __init__(self, home: Home) -> None:
        self._home = Path(os.path.realpath(home.path))

    def note(self, path: Path, is_growing: bool = False) -> None:
        """Record a file, or an export's folder. This process goes on writing one that grows."""
        writer = (socket.gethostname(), os.getpid()) if is_growing else None
        files = path.rglob("*") if path.is_dir() else [path]
        # A home that is absent, read-only or full records nothing.
        with contextlib.suppress(OSError):
            self._append([self._entry(file, writer) for file in files if file.is_file()])

    def includes(self, path: Path) -> bool:
        try:
            found = path.stat()
            if not stat.S_ISREG(found.st_mode):
                return False
            # A first `run` asks about its own log before there is a home to record that in.
            if any(os.path.samestat(found, log) for log in self._logs):
                return True
            entries = [*self._by_size.get(found.st_size, ()), *self._by_size.get(None, ())]
            return any(self._matches(entry, path) for entry in entries)
        except OSError:
            return False

    def can_record(self) -> bool:
        return os.access(self._home, os.W_OK)

    @cached_property
    def _logs(self) -> list[os.stat_result]:
        return [path.stat() for path in (*redirected_files(), *teed_files())]

    @cached_property
    def _by_size(self) -> dict[int | None, list[_Entry]]:
        """Group the entries by their size, which is None for a file that is still growing."""
        lines = []
        with contextlib.suppress(OSError), (self._home / RECORD_FILE).open("rb") as record:
            fcntl.flock(record, fcntl.LOCK_SH)
            lines = record.readlines()
        groups: dict[int | None, list[_Entry]] = {}
        for entry in map(self._settled, _latest_entries(lines)):
            groups.setdefault(None if entry.writer else entry.size, []).append(entry)
        return groups

    def _settled(self, entry: _Entry) -> _Entry:
        """Record all that a killed command has written, so that later edits are the user's."""
        path = self._home / entry.place
        with contextlib.suppress(OSError):
            if entry.writer and _has_ended(*entry.writer) and self._matches(entry, path):
                entry = self._entry(path, None)
                self._append([entry])
        return entry

    def _matches(self, entry: _Entry, path: Path) -> bool:
        found = path.stat()
        # A new file may get the inode of a deleted one, so its time or its start must agree too.
        has_start = entry.writer is not None and entry.size > 0
        is_same_file = entry.inode == found.st_ino and (
            has_start or entry.modified == found.st_mtime_ns
        )
        # Comparing the names first spares nearly every file the slow resolving of its path.
        is_in_place = entry.place.endswith(path.name) and entry.place == self._place(path)
        if not (is_same_file or is_in_place):
            return False
        return _sha256(path, entry.size if entry.writer else None) == entry.sha256

    def _place(self, path: Path) -> str:
        place = os.path.relpath(os.path.realpath(path), self._home)
        return os.fsencode(place).decode(errors="replace")

    def _entry(self, path: Path, writer: tuple[str, int] | None) -> _Entry:
        found = path.stat()
        size = min(found.st_size, HEAD_BYTES) if writer else found.st_size
        return _Entry(
            place=self._place(path),
            inode=found.st_ino,
            modified=found.st_mtime_ns,
            size=size,
            sha256=_sha256(path, size if writer else None),
            writer=writer,
        )

    def _append(self, entries: Iterable[_Entry]) -> None:
        with (self._home / RECORD_FILE).open("a+b") as record:
            fcntl.flock(record, fcntl.LOCK_EX)
            record.seek(0)
            lines = record.readlines()
            if len(lines) > 2 * _MOST_ENTRIES:
                entries = [*_latest_entries(lines), *entries]
                record.truncate(0)
            # The line break comes first, since a kill may have left half a line.
            record.writelines(b"\n" + entry.model_dump_json().encode() for entry in entries)


def redirected_files() -> set[Path]:
    """Find the files into which the shell sends this command's standard output and error."""
    with contextlib.suppress(OSError, psutil.Error):
        return {Path(file.path) for file in psutil.Process().open_files() if file.fd in (1, 2)}
    return set()


def teed_files() -> set[Path]:
    """Find the files to which `| tee` copies this command's output."""
    files = set()
    with contextlib.suppress(OSError, psutil.Error):
        if stat.S_ISFIFO(os.fstat(1).st_mode):
            for sibling in psutil.Process(os.getppid()).children():
                if sibling.name() == "tee" and os.getpgid(sibling.pid) == os.getpgid(0):
                    files |= {Path(file.path) for file in sibling.open_files() if file.fd > 2}
    return files


def _has_ended(host: str, pid: int) -> bool:
    """Say whether a process is known to have ended, which only its own machine can tell."""
    return host == socket.gethostname() and not psutil.pid_exists(pid)


def _sha256(path: Path, first_bytes: int | None) -> str:
    if first_bytes is None:
        return file_checksum(path)
    with path.open("rb") as file:
        return hashlib.sha256(file.read(first_bytes)).hexdigest()


def _latest_entries(lines: Iterable[bytes]) -> list[_Entry]:
    """Return the last entry of each file. A damaged line only makes an output the user's file."""
    by_inode: dict[int, _Entry] = {}
    for line in lines:
        with contextlib.suppress(ValidationError):
            entry = _Entry.model_validate_json(line)
            by_inode.pop(entry.inode, None)
            by_inode[entry.inode] = entry
    return list(by_inode.values())[-_MOST_ENTRIES:]
