"""Every output passes this one check: it must not replace anything that a sweep reads."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from sweeps.api.writing.inputs import SweepInputs
from sweeps.api.writing.target import Target, exists, is_folder, is_same
from sweeps.errors import BadInput
from sweeps.ledger.home import Home
from sweeps.ledger.outputs import RECORD_FILE, OwnOutputs
from sweeps.spec import limits
from sweeps.spec.request import is_sweep_file
from sweeps.spec.yaml_text import parse_yaml

_STORED_IN_A_HOME = ("sweeps", "mlflow", "ui.log", RECORD_FILE)
# A report, and the CSV of `trials`, of `rows` and of `predict`, begin like this.
_OUTPUT_START = re.compile(
    rb"\s*<!doctype html>.*: regsweep report</title>"
    rb"|number,arm,split,state,value\b"
    rb"|([^\n]*,)?prediction[,_\r\n]",
    re.DOTALL,
)


def refuse_inputs(path: Path, home: Home, rows: Path | None = None, is_open: bool = False) -> None:
    """Raise BadInput if writing to `path` would change what a sweep in this home reads.

    `rows` is the file or folder that is being predicted. `is_open` says that the shell has opened
    the file for this command's output.
    """
    target = Target(path)
    is_output = is_open or _is_output(target, home)
    cause = next(_causes(target, home, rows, is_output), None)
    if cause:
        raise BadInput(f"{path} {cause}. Nothing was written. Choose another path.")


def _causes(target: Target, home: Home, rows: Path | None, is_output: bool) -> Iterator[str]:
    if rows and _is_predicted(target, rows, is_output):
        yield "would overwrite the rows to predict"
    if _is_stored(target, home):
        yield "is where regsweep itself stores sweeps"
    sweeps = {}
    for name in home.names():
        # A damaged sweep must not keep the others from being read.
        with contextlib.suppress(BadInput, OSError, sqlite3.Error):
            sweeps[name] = SweepInputs(home.sweep(name), target)
    for name, inputs in sweeps.items():
        if role := inputs.role(is_output):
            yield f"{role} of the sweep {name!r}"
    if is_output or not target.is_file:
        return
    if _is_a_sweep_file(target):
        yield "is a sweep file"
    for name, inputs in sweeps.items():
        if place := inputs.place_in_project():
            yield (
                f"is a file of yours in {place}, the project of the sweep {name!r}, whose trials "
                "may read it"
            )


def _is_output(target: Target, home: Home) -> bool:
    outputs = OwnOutputs(home)
    if outputs.includes(target.real):
        return True
    # A table of the user's may well begin so, and this counts only for want of a record.
    return not outputs.can_record() and _OUTPUT_START.match(target.start(4096)) is not None


def _is_predicted(target: Target, rows: Path, is_output: bool) -> bool:
    if target.is_same(rows):
        return True
    if is_output or not (target.is_file and is_folder(rows)):
        return False
    return target.is_below(rows) or target.is_linked_from(rows)


def _is_stored(target: Target, home: Home) -> bool:
    """Say whether regsweep stores the target. Other places in a home are free for the user."""
    for path in (target.real, *target.folders):
        if path.name in _STORED_IN_A_HOME and is_same(path.parent, home.path):
            return True
        # This finds data that was given from Python or fetched from a bucket.
        if re.fullmatch("[0-9a-f]{16}", path.name) and is_same(path.parent, home.path / "data"):
            return True
        # This also finds the sweeps of other homes.
        if path.parent.name == "sweeps" and exists(path / "ledger.sqlite"):
            return True
    if target.real.name == "data" and is_same(target.real.parent, home.path):
        return True
    stored = [home.path / name for name in _STORED_IN_A_HOME]
    if any(target.is_at_or_below(path) for path in stored):
        return True
    has_other_names = target.is_file and target.real.stat().st_nlink > 1
    return has_other_names and any(map(target.is_linked_from, stored))


def _is_a_sweep_file(target: Target) -> bool:
    """Recognize a sweep file by its keys, since it may have been renamed or never run."""
    if not is_sweep_file(target.real):
        return False
    try:
        tree = parse_yaml(target.start(limits.SWEEP_FILE_BYTES), "")
    except BadInput:
        return False
    return isinstance(tree, dict) and not {"data", "objective", "command"}.isdisjoint(tree)
