"""Makes private temporary folders that do not outlive their process, however it ends."""

import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sweeps.system import scratch_janitor

SCRATCH_PREFIX = "regsweep-scratch-"
_LOCK = "in-use"


@contextlib.contextmanager
def locked_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder that only this user can enter. After a kill, the next one removes it."""
    remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent)).resolve()
    with (folder / f"{_LOCK}.new").open("w") as lock:
        try:
            # The lock gets its name only once it is held, so that nobody finds it free before.
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(lock.name).rename(folder / _LOCK)
            yield folder
        finally:
            scratch_janitor.remove(str(folder))


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder for trials. It ends with their processes, even if this one is killed."""
    # Variables by which other janitors know their processes must not mark this one.
    variables = {name: x for name, x in os.environ.items() if not name.startswith("REGSWEEP_")}
    with (
        locked_folder(Path(tempfile.gettempdir())) as folder,
        subprocess.Popen(
            [sys.executable, "-P", scratch_janitor.__file__, str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=variables,
            start_new_session=True,
        ),
    ):
        try:
            yield folder
        finally:
            scratch_janitor.end_processes(str(folder))


def remove_abandoned(parent: Path) -> None:
    for file in parent.resolve().glob(f"{SCRATCH_PREFIX}*/{_LOCK}"):
        with contextlib.suppress(OSError), file.open("r+") as lock:
            if file.parent.lstat().st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                scratch_janitor.end_processes(str(file.parent))
                scratch_janitor.remove(str(file.parent))
