"""Whole-process time and memory of `regsweep run` from a new home, beside a baseline's.

    python benchmarks/sweep.py SWEEP.yaml... [--baseline COMMAND] [--repeats 3]

The baseline, by default `baseline.py`, gets the sweep file's path as its last argument, and must
end with a line of JSON that has `best_val_loss` and `median_val_loss`. Runs alternate.
"""

import argparse
import json
import shlex
import statistics
import sys
from pathlib import Path

from processes import REGSWEEP, Measured, measure

BASELINE = shlex.join([sys.executable, str(Path(__file__).resolve().with_name("baseline.py"))])


def describe(name: str, runs: list[Measured], best: float, median: float) -> float:
    seconds = sorted(run.seconds for run in runs)
    middle = statistics.median(seconds)
    print(
        f"  {name:9} {middle:6.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f}), "
        f"peak {max(run.gigabytes for run in runs):.2f} GB, "
        f"validation loss: best {best:.4f}, median {median:.4f}"
    )
    return middle


def compare(sweep: Path, sets: list[str], baseline: list[str], repeats: int) -> None:
    print(sweep.name, *sets, flush=True)
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(measure([REGSWEEP, "run", str(sweep), "--json", *(f"--set={s}" for s in sets)]))
        theirs += [measure([*baseline, str(sweep)])] if baseline else []
    losses = [t["value"] for t in json.loads(ours[0].output)["trials"] if t["value"] is not None]
    seconds = describe("regsweep", ours, min(losses), statistics.median(losses))
    if theirs:
        summary = json.loads(theirs[0].output.splitlines()[-1])
        other = describe("baseline", theirs, summary["best_val_loss"], summary["median_val_loss"])
        print(f"  regsweep is {other / seconds:.1f} times as fast", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--baseline", default=BASELINE, help="with absolute paths; '' for none")
    parser.add_argument("--set", action="append", default=[], help="for regsweep alone")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for sweep in options.sweeps:
        compare(sweep, options.set, shlex.split(options.baseline), options.repeats)


if __name__ == "__main__":
    main()
