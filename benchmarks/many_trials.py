"""The cost of a trial at 1,000 and at 10,000 trials, with networks too small to matter.

    python benchmarks/many_trials.py [--trials 1000 10000]

"Searching" runs from the first result to the last, and so leaves out the start and the report.
"""

import argparse
import contextlib
import sqlite3
import tempfile
from pathlib import Path

from processes import REGSWEEP, measure

SWEEP = """\
data: wine
params: {width: 4, depth: 1, max_epochs: 3, lr: auto, dropout: auto, weight_decay: auto}
compare: false
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[1000, 10000])
    counts = parser.parse_args().trials
    for sampler, count in ((sampler, n) for sampler in ("random", "tpe") for n in counts):
        with tempfile.TemporaryDirectory() as home:
            (file := Path(home, "s.yaml")).write_text(SWEEP)
            sets = [f"--set=search.sampler={sampler}", f"--set=search.trials={count}"]
            run = measure([REGSWEEP, "--home", home, "run", str(file), *sets])
            show = measure([REGSWEEP, "--home", home, "show", "s"])
            with contextlib.closing(sqlite3.connect(Path(home, "sweeps/s/ledger.sqlite"))) as db:
                span = "SELECT max(record ->> 'ended') - min(record ->> 'ended') FROM trials"
                (searching,) = db.execute(span).fetchone()
            print(
                f"{sampler:6} {count:6,} trials: {run.seconds:5.0f} s; for each trial "
                f"{1000 * run.seconds / count:.1f} ms, "
                f"searching {1000 * searching / count:.1f} ms; "
                f"driver {run.own_gigabytes:.2f} GB; show {show.seconds:.1f} s; "
                f"report {Path(home, 'sweeps/s/report.html').stat().st_size / 1e6:.1f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
