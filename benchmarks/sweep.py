"""Time whole sweeps from a new home folder, in turn with the plain loop of `baseline.py`.

    python benchmarks/sweep.py SWEEP.yaml... [--folder FOLDER] [--repeats 3] [--baseline COMMAND]

With `--folder`, each sweep runs on each classification in that folder, in place of its own data.
`table_folder.py` describes the folder.

Another baseline gets the sweep file's path as its last argument, and must end with a line of JSON
that has `best_val_loss` and `median_val_loss`. With `--baseline ''`, regsweep runs alone.
"""

import argparse
import json
import shlex
import statistics
import sys
import tempfile
from pathlib import Path

from processes import REGSWEEP, Measured, measure
from ruamel.yaml import YAML
from table_folder import Table, list_tables

BASELINE = shlex.join([sys.executable, str(Path(__file__).resolve().with_name("baseline.py"))])


def median_seconds(runs: list[Measured]) -> float:
    return statistics.median(run.seconds for run in runs)


def print_runs(name: str, runs: list[Measured], best_loss: float, median_loss: float) -> None:
    seconds = [run.seconds for run in runs]
    print(
        f"  {name:9} {median_seconds(runs):6.1f} s ({min(seconds):.1f} to {max(seconds):.1f}), "
        f"peak {max(run.gigabytes for run in runs):.2f} GB, "
        f"validation loss: best {best_loss:.4f}, median {median_loss:.4f}"
    )


def compare(sweep_file: Path, overrides: list[str], baseline: list[str], repeats: int) -> None:
    """Run regsweep and the baseline in turn, so that a change in the machine's speed hits both."""
    command = [REGSWEEP, "run", str(sweep_file), "--json"]
    command += [f"--set={override}" for override in overrides]
    regsweep_runs = []
    baseline_runs = []
    for _ in range(repeats):
        regsweep_runs.append(measure(command))
        if baseline:
            baseline_runs.append(measure([*baseline, str(sweep_file)]))

    trials = json.loads(regsweep_runs[0].output)["trials"]
    losses = [trial["value"] for trial in trials if trial["value"] is not None]
    print_runs("regsweep", regsweep_runs, min(losses), statistics.median(losses))
    first_result = statistics.median(run.first_result for run in regsweep_runs)
    print(f"  its first result came after {first_result:.1f} s", flush=True)
    if baseline:
        summary = json.loads(baseline_runs[0].output.splitlines()[-1])
        print_runs("baseline", baseline_runs, summary["best_val_loss"], summary["median_val_loss"])
        ratio = median_seconds(baseline_runs) / median_seconds(regsweep_runs)
        print(f"  regsweep is {ratio:.1f} times as fast", flush=True)


def copy_for_table(sweep_file: Path, table: Table, folder: Path) -> Path:
    """Write a copy of the sweep file into `folder`, with the table as its data."""
    yaml = YAML()
    sweep = yaml.load(sweep_file)
    sweep["data"] = {"source": str(table.path), "target": table.target, "task": table.task}
    copy = folder / sweep_file.name
    yaml.dump(sweep, copy)
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sweeps", nargs="+", type=Path)
    parser.add_argument("--folder", type=Path, help="a folder of tables")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these of its tables")
    parser.add_argument("--baseline", default=BASELINE, help="with absolute paths; '' for none")
    parser.add_argument("--set", action="append", default=[], help="for regsweep alone")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.tables and not options.folder:
        parser.error("--tables needs --folder")
    baseline = shlex.split(options.baseline)

    for sweep_file in options.sweeps:
        if options.folder is None:
            print(sweep_file.name, *options.set, flush=True)
            compare(sweep_file.resolve(), options.set, baseline, options.repeats)
            continue
        for table in list_tables(options.folder, options.tables):
            if table.task == "regression":
                print(f"{table.name} is left out, since the plain loop only classifies.")
                continue
            print(sweep_file.name, "on", table.name, *options.set, flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                copy = copy_for_table(sweep_file, table, Path(scratch))
                compare(copy, options.set, baseline, options.repeats)


if __name__ == "__main__":
    main()
