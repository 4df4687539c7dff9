"""Has one process of a machine compile the training step, while the sweep is still starting."""

import contextlib
import getpass
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

import regmodels.kernels

MODULE = "regmodels.kernels.entry"


def _is_cached() -> bool:
    """Guess without importing Numba, which checks for itself. A wrong guess only costs time."""
    folder = Path(regmodels.kernels.__file__).parent
    edited = max(file.stat().st_mtime for file in folder.glob("*.py"))
    return any(file.stat().st_mtime > edited for file in folder.glob("__pycache__/*evaluate*.nbc"))


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Fill Numba's cache in the background, if it is empty."""
    if _is_cached():
        yield
        return
    command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as process:
        try:
            yield
        finally:
            process.kill()


def wait_until_compiled() -> None:
    """Compile the step, or wait for the process that has begun to."""
    if not _is_cached():
        with FileLock(Path(tempfile.gettempdir(), f"regsweep-{getpass.getuser()}-compiling.lock")):
            from regmodels.kernels.entry import load

            load()


if __name__ == "__main__":
    wait_until_compiled()
