"""Kill comparisons at seeded random moments, resume them, and compare with one left alone.

    python benchmarks/kills.py [--sweeps 10] [--seed 0]

Each sweep is killed five times, each time at a random delay after it has entered a random phase.
Exits with 1 at the first sweep that differs, repeats a finished trial or leaves anything behind.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import psutil
from processes import REGSWEEP

SWEEP = """\
data: {source: digits, train_rows: 200}
params: {width: 16, max_epochs: 25, lr: auto, dropout: auto, patience: [2, 5]}
search: {trials: 24}
compare: {seeds: 8}
keep: blend
resources: {pack_size: 8}
"""
RUN = [REGSWEEP, "run", "sweep.yaml", "--json"]
KILLS = 5
# The longest delay in each, in seconds.
PHASES = {"start-up": 10.0, "search": 3.0, "confirmation": 1.0, "model": 2.0, "mirroring": 1.0}
SIGNALS = [signal.SIGKILL] * 3 + [signal.SIGINT, signal.SIGTERM]


def query(file: Path, text: str) -> list[Any]:
    if not file.exists():
        return []
    with contextlib.closing(sqlite3.connect(file, timeout=30)) as db:
        return db.execute(text).fetchall()


def ledger(folder: Path, text: str) -> list[Any]:
    return query(folder / "regsweep-runs/sweeps/sweep/ledger.sqlite", text)


def ended(folder: Path) -> set[Any]:
    tables = ("trials", "confirmations")
    return {
        r
        for t in tables
        for r in ledger(folder, f"SELECT record FROM {t} WHERE state != 'pending'")
    }


def phase(folder: Path, ended_before: int) -> str:
    states = {state for (state,) in ledger(folder, "SELECT state FROM confirmations")}
    if ledger(folder, "SELECT 1 FROM sweep WHERE status ->> 'state' = 'finished'"):
        return "mirroring"
    if states and "pending" not in states:
        return "model"
    if len(ended(folder)) == ended_before:
        return "start-up"
    return "confirmation" if states else "search"


def interrupt(folder: Path, aim: str, source: random.Random) -> tuple[str, str, float] | None:
    """The phase that was hit, the signal and the seconds to exit. None if the sweep ended first."""
    before, order = ended(folder), list(PHASES)
    delay, number = source.uniform(0, PHASES[aim]), source.choice(SIGNALS)
    driver = subprocess.Popen(RUN, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while driver.poll() is None and order.index(phase(folder, len(before))) < order.index(aim):
        time.sleep(0.05)
    time.sleep(delay)
    hit, sent = phase(folder, len(before)), time.perf_counter()
    driver.send_signal(number)
    if (status := driver.wait()) == 0:
        return None
    require(status in (-number, 128 + number), f"{number.name} gave status {status}")
    require(before <= ended(folder), "finished work was repeated")
    return hit, number.name, time.perf_counter() - sent


def finish(folder: Path) -> list[Any]:
    before = ended(folder)
    done = subprocess.run(RUN, cwd=folder, capture_output=True, text=True)
    require(done.returncode == 0 and before <= ended(folder), done.stderr)
    result, store = json.loads(done.stdout), folder / "regsweep-runs/mlflow/mlflow.db"
    tagged = query(store, "SELECT CAST(value AS INT) FROM tags WHERE key = 'regsweep.trial'")
    require(sorted(tagged) == [(t["number"],) for t in result["trials"]], "runs and trials differ")
    statuses = query(store, "SELECT status FROM runs")
    require(statuses == [("FINISHED",)] * (len(ended(folder)) + 1), "a run is open or doubled")
    left = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]
    require(not psutil.wait_procs(left, timeout=5)[1], f"left behind: {left}")
    return [result[key] for key in ("trials", "best", "baseline", "effects", "verdict")]


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(otherwise)


def project(parent: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
    (folder / "sweep.yaml").write_text(SWEEP)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop("REGSWEEP_HOME", None)

    source, hits, exits, sweeps = random.Random(options.seed), Counter[str](), defaultdict(list), 0
    with tempfile.TemporaryDirectory() as parent:
        alone = finish(project(parent))
        while hits.total() < options.sweeps * KILLS:
            folder, sweeps = project(parent), sweeps + 1
            aims = source.choices(list(PHASES), k=min(KILLS, options.sweeps * KILLS - hits.total()))
            for aim in sorted(aims, key=list(PHASES).index):
                if struck := interrupt(folder, aim, source):
                    hits[struck[0]] += 1
                    exits[struck[1]].append(struck[2])
            require(finish(folder) == alone, f"sweep {sweeps} differs from the one left alone")
            print(f"{sweeps} sweeps equal after {hits.total()} kills: {dict(hits)}", flush=True)
    for name, seconds in exits.items():
        print(f"{name}: {len(seconds)} times, gone after at most {max(seconds):.1f} s")


if __name__ == "__main__":
    main()
