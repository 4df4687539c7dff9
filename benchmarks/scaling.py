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
from pathlib import Path

import psutil
from many_trials import SWEEP as TINY
from processes import REGSWEEP

PROGRESS = "SELECT count(*), count(DISTINCT record ->> 'pack') FROM trials WHERE state != 'pending'"


def watch(sweep: Path, workers: int, *sets: str) -> tuple[float, float, int, int]:
    """The seconds, the driver's CPU seconds, the trials and the packs, after the first result."""
    with tempfile.TemporaryDirectory() as home:
        driver = subprocess.Popen(
            [REGSWEEP, "--home", home, "run", sweep, "--name=s", *(f"--set={s}" for s in sets)],
            env=os.environ | {"LOKY_MAX_CPU_COUNT": str(workers)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        ledger, seen = Path(home, "sweeps/s/ledger.sqlite"), {}
        while driver.poll() is None:
            if ledger.exists():
                with contextlib.closing(sqlite3.connect(ledger, timeout=30)) as db:
                    progress = db.execute(PROGRESS).fetchone()
                if progress[0] and progress not in seen:
                    cpu = sum(psutil.Process(driver.pid).cpu_times()[:2])
                    seen[progress] = (time.perf_counter(), cpu, *progress)
            time.sleep(0.25)
        if driver.returncode:
            raise subprocess.CalledProcessError(driver.returncode, driver.args)
    first, *_, last = seen.values()
    seconds, cpu, trials, packs = (b - a for a, b in zip(first, last, strict=True))
    return seconds, cpu, trials, packs


def driver_costs(sampler: str) -> tuple[float, float]:
    """Seconds for a pack and for a trial."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "s.yaml")).write_text(TINY)
        runs = [
            watch(
                file, 2, f"search={{sampler: {sampler}, trials: {n}}}", f"resources.pack_size={k}"
            )
            for n, k in ((500, 1), (3000, 64))
        ]
    (_, cpu, trials, packs), (_, cpu2, trials2, packs2) = runs
    determinant = packs * trials2 - packs2 * trials
    return (
        (cpu * trials2 - cpu2 * trials) / determinant,
        (packs * cpu2 - packs2 * cpu) / determinant,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=lambda path: Path(path).resolve())
    parser.add_argument("--repeats", type=int, default=3)
    args, ratios = parser.parse_args(), []
    for _ in range(args.repeats):
        rates = []
        for workers in (1, 2):
            seconds, _, trials, packs = watch(args.sweep, workers)
            rates.append(trials / seconds)
            print(
                f"{workers} worker(s): {trials} trials, {packs} packs, {seconds:.1f} s", flush=True
            )
        ratios.append(rates[1] / rates[0])
    print(
        f"two are {statistics.median(ratios):.2f} times as fast "
        f"({min(ratios):.2f} to {max(ratios):.2f})"
    )
    for sampler in ("random", "tpe"):
        pack, trial = driver_costs(sampler)
        print(f"{sampler}: the driver spends {1e3 * pack:.1f} ms a pack, {1e3 * trial:.1f} a trial")


if __name__ == "__main__":
    main()
