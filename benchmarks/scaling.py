"""One worker against two, and what the driver spends on each pack and on each trial.

    python benchmarks/scaling.py SWEEP.yaml

Times run from a sweep's first result to its last, which leaves out the start and the report. One
worker and two take turns, so that a change in the machine's speed falls on both. The driver's
costs are the slopes of its CPU time, over sweeps of networks too small to matter.
"""

import argparse
import contextlib
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from processes import REGSWEEP

PROGRESS = "SELECT count(*), count(DISTINCT record ->> 'pack') FROM trials WHERE state != 'pending'"
TINY_SWEEP = """\
data: wine
params: {width: 4, depth: 1, max_epochs: 3, lr: auto, dropout: auto, weight_decay: auto}
compare: false
"""


@dataclass(frozen=True)
class Work:
    seconds: float
    driver_cpu_seconds: float
    trials: int
    packs: int


def count_ended(ledger: Path) -> tuple[int, int]:
    """Return how many trials and how many packs have ended."""
    if not ledger.exists():
        return 0, 0
    with contextlib.closing(sqlite3.connect(ledger, timeout=30)) as db:
        return db.execute(PROGRESS).fetchone()


def watch(sweep: Path, workers: int, *overrides: str) -> Work:
    """Run a sweep, and return what it did between its first result and its last."""
    readings = []
    with tempfile.TemporaryDirectory() as home:
        command = [REGSWEEP, "--home", home, "run", sweep, "--name=s"]
        command += [f"--set={override}" for override in overrides]
        driver = subprocess.Popen(
            command,
            env=os.environ | {"LOKY_MAX_CPU_COUNT": str(workers)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        trials_seen = 0
        while driver.poll() is None:
            trials, packs = count_ended(Path(home, "sweeps/s/ledger.sqlite"))
            if trials > trials_seen:
                trials_seen = trials
                cpu = psutil.Process(driver.pid).cpu_times()
                readings.append(Work(time.perf_counter(), cpu.user + cpu.system, trials, packs))
            time.sleep(0.25)
        if driver.returncode:
            raise subprocess.CalledProcessError(driver.returncode, driver.args)
    first, *_, last = readings
    return Work(
        seconds=last.seconds - first.seconds,
        driver_cpu_seconds=last.driver_cpu_seconds - first.driver_cpu_seconds,
        trials=last.trials - first.trials,
        packs=last.packs - first.packs,
    )


def driver_costs(sampler: str) -> tuple[float, float]:
    """Return the driver's CPU seconds for a pack and for a trial, from two sizes of pack."""
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        sweep = Path(folder, "s.yaml")
        sweep.write_text(TINY_SWEEP)
        for trials, pack_size in ((500, 1), (3000, 64)):
            search = f"search={{sampler: {sampler}, trials: {trials}}}"
            runs.append(watch(sweep, 2, search, f"resources.pack_size={pack_size}"))
    counts = [[run.packs, run.trials] for run in runs]
    per_pack, per_trial = np.linalg.solve(counts, [run.driver_cpu_seconds for run in runs])
    return per_pack, per_trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    ratios = []
    for _ in range(options.repeats):
        rates = {}
        for workers in (1, 2):
            work = watch(options.sweep.resolve(), workers)
            rates[workers] = work.trials / work.seconds
            counts = f"{work.trials} trials, {work.packs} packs"
            print(f"{workers} worker(s): {counts}, {work.seconds:.1f} s", flush=True)
        ratios.append(rates[2] / rates[1])
    print(
        f"two are {statistics.median(ratios):.2f} times as fast "
        f"({min(ratios):.2f} to {max(ratios):.2f})"
    )
    for sampler in ("random", "tpe"):
        pack, trial = driver_costs(sampler)
        print(f"{sampler}: the driver spends {1e3 * pack:.1f} ms a pack, {1e3 * trial:.1f} a trial")


if __name__ == "__main__":
    main()
