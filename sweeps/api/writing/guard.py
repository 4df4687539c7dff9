"""The one check that every output passes: it must not replace anything that a sweep reads."""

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
# How a report, and the CSV of `trials` and of `rows`, begin.
_KNOWN_START = re.compile(
    rb"\s*<!doctype html>.*: regsweep report</title>"
    rb"|number,arm,split,state,value\b"
    rb"|row,part,prediction",
    re.DOTALL,
)
_PREDICTIONS_START = re.compile(rb"([^\n]*,)?prediction[,_\r\n]")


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
        role = inputs.role(is_output)
        if role:
            yield f"{role} of the sweep {name!r}"
    if is_output or not target.is_file:
        return
    if _is_a_sweep_file(target):
        yield "is a sweep file"
    for name, inputs in sweeps.items():
        role = inputs.role_in_project()
        if role:
            yield f"{role} of the sweep {name!r}, whose trials may read it"


def _is_output(target: Target, home: Home) -> bool:
    outputs = OwnOutputs(home)
    if outputs.includes(target.real):
        return True
    if outputs.once_included(target.real):
        return False
    # Older releases recorded nothing, and neither does a read-only home.
    start = target.start(4096)
    if _KNOWN_START.match(start):
        return True
    # A table of the user's may well have such a column, so this counts only for want of a record.
    return not outputs.can_record() and bool(_PREDICTIONS_START.match(start))


def _is_predicted(target: Target, rows: Path, is_output: bool) -> bool:
    if target.is_same(rows):
        return True
    if is_output or not (target.is_file and is_folder(rows)):
        return False
    return target.is_below(rows) or target.is_linked_from(rows)


def _is_stored(target: Target, home: Home) -> bool:
    """Other places in a home are free, and a home may also be the user's own folder."""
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
    if any(target.is_same(path) or target.is_below(path) for path in stored):
        return True
    has_other_names = target.is_file and target.real.stat().st_nlink > 1
    return has_other_names and any(map(target.is_linked_from, stored))


def _is_a_sweep_file(target: Target) -> bool:
    """Recognize one by its keys, since it may have been renamed, or not have been run yet."""
    if not is_sweep_file(target.real):
        return False
    try:
        tree = parse_yaml(target.start(limits.SWEEP_FILE_BYTES), "")
    except BadInput:
        return False
    return isinstance(tree, dict) and not {"data", "objective", "command"}.isdisjoint(tree)
