"""Several commands share these arguments, and these ways to print."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from sweeps.report.terminal import plain_console

Source = Annotated[
    str,
    typer.Argument(
        metavar="SWEEP.yaml|DATA|NAME",
        help="A sweep file, a table, a bundled table (breast_cancer, diabetes, digits or wine), "
        "or the name of a sweep.",
    ),
]
SweepName = Annotated[str, typer.Argument(metavar="NAME", help="A sweep, as `list` shows it.")]
Target = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
Name = Annotated[str | None, typer.Option(help="The sweep's name. Default: the name of its file.")]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set a key, such as search.trials=64. KEY+=VALUE adds to a list. Repeatable.",
    ),
]
StartFrom = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="OLD",
        help="Reuse the results of this sweep. With a new name in place of a file, also copy its "
        "settings.",
    ),
]
ArmName = Annotated[
    str | None,
    typer.Option("--arm", metavar="ARM", help="With --from: train only this arm's best settings."),
]
# These commands read no home folder, and still accept the flag.
UnusedHome = Annotated[Path | None, typer.Option(hidden=True)]
HomePath = Annotated[
    Path | None,
    typer.Option(help="Where sweeps are kept. Default: REGSWEEP_HOME, else ./regsweep-runs."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show the logs of Ray and MLflow.")]


def out() -> Console:
    return plain_console(sys.stdout)


def say(text: str) -> None:
    """Print a line that is not a result, on standard error."""
    print(text, file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value))
