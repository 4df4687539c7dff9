"""Whole-process time and memory of `regsweep run` from a new home, beside a peer's.

    python benchmarks/sweep.py SWEEP.yaml [--peer "python peer.py plain"] [--repeats 3]

The peer gets the sweep file's path as its last argument, and must end with a line of JSON that has
`best_val_loss` and `median_val_loss`.
"""

import argparse
import json
import shlex
import statistics
from pathlib import Path

from processes import REGSWEEP, Measured, measure


def describe(name: str, runs: list[Measured], best: float, median: float) -> float:
    seconds = sorted(run.seconds for run in runs)
    middle = statistics.median(seconds)
    print(
        f"{name:9} {middle:6.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f}), "
        f"peak {max(run.gigabytes for run in runs):.2f} GB, "
        f"validation loss: best {best:.4f}, median {median:.4f}"
    )
    return middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--peer", type=shlex.split, help="a command, with absolute paths")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    command = [REGSWEEP, "run", options.sweep, "--json"]
    runs = [measure(command) for _ in range(options.repeats)]
    trials = json.loads(runs[0].output)["trials"]
    losses = [trial["value"] for trial in trials if trial["value"] is not None]
    ours = describe("regsweep", runs, min(losses), statistics.median(losses))
    if options.peer:
        runs = [measure([*options.peer, options.sweep]) for _ in range(options.repeats)]
        summary = json.loads(runs[0].output.splitlines()[-1])
        theirs = describe("peer", runs, summary["best_val_loss"], summary["median_val_loss"])
        print(f"regsweep is {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
