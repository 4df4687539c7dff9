"""These commands take something out of a sweep: its report, trials, predictions and model."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from sweeps import api
from sweeps.api.writing.files import OutputFile, is_stream
from sweeps.cli.options import HomePath, SweepName, say
from sweeps.errors import BadInput, DataWarning
from sweeps.ledger.home import Home

if TYPE_CHECKING:
    import pandas as pd

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")]


def report(
    name: SweepName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: NAME-report.html.")
    ] = None,
    home: HomePath = None,
) -> None:
    """Write a sweep's report as one HTML file."""
    path = output or Path(f"{name}-report.html")
    api.load(name, home).report(path)
    if not is_stream(path):
        print(path.absolute())


def predict(
    name: SweepName,
    data: Annotated[Path, typer.Argument(help="Raw rows, with or without the target.")],
    output: Output = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read DATA, such as data.decimal=,"),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy a column through, such as an id. Repeatable."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Predict the positive class from this probability on.")
    ] = None,
    home: HomePath = None,
) -> None:
    """Predict with the kept model, as CSV."""
    result = api.load(name, home)
    file = _checked(output, home, rows=data)
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        predictions = result.predict(
            data, overrides=sets or (), keep=keep or (), threshold=threshold
        )
    for warning in caught:
        say(f"warning: {warning.message}")
    _write_csv(predictions, file)


def trials(
    name: SweepName,
    output: Output = None,
    optuna: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="In place of CSV: a SQLite file for optuna-dashboard."),
    ] = None,
    home: HomePath = None,
) -> None:
    """Write a sweep's trials as CSV, or as an Optuna study."""
    result = api.load(name, home)
    file = _checked(output, home)
    if optuna and output and optuna.resolve() == output.resolve():
        raise BadInput(f"-o and --optuna both name {output}. Give each a file of its own.")
    if optuna:
        storage = f"sqlite:///{quote(str(optuna.absolute()))}"
        result.to_optuna(storage)
        say(f"Next: {shlex.join(['optuna-dashboard', storage])}")
    if output or not optuna:
        _write_csv(result.trials, file)


def export(
    name: SweepName,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    kind: Annotated[str, typer.Option("--format", help="mlflow, onnx or torch.")] = "mlflow",
    home: HomePath = None,
) -> None:
    """Write the kept model for mlflow.pyfunc.load_model, as ONNX, or for your own module."""
    from sweeps.model.carrying import public_card
    from sweeps.report.project import model_lines

    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        api.load(name, home).export(folder, format=kind)
    for warning in caught:
        say(f"warning: {warning.message}")
    if kind == "torch":
        say(f"{folder / 'README.md'} has the code that loads the networks and predicts.")
    # The other formats hold the weights, and none of the user's files.
    code = public_card(Home.find(home).existing(name).model).code if kind == "mlflow" else None
    for line in model_lines(code, "The export holds"):
        say(line)
    print(folder.absolute())


def rows(name: SweepName, output: Output = None, home: HomePath = None) -> None:
    """Write held-out predictions as CSV. Each row also has its part of the split."""
    result = api.load(name, home)
    file = _checked(output, home)
    _write_csv(result.rows, file)


def settings(name: SweepName, output: Output = None, home: HomePath = None) -> None:
    """Write the recommended settings as a sweep file."""
    text = api.load(name, home).settings()
    if output is None:
        print(text, end="")
    else:
        OutputFile(output, Home.find(home), must_be_new=True).write(text)


def _checked(output: Path | None, home: Path | None, rows: Path | None = None) -> OutputFile | None:
    return OutputFile(output, Home.find(home), rows=rows) if output else None


def _write_csv(table: "pd.DataFrame", file: OutputFile | None) -> None:
    from sweeps.model.spreadsheet import to_csv

    if file:
        file.write(to_csv(table))
    else:
        print(to_csv(table), end="")
