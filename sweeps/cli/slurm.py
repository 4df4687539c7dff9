"""What `submit`, `logs` and `stop` do for a sweep that runs as a batch job of Slurm."""

import shlex
import sys

import typer

from sweeps.cli.options import print_json, say
from sweeps.cli.results import print_result
from sweeps.cluster.slurm import watching
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import read_sweep
from sweeps.spec.request import Request


def submitted_here(name: str, home: Home) -> SweepFolder | None:
    """Find the sweep of this name, if it has been given to Slurm."""
    return home.sweep(name) if name in home.names() and home.sweep(name).batch.read() else None


def submit(request: Request, home: Home, options: str, follow: bool, as_json: bool) -> None:
    from sweeps.cluster.slurm import submitting

    folder = home.sweep(request.spec.name)
    logged = folder.batch.log.stat().st_size if folder.batch.log.exists() else 0
    job = submitting.submit(request, folder, options, say)
    if job and not follow and as_json:
        print_json({"name": folder.name, "state": read_sweep(folder).state, "job": job.id})
    elif job and not follow:
        print(f"Submitted {folder.name} as Slurm job {job.id}.")
        for verb, *rest in (["logs", "--follow"], ["show"], ["stop"]):
            print(f"  {shlex.join(['regsweep', verb, folder.name, *rest, *home.flags])}")
    else:
        if job:
            say(f"Submitted {folder.name} as Slurm job {job.id}. Ctrl-C leaves it running.")
            for text in watching.read_log(folder.batch, follow=True, offset=logged):
                print(text, end="", file=sys.stderr, flush=True)
        sweep = read_sweep(folder)
        print_result(sweep, as_json)
        if sweep.state != "finished":
            raise typer.Exit(1 if sweep.state == "failed" else 143)


def logs(folder: SweepFolder, follow: bool) -> None:
    job = folder.batch.look_up()
    if job and job.state == "waiting":
        say(job.text)
    for text in watching.read_log(folder.batch, follow):
        print(text, end="", flush=True)


def stop(folder: SweepFolder) -> None:
    if watching.stop(folder.batch):
        print(f"Stopped {folder.name}. Submit it again to resume.")
    else:
        print(f"{folder.name} is not running as a batch job.")
