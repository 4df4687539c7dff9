"""What the jobs of `submit`, `show`, `list`, `pull` and `delete` run on a cluster's head."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cluster import answers
from sweeps.cluster.parcel import unpack
from sweeps.driver.start import run_request
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.progress import Progress
from sweeps.report.summary import state_line

app = typer.Typer()


@app.command()
def run() -> None:
    home = answers.head_home()
    with tempfile.TemporaryDirectory() as scratch, Progress() as progress:
        request = unpack(Path.cwd(), Path(scratch), home)
        # A second node on this machine would delete the job's folder, to unpack it anew.
        os.chdir(Path.home())
        run_request(request, folder := home.sweep(request.spec.name), progress, verbose=False)
    print(state_line(read_sweep(folder)))


@app.command()
def answer(
    question: answers.Question, name: Annotated[str | None, typer.Argument()] = None
) -> None:
    print(answers.MARK + answers.answer(question, name).model_dump_json())
