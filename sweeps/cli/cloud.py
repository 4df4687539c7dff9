"""`regsweep cluster` checks, starts and ends the machines of a cluster.yaml."""

import contextlib
import shlex
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.options import HomePath, UnusedHome, Yes, say
from sweeps.errors import BadInput, SweepFailed, listing
from sweeps.tracking.store import open_home

app = typer.Typer(
    help="Check, start or end a cluster on AWS, or on your own machines.", no_args_is_help=True
)

File = Annotated[Path, typer.Argument(help="The cluster's file.")]
_DEFAULT = Path("cluster.yaml")


@app.command()
def check(file: File = _DEFAULT, home: UnusedHome = None) -> None:
    """Validate the file, offline, and say what you must still supply."""
    from sweeps.cluster.config import ClusterFile

    provider = ClusterFile.read(file).provider
    print(f"{file} has no mistakes. It starts " + "\n".join(provider.machines()))
    print("You supply:")
    for need in (*provider.blanks(), *provider.needs(), "ssh and rsync on this machine"):
        print(f"  {need}")


@app.command()
def up(file: File = _DEFAULT, yes: Yes = False, home: UnusedHome = None) -> None:
    """Start the cluster, after asking. On AWS, workers start when a sweep needs them."""
    from sweeps.cluster import launcher
    from sweeps.cluster.config import ClusterFile

    cluster = ClusterFile.read(file)
    provider = cluster.provider
    if blanks := provider.blanks():
        raise BadInput(f"{file}: fill in {'; '.join(blanks)}.")
    cost = ", at your cost," if provider.is_rented else ""
    say(f"This starts{cost} " + "\n".join(provider.machines()))
    if not provider.is_rented:
        say("It first stops any Ray that this account runs on them.")
    held = "every sweep on it that has not been pulled"
    with contextlib.suppress(BadInput, SweepFailed), launcher.connected(cluster) as remote:
        sweeps = remote.listed()
        held = f"its sweeps ({listing(s.name for s in sweeps) or 'none so far'})"
        running = listing(s.name for s in sweeps if s.state == "running")
        interruption = f", and interrupts {running}" if running else ""
        say(f"It is up already. This restarts Ray{interruption}.")
    if not yes:
        typer.confirm("Go ahead?", abort=True, err=True)
    launcher.up(cluster, held)
    launcher.wait_for_workers(cluster, say)
    submit = shlex.join(["regsweep", "submit", "SWEEP.yaml", "--cluster", str(file)])
    print(f"{cluster.name} is up. Next: {submit}")


@app.command()
def down(file: File = _DEFAULT, yes: Yes = False, home: HomePath = None) -> None:
    """End the cluster, after naming the sweeps that have not been pulled."""
    from sweeps.cluster import launcher, transfer
    from sweeps.cluster.config import ClusterFile

    cluster = ClusterFile.read(file)
    is_rented = cluster.provider.is_rented
    fate = "end with the head, unless they have a `storage`" if is_rented else "stay on its disk"
    try:
        with launcher.connected(cluster) as remote:
            if names := transfer.not_pulled(remote, open_home(home)):
                say(f"warning: not pulled in their present state: {listing(names)}. They {fate}.")
    except (BadInput, SweepFailed) as error:
        say(f"warning: the head's sweeps cannot be listed. They {fate}. The cause: {error}")
    if not yes:
        what = "End all machines" if is_rented else "Stop Ray on all machines"
        typer.confirm(f"{what} of {cluster.name}?", abort=True, err=True)
    for warning in launcher.down(cluster):
        say(f"warning: {warning}")
    print(f"{cluster.name} is down.")
