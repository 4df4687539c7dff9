"""These commands manage the sweeps of a cluster."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeps.cli import slurm as on_slurm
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
    print_json,
    say,
)
from sweeps.cli.results import print_result
from sweeps.driver.naming import Asked, find_request
from sweeps.errors import BadInput, SweepFailed
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.as_json import unstarted_object
from sweeps.spec.request import is_sweep_file
from sweeps.tracking.store import open_home

if TYPE_CHECKING:
    from sweeps.cluster.remote import Remote

Follow = Annotated[
    bool, typer.Option("--follow", "-f", help="Stay until it ends. Ctrl-C leaves it running.")
]
Slurm = Annotated[
    str | None,
    typer.Option(metavar="OPTIONS", help="Run it as a Slurm job, with these options for sbatch."),
]


def submit(
    source: Source,
    address: Address = None,
    cluster: Cluster = None,
    slurm: Slurm = None,
    target: Target = None,
    name: Name = None,
    sets: Sets = None,
    follow: Follow = False,
    as_json: AsJson = False,
    home: HomePath = None,
    start_from: StartFrom = None,
    arm: ArmName = None,
) -> None:
    """Start a sweep under Slurm or on a Ray cluster. Submitting it again resumes or extends it."""
    asked = Asked(source, target, name, sets or (), start_from, arm)
    found = open_home(home)
    if slurm is not None:
        if address or cluster:
            raise BadInput("give only one of --slurm, --address and --cluster.")
        on_slurm.submit(find_request(asked, found), found, slurm, follow, as_json)
        return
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
    home: HomePath = None,
) -> None:
    """Print what a submitted sweep's last job has written."""
    if folder := _in_slurm(name, address, cluster, home):
        on_slurm.logs(folder, follow)
        return
    with reached(address, cluster) as remote:
        job = remote.job(name)
        for text in remote.follow(job) if follow else [remote.jobs.log(job.id)]:
            print(text, end="", flush=True)


def stop(
    name: SweepName, address: Address = None, cluster: Cluster = None, home: HomePath = None
) -> None:
    """Interrupt a submitted sweep. It keeps its finished trials."""
    if folder := _in_slurm(name, address, cluster, home):
        on_slurm.stop(folder)
        return
    with reached(address, cluster) as remote:
        job = remote.job(name)
        if job.ended:
            print(f"{name} is not running.")
        else:
            remote.jobs.stop(job.id)
            print(f"Stopped {name}. Submit it again to resume.")


def _in_slurm(
    name: str, address: str | None, cluster: Path | None, home: Path | None
) -> SweepFolder | None:
    return None if address or cluster else on_slurm.submitted_here(name, Home.find(home))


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
