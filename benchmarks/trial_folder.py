"""Measures what the copies of a project cost: its snapshot, a worker's copy, and each trial.

Usage: python benchmarks/trial_folder.py [MEGABYTES [FILES]]
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sweeps.driver.project import own_of
from sweeps.ledger.home import Home
from sweeps.spec.request import read_request
from sweeps.system.scratch import scratch_folder
from sweeps.usercode.bundle import code_of
from sweeps.usercode.snapshot import take
from sweeps.usercode.survey import survey
from sweeps.usercode.trial_folder import TrialFolder

CHECKPOINT_BYTES = 40_000_000
REPEATS = 5


def write_project(folder: Path, size: int, files: int) -> Path:
    """One file is a checkpoint, one in ten is code, and the others share the remaining bytes."""
    code = Path(statistics.__file__).read_text()[:8_000].rpartition("\n\n\n")[0]
    for number in range(files - 3):
        inner = folder / f"part{number % 50}"
        inner.mkdir(parents=True, exist_ok=True)
        if number % 10 == 0:
            (inner / f"m{number}.py").write_text(f"{code}\nN = {number}\n")
        else:
            share = (size - CHECKPOINT_BYTES) * 10 // (9 * files)
            (inner / f"{number}.bin").write_bytes(os.urandom(share))
    (folder / "best.pt").write_bytes(os.urandom(CHECKPOINT_BYTES))
    (folder / "train.py").write_text("")
    (folder / "sweep.yaml").write_text("command: python train.py {x}\nparams: {x: 1}")
    return folder / "sweep.yaml"


def timed(label: str, action):
    start = time.perf_counter()
    result = action()
    print(f"{label}: {time.perf_counter() - start:.2f} s")
    return result


def main(megabytes: int = 200, files: int = 5_000) -> None:
    with tempfile.TemporaryDirectory() as top, scratch_folder() as scratch:
        request = read_request(write_project(Path(top, "project"), megabytes * 10**6, files))
        own = own_of(request, Home(Path(top, "home")))
        project = timed("Listing the project", lambda: survey(request, code_of(request), own))
        project = timed("Its snapshot, once", lambda: take(project, Path(top, "snapshot")))
        folder = timed("A worker's copy, once", lambda: TrialFolder(project, scratch))
        seconds = []
        for _ in range(REPEATS):
            folder.path("best.pt").write_bytes(b"new")
            start = time.perf_counter()
            folder.written()
            folder.reset()
            seconds.append(time.perf_counter() - start)
        print(f"Each trial, which overwrites the checkpoint: {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
