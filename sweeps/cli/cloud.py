"""`regsweep cluster`: the machines of a cluster.yaml."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.connection import reached
from sweeps.cli.options import HomePath, Yes, say
from sweeps.errors import BadInput, SweepFailed, listing
from sweeps.tracking.store import open_home

app = typer.Typer(help="Check, start or end a cluster on AWS.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="The cluster's file.")]
_DEFAULT = Path("cluster.yaml")


@app.command()
def check(file: File = _DEFAULT, home: HomePath = None) -> None:
    """Validate the file, offline, and say what you must still supply."""
    from sweeps.cluster.config import ClusterFile

    cluster = ClusterFile.read(file)
    print(f"{file} has no mistakes. It starts " + "\n".join(cluster.machines()))
    print("You supply:")
    for need in (
        *cluster.blanks(),
        "AWS credentials that may manage EC2 and create an IAM role; see docs/cluster.md",
        "a quota for these instances in that region",
        "ssh and rsync on this machine",
    ):
        print(f"  {need}")


@app.command()
def up(file: File = _DEFAULT, yes: Yes = False, home: HomePath = None) -> None:
    """Start the head, after asking. Workers start when a sweep needs them."""
    from sweeps.cluster import launcher
    from sweeps.cluster.config import ClusterFile

    if blanks := (cluster := ClusterFile.read(file)).blanks():
        raise BadInput(f"{file}: fill in the {'; '.join(blanks)}.")
    say("This starts, at your cost, " + "\n".join(cluster.machines()))
    if launcher.head_address(cluster):
        say("It is up already. This restarts it, which interrupts any running sweep.")
    if not yes:
        typer.confirm("Go ahead?", abort=True, err=True)
    launcher.up(cluster)
    submit = shlex.join(["regsweep", "submit", "SWEEP.yaml", "--cluster", str(file)])
    print(f"{cluster.name} is up. Next: {submit}")


@app.command()
def down(file: File = _DEFAULT, yes: Yes = False, home: HomePath = None) -> None:
    """End all its machines, after naming the sweeps that have not been pulled."""
    from sweeps.cluster import launcher, transfer
    from sweeps.cluster.config import ClusterFile

    cluster = ClusterFile.read(file)
    try:
        with reached(None, file) as remote:
            if names := transfer.not_pulled(remote, open_home(home)):
                say(
                    f"warning: not pulled in their present state: {listing(names)}. They end with "
                    "the head, unless they have a `storage`."
                )
    except (BadInput, SweepFailed) as error:
        say(f"warning: its sweeps cannot be listed, and end with the head: {error}")
    if not yes:
        typer.confirm(f"End all machines of {cluster.name}?", abort=True, err=True)
    launcher.down(cluster)
    print(f"{cluster.name} is down.")
