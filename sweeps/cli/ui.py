"""`regsweep ui` serves MLflow's pages here, or reaches them through a tunnel."""

import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from sweeps.cli.connection import Cluster, reached
from sweeps.cli.options import HomePath, say
from sweeps.errors import BadInput
from sweeps.ledger.snapshot import Snapshot, read_sweep, readable_sweeps
from sweeps.ledger.tracked import Tracked
from sweeps.tracking.server import free_port, serving
from sweeps.tracking.store import Store, open_home, runs_link


def ui(
    name: Annotated[str | None, typer.Argument(help="Default: the latest sweep.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 5000, or a free one.")
    ] = None,
    embedded: Annotated[
        bool, typer.Option("--embedded", help="Serve the home's own store, even without sweeps.")
    ] = False,
    cluster: Cluster = None,
    home: HomePath = None,
) -> None:
    """Serve MLflow's pages, and print the link to a sweep's runs."""
    if cluster:
        _through_tunnel(name, cluster, free_port(port))
        return
    found = open_home(home)
    tracked = None
    if not embedded:
        sweeps = [read_sweep(found.existing(name))] if name else readable_sweeps(found, say)
        if not sweeps:
            raise BadInput(f"{found.path} has no sweeps to show. Start one with `regsweep run`.")
        tracked = _tracked(sweeps[-1])
    store = Store.recalled(found, tracked.uri if tracked else None)
    if store.is_server and tracked:
        print(runs_link(store.shown, tracked))
        return
    say("Starting MLflow's server…")
    with serving(store, port) as (address, server):
        _stay(address, tracked, server)


def _through_tunnel(name: str | None, cluster: Path, port: int) -> None:
    from sweeps.cluster import launcher
    from sweeps.cluster.config import ClusterFile

    sweep = None
    if name:
        with reached(None, cluster) as remote:
            sweep, _ = remote.sweep(name)
    head = launcher.head_of(ClusterFile.read(cluster))
    with head.tunnel(launcher.MLFLOW_PORT, port) as (address, ssh):
        _stay(address, _tracked(sweep) if sweep else None, ssh)


def _tracked(sweep: Snapshot) -> Tracked:
    if sweep.tracked is None:
        raise BadInput(f"{sweep.folder.name!r} is not in MLflow yet. Try `regsweep sync`.")
    return sweep.tracked


def _stay(address: str, tracked: Tracked | None, process: subprocess.Popen[Any]) -> None:
    print(runs_link(address, tracked) if tracked else address, flush=True)
    say("Press Ctrl-C to stop it.")
    process.wait()
