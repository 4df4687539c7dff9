"""The `regsweep` command: its subcommands and its exit codes."""

import gc
import importlib.metadata
import os
import signal
import sqlite3
import sys
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli import outputs, running, stored
from sweeps.cli.options import say
from sweeps.environment import collect_rarely
from sweeps.errors import BadInput, SweepFailed

app = typer.Typer(
    help="Find out whether regularization helps on your data, and which model to ship.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (running.run, running.check, running.init):
    app.command()(_command)
app.command("list")(stored.list_sweeps)
for _other in (
    stored.show,
    outputs.report,
    outputs.predict,
    outputs.export,
    stored.ui,
    stored.sync,
    running.methods,
):
    app.command()(_other)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"regsweep {importlib.metadata.version('regsweep')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    home: Annotated[Path | None, typer.Option(help="As --home after the command.")] = None,
) -> None:
    if home:
        os.environ["REGSWEEP_HOME"] = str(home)


def main() -> None:
    collect_rarely()
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        app()
    except BadInput as error:
        say(f"error: {error}")
        sys.exit(2)
    except (SweepFailed, OSError, sqlite3.OperationalError) as error:
        say(f"error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # spares the interpreter a second of tidying on its way out
        if received:
            sys.exit(128 + received[0])
