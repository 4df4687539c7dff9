"""This module lists the subcommands of `regsweep`."""

from pathlib import Path
from typing import Annotated

import typer

from sweeps import __version__
from sweeps.cli import cloud, head, managing, outputs, remote, running, ui

app = typer.Typer(
    help="Find out whether regularization helps on your data, and which model to ship.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (running.run, running.check, running.init):
    app.command()(_command)
app.command("list")(managing.list_sweeps)
for _other in (
    managing.show,
    managing.compare,
    outputs.report,
    outputs.predict,
    outputs.export,
    outputs.rows,
    outputs.settings,
    outputs.trials,
    ui.ui,
    managing.sync,
    managing.delete,
    running.methods,
    running.schema,
    remote.submit,
    remote.logs,
    remote.stop,
    remote.pull,
):
    app.command()(_other)
app.add_typer(cloud.app, name="cluster")
app.add_typer(head.app, name="head", hidden=True)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"regsweep {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    home: Annotated[Path | None, typer.Option(help="Where sweeps are kept.")] = None,
) -> None:
    command = context.invoked_subcommand
    if home and command:
        context.default_map = {command: {"home": home, "down": {"home": home}}}
