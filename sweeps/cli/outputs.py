"""Commands that take something out of a sweep: its report, predictions and its model."""

from pathlib import Path
from typing import Annotated

import typer

from sweeps import api
from sweeps.cli.options import HomePath, SweepName
from sweeps.errors import BadInput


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
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: standard output.")
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read DATA, such as data.decimal=,"),
    ] = None,
    home: HomePath = None,
) -> None:
    """Predict with the recommended model, as CSV."""
    result = api.load(name, home)
    if output and _writable(output).resolve() == data.resolve():
        raise BadInput(f"-o {output} would overwrite the rows to predict. Choose another file.")
    from sweeps.model.spreadsheet import to_csv

    text = to_csv(result.predict(data, overrides=sets or ()))
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


def export(
    name: SweepName,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    home: HomePath = None,
) -> None:
    """Write the recommended model for mlflow.pyfunc.load_model."""
    api.load(name, home).export(folder)
    print(folder.absolute())


def _writable(path: Path) -> Path:
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"-o {path}: give the name of a file in a folder that exists.")
    return path
