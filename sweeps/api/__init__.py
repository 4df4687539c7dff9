"""This package is the Python interface."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sweeps.api.result import Result
from sweeps.driver.naming import Asked, find_request
from sweeps.driver.start import run_request
from sweeps.errors import SweepFailed
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.progress import Progress
from sweeps.spec.request import Source
from sweeps.system.environment import check_platform
from sweeps.tracking.store import open_home

if TYPE_CHECKING:
    from sweeps.data.reading.in_memory import InMemory

__all__ = ["Result", "load", "run"]

_DATA_KEYS = ("data", "source", "test_source")


def run(
    path_or_spec: "Source | InMemory",
    home: str | os.PathLike[str] | None = None,
    *,
    target: str | Sequence[str] | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    verbose: bool = False,
    start_from: str | None = None,
    arm: str | None = None,
) -> Result:
    """Run a sweep to its end. The same call resumes it, or returns it at once if it has finished.

    `path_or_spec` is a sweep file, its content as a dictionary, or the data itself: a path or
    a data frame with its `target`, or arrays (x, y). These two may also be a dictionary's
    `data.source` and `data.test_source`, and are copied into the home folder.
    It may also name a stored sweep, or with `start_from` a new one that reuses a stored one.
    `overrides` are "KEY=VALUE", as for --set, and `arm` is as --arm.
    `verbose` shows the logs of Ray and MLflow.
    Raises BadInput before anything starts, and SweepFailed if there is no result.
    """
    check_platform()
    found = open_home(home)
    source, implied_target = _on_disk(path_or_spec, found)
    if target is not None and not isinstance(target, str):
        overrides = [*overrides, f"data.target={json.dumps([*target])}"]
        target = None
    asked = Asked(source, target or implied_target, name, overrides, start_from, arm)
    request = find_request(asked, found)
    folder = found.sweep(request.spec.name)
    with Progress() as progress:
        try:
            run_request(request, folder, progress, verbose)
        except SweepFailed as error:
            error.sweep = folder.name
            raise
    return Result(read_sweep(folder))


def load(name: str, home: str | os.PathLike[str] | None = None) -> Result:
    """Read a stored sweep as it stands now, also while it runs."""
    return Result(read_sweep(open_home(home).existing(name)))


def _on_disk(given: Any, home: Home) -> tuple[Any, str | None]:
    """Replace any data in memory by a file, and also return the target that this data implies."""
    if isinstance(given, Mapping):
        kept = {key: _on_disk(given[key], home) for key in _DATA_KEYS if key in given}
        target = next((target for _, target in kept.values()), None)
        return {**given, **{key: inner for key, (inner, _) in kept.items()}}, target
    if not isinstance(given, tuple) and not hasattr(given, "columns"):
        return given, None
    from sweeps.data.reading.in_memory import keep

    return keep(given, home.path / "data")
