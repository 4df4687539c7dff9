"""The jobs of `submit`, `show`, `list`, `pull` and `delete` run these commands on a cluster."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.options import HomePath
from sweeps.cli.results import print_result
from sweeps.cluster import answers
from sweeps.cluster.parcel import unpacked
from sweeps.cluster.ssh import listens
from sweeps.driver.naming import queued_request
from sweeps.driver.start import run_request
from sweeps.errors import BadInput, SweepFailed
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.progress import Progress
from sweeps.report.summary import state_line
from sweeps.tracking.server import serving
from sweeps.tracking.store import Store

app = typer.Typer()


@app.command()
def run() -> None:
    home = answers.head_home()
    with unpacked(Path.cwd(), home) as request, Progress() as progress:
        # A second node on this machine would delete the job's folder, to unpack it anew.
        os.chdir(Path.home())
        folder = home.sweep(request.spec.name)
        run_request(request, folder, progress, verbose=False)
    print(state_line(read_sweep(folder)))


@app.command()
def batch(name: str, home: HomePath = None) -> None:
    """Run a sweep that `submit --slurm` has stored, within its allocation."""
    folder = Home.find(home).existing(name)
    try:
        with Progress() as progress:
            run_request(queued_request(folder), folder, progress, verbose=False)
    except (BadInput, SweepFailed, ConnectionError) as error:
        folder.batch.update(error=str(error))
        raise
    print_result(read_sweep(folder), as_json=False)


@app.command()
def answer(
    question: answers.Question, name: Annotated[str | None, typer.Argument()] = None
) -> None:
    answers.answer(question, name)


@app.command()
def mlflow() -> None:
    """Serve the head's own MLflow store, for as long as Ray runs here."""
    from sweeps.cluster.launcher import GCS_PORT, MLFLOW_PORT

    with serving(Store(answers.head_home(), None), MLFLOW_PORT) as (_, server):
        while server.poll() is None and listens(GCS_PORT):
            time.sleep(1)
