"""Time a command from outside, and follow the memory of all its processes."""

import contextlib
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

REGSWEEP = str(Path(sys.executable).with_name("regsweep"))

# Reading PSS walks a process's page tables, so doing it often would slow what is measured.
SAMPLE_SECONDS = 2


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # the peak of the summed proportional set sizes
    output: str
    first_result: float | None  # the seconds until a sweep's first trial ended


def measure(command: Sequence[str]) -> Measured:
    """Run `command` in a new, empty folder."""
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as chatter,
    ):
        start = time.time()
        peak = 0
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=chatter)
        while process.returncode is None:
            try:
                process.wait(SAMPLE_SECONDS)
            except subprocess.TimeoutExpired:
                peak = max(peak, _memory(psutil.Process(process.pid)))
        seconds = time.time() - start
        if process.returncode:
            chatter.seek(0)
            print(chatter.read(), file=sys.stderr)
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(seconds, peak / 1e9, output.read(), _first_result(Path(folder), start))


def _first_result(folder: Path, start: float) -> float | None:
    """Return the seconds until the first trial ended, if the command ran a sweep in `folder`."""
    ledger = next(folder.glob("regsweep-runs/sweeps/*/ledger.sqlite"), None)
    if ledger is None:
        return None
    with contextlib.closing(sqlite3.connect(ledger)) as db:
        (ended,) = db.execute("SELECT min(record ->> 'ended') FROM trials").fetchone()
    return ended - start


def _memory(root: psutil.Process) -> int:
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total
