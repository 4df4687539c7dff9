"""Whole sweeps of this checkout and of another, in turn, each from a new home folder.

    python benchmarks/releases.py OTHER_CHECKOUT SWEEP... [--repeats 3] [--cold]

A SWEEP is the arguments of `regsweep run` as one word, with absolute paths. With `--cold`, this
checkout compiles its step anew each time. The time to the first result of `first_step.yaml` is that
from the command to the first step.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
from pathlib import Path

from processes import measure

HERE = Path(__file__).resolve().parents[1]


def run(checkout: Path, sweep: str) -> tuple[float, ...]:
    """Return the seconds in all and to the first result, the memory, and two losses."""
    os.environ["PYTHONPATH"] = str(checkout)
    found = measure([sys.executable, "-P", "-m", "sweeps", "run", *shlex.split(sweep), "--json"])
    losses = [t["value"] for t in json.loads(found.output)["trials"] if t["value"] is not None]
    return (
        found.seconds,
        found.first_result,
        found.gigabytes,
        min(losses),
        statistics.median(losses),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=lambda path: Path(path).resolve())
    parser.add_argument("sweeps", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    for sweep in options.sweeps:
        runs: dict[Path, list] = {HERE: [], options.other: []}
        for _ in range(options.repeats):
            for cached in HERE.glob("regmodels/kernels/__pycache__/*.nb?") if options.cold else ():
                cached.unlink()
            for checkout, own in runs.items():
                own.append(run(checkout, sweep))
        print(sweep)
        for name, own in zip(("this", "other"), runs.values(), strict=True):
            times, first, memory, best, median = zip(*own, strict=True)
            print(
                f"  {name:5} {statistics.median(times):.1f} s",
                f"({min(times):.1f} to {max(times):.1f}), "
                f"first result {statistics.median(first):.1f} s, {max(memory):.2f} GB, "
                f"best loss {best[0]:.4f}, median {median[0]:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
