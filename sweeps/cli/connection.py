"""This module defines the flags that name a cluster, and connects to that cluster."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeps.errors import BadInput

if TYPE_CHECKING:
    from sweeps.cluster.remote import Remote

Address = Annotated[
    str | None, typer.Option(metavar="URL", help="A Ray cluster's dashboard, on port 8265.")
]
Cluster = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A cluster.yaml, whose cluster is up.")
]


@contextlib.contextmanager
def reached(address: str | None, cluster: Path | None) -> Iterator["Remote"]:
    if address and cluster:
        raise BadInput("give --address or --cluster, not both.")
    address = address or os.environ.get("RAY_API_SERVER_ADDRESS")
    if not address and not cluster:
        raise BadInput(
            "name the cluster, with --address URL or --cluster cluster.yaml. For Slurm, `submit` "
            "takes --slurm, and the other commands the --home that it had."
        )
    from sweeps.cluster.jobs import Jobs
    from sweeps.cluster.remote import Remote

    if cluster is None:
        jobs = Jobs(str(address))
        yield Remote(jobs, f"the cluster at {jobs.address}", ["--address", jobs.address])
        return
    from sweeps.cluster import launcher
    from sweeps.cluster.config import ClusterFile

    with launcher.connected(ClusterFile.read(cluster)) as remote:
        yield remote
