"""The Python interface."""

import os
from collections.abc import Sequence

from sweeps.driver.start import run_request
from sweeps.report.progress import Progress
from sweeps.result import Result
from sweeps.spec.request import Source, read_request
from sweeps.store.home import Home

__all__ = ["Result", "load", "run"]


def run(
    path_or_spec: Source,
    home: str | os.PathLike[str] | None = None,
    *,
    target: str | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    verbose: bool = False,
) -> Result:
    """Run a sweep to its end. The same call resumes it, or returns it at once if it has finished.

    `path_or_spec` is a sweep file, its content as a dictionary, or a table with its `target`.
    `overrides` are "KEY=VALUE", as for --set. `verbose` lets Ray and MLflow speak.
    Raises BadInput before anything starts, and SweepFailed if there is no result.
    """
    request = read_request(path_or_spec, target, name, overrides)
    folder = Home.find(home).sweep(request.spec.name)
    with Progress() as progress:
        run_request(request, folder, progress, verbose)
    return Result(folder)


def load(name: str, home: str | os.PathLike[str] | None = None) -> Result:
    """A stored sweep as it stands now, also while it runs."""
    return Result(Home.find(home).existing(name))
