"""Commands that take something out of a sweep: its report, trials, predictions and model."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from sweeps import api
from sweeps.cli.options import HomePath, SweepName, say
from sweeps.errors import BadInput, DataWarning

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
    path = _writable(output or Path(f"{name}-report.html"))
    api.load(name, home).report(path)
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
    if output and _writable(output).resolve() == data.resolve():
        raise BadInput(f"-o {output} would overwrite the rows to predict. Choose another file.")
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        predictions = result.predict(
            data, overrides=sets or (), keep=keep or (), threshold=threshold
        )
    for warning in caught:
        say(f"warning: {warning.message}")
    _write_csv(predictions, output)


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
    if optuna:
        result.to_optuna(storage := f"sqlite:///{quote(str(_writable(optuna).absolute()))}")
        say(f"Next: {shlex.join(['optuna-dashboard', storage])}")
    if output or not optuna:
        _write_csv(result.trials, output and _writable(output))


def export(
    name: SweepName,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    kind: Annotated[str, typer.Option("--format", help="mlflow or onnx.")] = "mlflow",
    home: HomePath = None,
) -> None:
    """Write the kept model for mlflow.pyfunc.load_model, or as ONNX."""
    api.load(name, home).export(folder, format=kind)
    print(folder.absolute())


def rows(name: SweepName, output: Output = None, home: HomePath = None) -> None:
    """Write held-out predictions as CSV. Each row also has its part of the split."""
    _write_csv(api.load(name, home).rows, output and _writable(output))


def settings(name: SweepName, output: Output = None, home: HomePath = None) -> None:
    """Write the recommended settings as a sweep file."""
    text = api.load(name, home).settings()
    if output is None:
        print(text, end="")
    elif _writable(output).exists():
        raise BadInput(f"{output} exists and is left as it is. Choose another file with -o.")
    else:
        output.write_text(text, encoding="utf-8")


def _write_csv(table: "pd.DataFrame", output: Path | None) -> None:
    from sweeps.model.spreadsheet import to_csv

    if output:
        output.write_text(to_csv(table), encoding="utf-8", newline="")
    else:
        print(to_csv(table), end="")


def _writable(path: Path) -> Path:
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"{path}: give the name of a file in a folder that exists.")
    return path
