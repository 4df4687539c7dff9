"""The jobs of `submit`, `show`, `list`, `pull` and `delete` run these commands on the head."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cluster import answers
from sweeps.cluster.parcel import unpacked
from sweeps.cluster.ssh import listens
from sweeps.driver.start import run_request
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
