"""These commands manage the sweeps in a home folder."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.connection import Address, Cluster, reached
from sweeps.cli.options import AsJson, HomePath, SweepName, Verbose, Yes, out, print_json, say
from sweeps.cli.remote import show_submitted
from sweeps.cli.results import print_result
from sweeps.driver.project import changes_to_warn_of
from sweeps.driver.start import synchronize
from sweeps.errors import BadInput, SweepFailed
from sweeps.ledger.snapshot import read_sweep, readable_sweeps
from sweeps.report.summary import print_list, print_trial
from sweeps.tracking.deletion import delete_sweep
from sweeps.tracking.store import Store, open_home


def list_sweeps(
    home: HomePath = None, as_json: AsJson = False, address: Address = None, cluster: Cluster = None
) -> None:
    """List the sweeps in the home folder, or on a cluster."""
    if address or cluster:
        with reached(address, cluster) as remote:
            sweeps = remote.listed()
            none = f"on {remote.label}. Start one with `regsweep submit`"
    else:
        found = open_home(home)
        sweeps = [sweep.listed for sweep in readable_sweeps(found, say)]
        none = f"in {found.path}. Start one with `regsweep run`"
    if as_json:
        keys = {"name", "state", "trials", "metric", "best", "final", "labels"}
        print_json([sweep.model_dump(include=keys) for sweep in sweeps])
    elif sweeps:
        print_list(out(), sweeps)
    else:
        print(f"No sweeps {none}.")


def show(
    name: SweepName,
    home: HomePath = None,
    as_json: AsJson = False,
    address: Address = None,
    cluster: Cluster = None,
    trial: Annotated[
        int | None, typer.Option(min=0, help="Show this trial, with its error and what it printed.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show the whole result, and not only one screen.")
    ] = False,
) -> None:
    """Show a sweep's progress or result, also while it runs."""
    if trial is not None:
        if address or cluster or as_json:
            raise BadInput("--trial prints text, for a sweep on this machine. See `regsweep pull`.")
        print_trial(out(), read_sweep(open_home(home).existing(name)), trial)
        return
    if address or cluster:
        with reached(address, cluster) as remote:
            show_submitted(name, remote, as_json, verbose)
        return
    sweep = read_sweep(open_home(home).existing(name))
    changes = changes_to_warn_of(sweep)
    print_result(sweep, as_json, verbose)
    if changes:
        say(f"warning: {changes}")


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A sweep, as `list` shows it.")],
    second: Annotated[str, typer.Argument(metavar="B", help="The sweep to measure against A.")],
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Show how two sweeps differ in their settings and results."""
    both = [read_sweep(open_home(home).existing(name)) for name in (first, second)]
    from sweeps.report.two_sweeps import comparison_object, print_comparison

    if as_json:
        print_json(comparison_object(*both))
    else:
        print_comparison(out(), *both)


def sync(name: SweepName, home: HomePath = None, verbose: Verbose = False) -> None:
    """Bring MLflow up to date. It writes to MLFLOW_TRACKING_URI, else to the sweep's store."""
    sweep = read_sweep(open_home(home).existing(name))
    if sweep.state in ("running", "waiting"):
        raise BadInput(f"the sweep {name!r} is {sweep.state}, and keeps MLflow up to date itself.")
    store = Store.chosen(sweep.folder.home, None, Path.cwd())
    if "MLFLOW_TRACKING_URI" not in os.environ:
        store = Store(store.home, sweep.status.start.tracking_uri)
    if not synchronize(sweep.folder, store, say, verbose):
        raise SweepFailed("MLflow is not up to date.")
    print(f"MLflow at {store.label} is up to date with {name}.")


def delete(
    name: SweepName,
    yes: Yes = False,
    keep_runs: Annotated[bool, typer.Option("--keep-runs", help="Leave MLflow alone.")] = False,
    home: HomePath = None,
    address: Address = None,
    cluster: Cluster = None,
) -> None:
    """Remove a sweep, its model and its MLflow runs, after asking. A copy in `storage` stays."""
    if address or cluster:
        if keep_runs:
            raise BadInput("--keep-runs is for sweeps on this machine.")
        with reached(address, cluster) as remote:
            what = f"{name} and its MLflow runs on {remote.label}"
            _confirm(what, yes)
            remote.delete(name)
    else:
        folder = open_home(home).existing(name)
        folder.batch.refuse_other_job()
        if folder.is_driven():
            raise BadInput(f"the sweep {name!r} is running. Stop it first.")
        what = str(folder.path) if keep_runs else f"{folder.path} and its MLflow runs"
        _confirm(what, yes)
        delete_sweep(folder, keep_runs)
    print(f"Deleted {what}.")


def _confirm(what: str, yes: bool) -> None:
    if not yes:
        typer.confirm(f"Delete {what}?", abort=True, err=True)
