"""These commands manage the sweeps of a cluster."""

import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from sweeps.cli.connection import Address, Cluster, reached
from sweeps.cli.options import (
    ArmName,
    AsJson,
    HomePath,
    Name,
    Sets,
    Source,
    StartFrom,
    SweepName,
    Target,
    UnusedHome,
    out,
    print_json,
    say,
)
from sweeps.driver.naming import Asked, find_request
from sweeps.errors import SweepFailed
from sweeps.ledger.snapshot import Snapshot, read_sweep
from sweeps.report.as_json import sweep_object, unstarted_object
from sweeps.report.screen import one_screen
from sweeps.report.summary import print_sweep
from sweeps.spec.request import is_sweep_file
from sweeps.tracking.store import open_home

if TYPE_CHECKING:
    from sweeps.cluster.remote import Remote

Follow = Annotated[
    bool, typer.Option("--follow", "-f", help="Stay until it ends. Ctrl-C leaves it running.")
]


def submit(
    source: Source,
    address: Address = None,
    cluster: Cluster = None,
    target: Target = None,
    name: Name = None,
    sets: Sets = None,
    follow: Follow = False,
    as_json: AsJson = False,
    home: HomePath = None,
    start_from: StartFrom = None,
    arm: ArmName = None,
) -> None:
    """Start a sweep as a job on a Ray cluster. Submitting it again resumes or extends it."""
    asked = Asked(source, target, name, sets or (), start_from, arm)
    found = open_home(home)
    # A mistake in a file is reported before the cluster is reached.
    request = find_request(asked, found) if is_sweep_file(source) else None
    with reached(address, cluster) as remote:
        from sweeps.cluster import transfer

        request = request or find_request(asked, found, remote.stored)
        job = transfer.submit(request, remote, found, say)
        name = request.spec.name
        if not follow and as_json:
            print_json({"name": name, "state": "running", "job": job.id})
        elif not follow:
            print(f"Submitted {name} to {remote.label}.")
            for verb, *rest in (["logs", "--follow"], ["show"], ["stop"], ["pull"]):
                here = found.flags if verb == "pull" else []
                print(f"  {shlex.join(['regsweep', verb, name, *rest, *remote.flags, *here])}")
        else:
            for text in remote.follow(job):
                print(text, end="", file=sys.stderr, flush=True)
            job = remote.jobs.get(job.id)
            if job.status != 0:
                if job.failure and job.status is None:
                    raise SweepFailed(job.failure)
                raise typer.Exit((2 if job.status == 2 else 1) if job.failure else 143)
            show_submitted(name, remote, as_json)


def logs(
    name: SweepName,
    address: Address = None,
    cluster: Cluster = None,
    follow: Follow = False,
    home: UnusedHome = None,
) -> None:
    """Print what a submitted sweep's last job has written."""
    with reached(address, cluster) as remote:
        job = remote.job(name)
        for text in remote.follow(job) if follow else [remote.jobs.log(job.id)]:
            print(text, end="", flush=True)


def stop(
    name: SweepName, address: Address = None, cluster: Cluster = None, home: UnusedHome = None
) -> None:
    """Interrupt a submitted sweep. It keeps its finished trials."""
    with reached(address, cluster) as remote:
        job = remote.job(name)
        if job.ended:
            print(f"{name} is not running.")
        else:
            remote.jobs.stop(job.id)
            print(f"Stopped {name}. Submit it again to resume.")


def pull(
    name: SweepName, address: Address = None, cluster: Cluster = None, home: HomePath = None
) -> None:
    """Copy a submitted sweep to this machine, also while it runs."""
    with reached(address, cluster) as remote:
        from sweeps.cluster import transfer

        sweep = read_sweep(transfer.pull(name, remote, open_home(home), say))
    say(f"Pulled {name} into {sweep.folder.home.path}.")
    if sweep.status.state == "running":
        say("It had not finished, so the copy shows as interrupted. Pull it again later.")
    print_result(sweep, as_json=False)


def show_submitted(name: str, remote: "Remote", as_json: bool, whole: bool = False) -> None:
    sweep, job = remote.sweep(name)
    error = remote.why_failed(job) if job and job.failure else None
    if sweep is None:
        unstarted = unstarted_object(name, error)
        if as_json:
            print_json(unstarted)
        else:
            print(f"{name}: {unstarted['state']}\n{error or 'It is reading its data.'}")
        return
    print_result(sweep, as_json, whole)
    if error and error != sweep.status.error:
        say(f"warning: its last submission failed: {error}")


def print_result(sweep: Snapshot, as_json: bool, whole: bool = False) -> None:
    """Print a sweep. A finished one takes one screen, unless the `whole` of it is asked for."""
    if as_json:
        print_json(sweep_object(sweep))
        return
    warnings: Sequence[str] = sweep.advice
    if sweep.conclusion and not whole:
        screen = one_screen(sweep)
        screen.print(out())
        warnings = screen.warnings
    else:
        print_sweep(out(), sweep)
    for warning in warnings:
        say(f"warning: {warning}")
