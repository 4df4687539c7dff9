"""The arguments that several commands share, and how results are printed."""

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
        metavar="SWEEP.yaml|DATA",
        help="A sweep file; or a table, or one of digits, breast_cancer, diabetes and wine.",
    ),
]
SweepName = Annotated[str, typer.Argument(metavar="NAME", help="A sweep, as `list` shows it.")]
Target = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
Name = Annotated[str | None, typer.Option(help="The sweep's name. Default: its file's.")]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a key, such as search.trials=64. Repeatable."
    ),
]
HomePath = Annotated[
    Path | None,
    typer.Option(help="Where sweeps are kept. Default: REGSWEEP_HOME, else ./regsweep-runs."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Let Ray and MLflow speak.")]


def out() -> Console:
    return plain_console(sys.stdout)


def say(text: str) -> None:
    """Print a line that is not a result, on standard error."""
    print(text, file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value))
