"""The record of the files that regsweep has written outside the ledgers, such as predictions."""

import contextlib
import hashlib
import itertools
import os
import socket
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil
from pydantic import ValidationError

from sweeps.ledger.home import Home
from sweeps.records import Record
from sweeps.system.files import write_whole

RECORD_FILE = "outputs.jsonl"
# This much of its start identifies a file that is still being written.
HEAD_BYTES = 256
# Beyond this, the oldest outputs are forgotten. An export for MLflow has about 100 files.
_MOST_ENTRIES = 5_000

StrPath = str | os.PathLike[str]


class _Writer(Record):
    """A command whose standard output or error goes into a file."""

    host: str
    pid: int

    @staticmethod
    def this_process() -> "_Writer":
        return _Writer(host=socket.gethostname(), pid=os.getpid())

    def has_ended(self) -> bool:
        """Say whether it is known to have ended, which only its own machine can tell."""
        if self.host != socket.gethostname():
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return not psutil.pid_exists(self.pid)


class _Entry(Record):
    place: str  # The file's path from the home, which stays the same if both move together.
    inode: int  # With the time, this finds a file that has been renamed.
    modified: int
    size: int
    sha256: str
    # While a command writes to the file, `size` and `sha256` cover only its start.
    writer: _Writer | None = None


class OwnOutputs:
    """Tells regsweep's outputs from the user's files.

    A file is an output while it has the content that regsweep wrote, and is either in the same
    place or the same file under another name. Equal content alone is not enough, since an export
    holds copies of the user's own files.
    """

    def __init__(self, home: Home) -> None:
        self._home = Path(os.path.realpath(home.path))
        self._file = self._home / RECORD_FILE
        logs = [*redirected_streams().values(), *teed_files().values()]
        self._streams = {(found.st_dev, found.st_ino) for found in logs}
        self._version: tuple[int, int, int] | None = None
        self._by_size: dict[int, list[_Entry]] = {}
        self._growing: list[_Entry] = []

    def note(self, path: StrPath) -> None:
        """Record a file, or all files of an export's folder, that has just been written."""
        files = Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]
        self._add(files, None)

    def note_growing(self, path: StrPath) -> None:
        """Record a file that this process goes on writing. `note` settles it at the end."""
        self._add([Path(path)], _Writer.this_process())

    def includes(self, path: StrPath) -> bool:
        try:
            found = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
            if not stat.S_ISREG(found.st_mode):
                return False
            # A first `run` asks about its own log before there is a home to record that in.
            if (found.st_dev, found.st_ino) in self._streams:
                return True
            self._refresh()
            entries = [*self._by_size.get(found.st_size, ()), *self._growing]
            return any(self._matches(entry, path, found) for entry in entries)
        except OSError:
            return False

    def once_included(self, path: StrPath) -> bool:
        """Say whether an output was recorded at this place, whatever is there now."""
        with contextlib.suppress(OSError):
            self._refresh()
        entries = itertools.chain(self._growing, *self._by_size.values())
        return any(self._is_in_place(entry, path) for entry in entries)

    def can_record(self) -> bool:
        return os.access(self._home, os.W_OK)

    def _matches(self, entry: _Entry, path: StrPath, found: os.stat_result) -> bool:
        if not (_is_same_file(entry, found) or self._is_in_place(entry, path)):
            return False
        return _sha256(path, entry.size if entry.writer else None) == entry.sha256

    def _is_in_place(self, entry: _Entry, path: StrPath) -> bool:
        # Comparing the names first spares nearly every file the slow resolving of its path.
        if os.fspath(path).rpartition("/")[2] != entry.place.rpartition("/")[2]:
            return False
        return self._place(path) == entry.place

    def _place(self, path: StrPath) -> str:
        place = os.path.relpath(os.path.realpath(path), self._home)
        return os.fsencode(place).decode(errors="replace")

    def _entry(self, path: Path, writer: _Writer | None) -> _Entry:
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

    def _refresh(self) -> None:
        """Read the record, unless it is as it was at the last reading."""
        found = self._file.stat()
        version = (found.st_ino, found.st_mtime_ns, found.st_size)
        if version == self._version:
            return
        entries = _parse(self._file.read_bytes())
        if [*map(self._settled, entries)] != entries:
            self._change(lambda stored: [*map(self._settled, stored)])
        self._version, self._by_size, self._growing = version, defaultdict(list), []
        for entry in entries:
            if entry.writer:
                self._growing.append(entry)
            else:
                self._by_size[entry.size].append(entry)

    def _settled(self, entry: _Entry) -> _Entry:
        """Fix the content of a killed command's file, so that later edits are the user's."""
        if entry.writer and entry.writer.has_ended():
            path = self._home / entry.place
            with contextlib.suppress(OSError):
                if path.is_file() and self._matches(entry, path, path.stat()):
                    return self._entry(path, None)
        return entry

    def _add(self, files: Iterable[Path], writer: _Writer | None) -> None:
        new = []
        for file in files:
            with contextlib.suppress(OSError):
                if file.is_file():
                    new.append(self._entry(file, writer))
        inodes, this_process = {entry.inode for entry in new}, _Writer.this_process()

        def is_replaced(entry: _Entry) -> bool:
            return entry.inode in inodes and entry.writer in (None, this_process)

        if new:
            self._change(lambda stored: [*(x for x in stored if not is_replaced(x)), *new])

    def _change(self, change: Callable[[list[_Entry]], list[_Entry]]) -> None:
        """Rewrite the record. A home that is absent, read-only or full records nothing."""
        with contextlib.suppress(OSError), _locked(self._file) as content:
            entries = change(_parse(content))[-_MOST_ENTRIES:]
            lines = [entry.model_dump_json(exclude_none=True) + "\n" for entry in entries]
            write_whole(self._file, "".join(lines).encode())


