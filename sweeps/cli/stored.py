"""Commands on the sweeps in a home folder."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sweeps import api
from sweeps.cli.options import AsJson, HomePath, SweepName, Verbose, out, print_json, say
from sweeps.driver.start import synchronize
from sweeps.errors import BadInput, SweepFailed
from sweeps.report.summary import print_list, print_sweep
from sweeps.store.home import Home
from sweeps.store.removal import delete_sweep
from sweeps.store.stored import StoredSweep, read_sweep
from sweeps.store.tracking import Store, runs_link
from sweeps.store.ui import serving


def list_sweeps(home: HomePath = None, as_json: AsJson = False) -> None:
    """List the sweeps in the home folder."""
    found = Home.find(home)
    sweeps = _readable(found)
    if as_json:
        print_json(
            [
                {
                    "name": sweep.folder.name,
                    "state": sweep.state,
                    "trials": sum(trial.state != "pending" for trial in sweep.trials),
                    "metric": sweep.header.metric,
                    "best": sweep.best.value if sweep.best else None,
                }
                for sweep in sweeps
            ]
        )
    elif sweeps:
        print_list(out(), sweeps)
    else:
        print(f"No sweeps in {found.path}. Start one with `regsweep run`.")


def show(name: SweepName, home: HomePath = None, as_json: AsJson = False) -> None:
    """Show a sweep's progress or result, also while it runs."""
    if as_json:
        print_json(api.load(name, home).to_dict())
        return
    sweep = read_sweep(Home.find(home).existing(name))
    print_sweep(out(), sweep)
    for warning in sweep.conclusion.warnings if sweep.conclusion else ():
        say(f"warning: {warning}")


def sync(name: SweepName, home: HomePath = None, verbose: Verbose = False) -> None:
    """Bring MLflow up to date: the store in MLFLOW_TRACKING_URI, else the sweep's own."""
    sweep = read_sweep(Home.find(home).existing(name))
    if sweep.state == "running":
        raise BadInput(f"the sweep {name!r} is running, and keeps MLflow up to date itself.")
    store = Store.chosen(sweep.folder.home, None, Path.cwd())
    if "MLFLOW_TRACKING_URI" not in os.environ:
        store = Store(store.home, sweep.status.tracking_uri)
    if not synchronize(sweep.folder, store, say, verbose):
        raise SweepFailed("MLflow is not up to date.")
    print(f"MLflow at {store.label} is up to date with {name}.")


def delete(
    name: SweepName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    keep_runs: Annotated[bool, typer.Option("--keep-runs", help="Leave MLflow alone.")] = False,
    home: HomePath = None,
) -> None:
    """Remove a sweep, its model and its MLflow runs, after asking."""
    folder = Home.find(home).existing(name)
    if folder.is_driven():
        raise BadInput(f"the sweep {name!r} is running. Stop it first.")
    what = f"{folder.path}{'' if keep_runs else ' and its MLflow runs'}"
    if not yes:
        typer.confirm(f"Delete {what}?", abort=True, err=True)
    delete_sweep(folder, keep_runs)
    print(f"Deleted {what}.")


def ui(
    name: Annotated[str | None, typer.Argument(help="Default: the latest sweep.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 5000, or a free one.")
    ] = None,
    home: HomePath = None,
) -> None:
    """Serve MLflow's pages on this machine, and print the link to a sweep's runs."""
    found = Home.find(home)
    sweeps = [read_sweep(found.existing(name))] if name else _readable(found)
    if not sweeps:
        raise BadInput(f"{found.path} has no sweeps to show. Start one with `regsweep run`.")
    sweep = sweeps[-1]
    if (tracked := sweep.tracked) is None:
        raise BadInput(f"{sweep.folder.name!r} is not in MLflow yet. Try `regsweep sync`.")
    if (store := Store(found, tracked.uri)).is_server:
        print(runs_link(store.shown, tracked))
        return
    say("Starting MLflow's server…")
    with serving(store, port) as (address, server):
        print(runs_link(address, tracked), flush=True)
        say("Press Ctrl-C to stop it.")
        server.wait()


def _readable(home: Home) -> list[StoredSweep]:
    """Oldest first. One ledger that cannot be read does not hide the others."""
    sweeps = []
    for name in home.names():
        try:
            sweeps.append(read_sweep(home.sweep(name)))
        except BadInput as error:
            say(f"warning: {error}")
    return sorted(sweeps, key=lambda sweep: sweep.header.created)
