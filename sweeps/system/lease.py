"""Lets one process at a time write in a folder, also where machines do not share their locks.

The holder creates a numbered file, which is atomic on NFS and Lustre, and touches it every few
seconds. Its own machine can tell by its process whether it lives. Others go by the file's age, and
ask Slurm if it is in a job. Whoever takes over creates the next number and removes the old file,
which a holder that was only frozen finds out before its next write.
"""

import contextlib
import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from sweeps.errors import SweepFailed
from sweeps.system.slurm import Job, SlurmError, own_restarts

_PREFIX = "lease-"
_SECONDS_BETWEEN_TOUCHES = 2
_SECONDS_TO_EXPIRE = 30
_POLL_SECONDS = 0.05

# The lease file that this process holds, for each folder.
_held: dict[Path, Path] = {}


@dataclass(frozen=True)
class Holder:
    host: str = "another machine"
    boot: str = ""
    namespace: int = 0  # Process ids mean something only within it.
    pid: int = 0
    started: float = 0
    folder: int | None = None  # The folder's inode. A copy of the folder has another.
    job: str | None = None
    restarts: int = 0

    @classmethod
    def this_process(cls, folder: Path) -> "Holder":
        boot, namespace, job = "", 0, Job.own()
        with contextlib.suppress(OSError):  # Only Linux has these.
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            namespace = Path("/proc/self/ns/pid").stat().st_ino
        return cls(
            socket.gethostname(),
            boot,
            namespace,
            os.getpid(),
            psutil.Process().create_time(),
            folder.stat().st_ino,
            job.id if job else None,
            own_restarts(),
        )

    def __str__(self) -> str:
        return f"on {self.host}" + (f", in Slurm job {self.job}" if self.job else "")


class Taken(Exception):
    def __init__(self, holder: Holder) -> None:
        super().__init__(holder)
        self.holder = holder


@dataclass(frozen=True)
class _Entry:
    number: int
    holder: Holder
    touched: float

    @property
    def is_fresh(self) -> bool:
        return time.time() - self.touched < _SECONDS_TO_EXPIRE


class Lease:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def holder(self) -> Holder | None:
        entry = self._latest()
        return entry.holder if entry and self._lives(entry) else None

    def is_held_elsewhere(self) -> bool:
        """Say whether another machine may be writing here. This never waits for Slurm."""
        entry = self._latest()
        return bool(entry and entry.is_fresh and self._is_remote(entry.holder))

    @contextlib.contextmanager
    def held(self, seconds: float) -> Iterator[None]:
        """Hold the lease, or raise Taken if its holder still shows life after so many seconds."""
        file = self._acquire(seconds)
        released = threading.Event()

        def keep_touching() -> None:
            while not released.wait(_SECONDS_BETWEEN_TOUCHES):
                with contextlib.suppress(OSError):
                    os.utime(file)

        threading.Thread(target=keep_touching, daemon=True).start()
        _held[self._folder] = file
        try:
            yield
        finally:
            del _held[self._folder]
            released.set()
            with contextlib.suppress(OSError):
                file.unlink()

    def renew(self) -> None:
        """Raise SweepFailed if this process has held the lease, and has lost it."""
        if self._folder in _held:
            try:
                os.utime(_held[self._folder])
            except OSError:
                raise SweepFailed(
                    f"this process has lost its hold on {self._folder}, and writes no more there. "
                    "Another has taken the sweep over, or the folder is gone."
                ) from None

    def _acquire(self, seconds: float) -> Path:
        start = time.monotonic()
        first = self._latest()
        while True:
            entry = self._latest()
            waited = time.monotonic() - start
            # A file that never changes has expired too, whatever the two clocks say.
            is_silent = entry == first and entry is not None and self._is_remote(entry.holder)
            if entry is None or not self._lives(entry):
                if file := self._create(entry.number + 1 if entry else 0):
                    return file
            elif waited > seconds and (not is_silent or waited > _SECONDS_TO_EXPIRE):
                raise Taken(entry.holder)
            time.sleep(1 if entry and self._is_remote(entry.holder) else _POLL_SECONDS)

    def _create(self, number: int) -> Path | None:
        """Create the lease of this number. Return None if another process was quicker."""
        file = self._folder / f"{_PREFIX}{number}"
        content = json.dumps(asdict(Holder.this_process(self._folder)))
        try:
            with file.open("x") as opened:
                opened.write(content)
        except FileExistsError:
            return None
        except OSError:
            file.unlink(missing_ok=True)
            raise
        numbers = self._numbers()
        if max(numbers, default=None) != number:
            file.unlink(missing_ok=True)
            return None
        for older in set(numbers) - {number}:
            (self._folder / f"{_PREFIX}{older}").unlink(missing_ok=True)
        return file

    def _numbers(self) -> list[int]:
        endings = (file.name.removeprefix(_PREFIX) for file in self._folder.glob(f"{_PREFIX}*"))
        return [int(ending) for ending in endings if ending.isdecimal()]

    def _latest(self) -> _Entry | None:
        for number in sorted(self._numbers(), reverse=True):
            # On NFS, only a file that has just been opened shows its true time.
            with contextlib.suppress(OSError), (self._folder / f"{_PREFIX}{number}").open() as file:
                touched = os.fstat(file.fileno()).st_mtime
                try:
                    return _Entry(number, Holder(**json.load(file)), touched)
                except (ValueError, TypeError):  # It is being written.
                    return _Entry(number, Holder(), touched)
        return None

    def _is_remote(self, holder: Holder) -> bool:
        own = Holder.this_process(self._folder)
        is_of_this_folder = holder.folder in (own.folder, None)
        return is_of_this_folder and (holder.host, holder.boot) != (own.host, own.boot)

    def _lives(self, entry: _Entry) -> bool:
        holder, own = entry.holder, Holder.this_process(self._folder)
        if self._is_remote(holder):
            return _lives_elsewhere(entry)
        # Another container of this machine shares its locks, which then decide.
        if (holder.folder, holder.namespace) != (own.folder, own.namespace):
            return False
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(holder.pid)
            is_same = abs(process.create_time() - holder.started) < 2
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        return False


def _lives_elsewhere(entry: _Entry) -> bool:
    if entry.holder.job:
        with contextlib.suppress(SlurmError):
            seen = Job(entry.holder.job).look_up()
            if seen and seen.state == "SUSPENDED":
                return True
            # A job that is not known may be one of another cluster.
            if seen and (not seen.is_running or seen.restarts > entry.holder.restarts):
                return False
    return entry.is_fresh