def redirected_streams() -> dict[int, os.stat_result]:
    """Find which of standard output and error go into a regular file, by their descriptors."""
    streams = {}
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            found = os.fstat(descriptor)
            if stat.S_ISREG(found.st_mode):
                streams[descriptor] = found
    return streams


def teed_files() -> dict[Path, os.stat_result]:
    """Find the files to which `| tee` copies this command's output."""
    files: dict[Path, os.stat_result] = {}
    with contextlib.suppress(OSError, psutil.Error):
        is_piped = stat.S_ISFIFO(os.fstat(1).st_mode)
        for sibling in psutil.Process(os.getppid()).children() if is_piped else ():
            if sibling.name() == "tee" and os.getpgid(sibling.pid) == os.getpgid(0):
                written = [Path(file.path) for file in sibling.open_files() if file.fd > 2]
                files |= {path: path.stat() for path in written}
    return files


def _is_same_file(entry: _Entry, found: os.stat_result) -> bool:
    """A new file may get the inode of a deleted one, so something else must agree as well."""
    if entry.inode != found.st_ino:
        return False
    if entry.writer and (entry.size or not entry.writer.has_ended()):
        return True
    return entry.modified == found.st_mtime_ns


def _sha256(path: StrPath, first_bytes: int | None) -> str:
    with Path(path).open("rb") as file:
        if first_bytes is None:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha256(file.read(first_bytes)).hexdigest()


def _parse(content: bytes) -> list[_Entry]:
    """Skip damaged lines. A forgotten output only counts as the user's file."""
    entries = []
    for line in content.splitlines():
        with contextlib.suppress(ValidationError):
            entries.append(_Entry.model_validate_json(line))
    return entries


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[bytes]:
    """Be the one process that may replace this file, and yield its content."""
    import fcntl

    while True:
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                # The process that held the lock before may have replaced the file.
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    file.seek(0)
                    yield file.read()
                    return
            finally:
                # Closing would not be enough if another thread has forked meanwhile.
                fcntl.flock(file, fcntl.LOCK_UN)
