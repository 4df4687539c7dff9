"""This module answers `list`, `show`, `pull` and `delete` on a cluster's head.

Each runs as a short job that prints its answer, since a job's log is the only way back to the
client.
"""

import base64
import contextlib
import os
import time
from pathlib import Path
from typing import Literal

from sweeps.errors import BadInput, SweepFailed
from sweeps.ledger.archive import archive
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import Listed, read_sweep, readable_sweeps
from sweeps.ledger.tracked import Tracked
from sweeps.records import Confirmation, Header, Record, Status, SweepState, Trial
from sweeps.tracking.deletion import delete_sweep
from sweeps.tracking.store import open_home

Question = Literal["list", "show", "pull", "delete"]
MARK = "regsweep answers: "

_SECONDS_TO_KEEP_LOGS = 600


class Shown(Record):
    header: Header
    status: Status
    state: SweepState
    trials: list[Trial]
    confirmations: list[Confirmation]


class Answer(Record):
    home: str
    names: list[str]
    error: str | None = None
    listed: list[Listed] = []
    shown: Shown | None = None
    tracked: Tracked | None = None
    archive: str | None = None  # in Base64


def head_home() -> Home:
    """Return the head's home folder, which is outside the job's folder that Ray removes."""
    return open_home(Path.home() / os.environ.get("REGSWEEP_HOME", "regsweep-runs"))


def answer(question: Question, name: str | None) -> Answer:
    _remove_old_logs()
    home = head_home()
    known = Answer(home=str(home.path), names=home.names())
    if question == "list":
        return known.model_copy(update={"listed": [s.listed for s in readable_sweeps(home, print)]})
    if name is None or name not in known.names:
        return known
    folder = home.sweep(name)
    try:
        if question == "delete":
            delete_sweep(folder, keep_runs=False)
            return known
        if question == "pull":
            found: dict[str, object] = {"archive": base64.b64encode(archive(folder)).decode()}
        else:
            found = {"shown": Shown.model_validate(read_sweep(folder), from_attributes=True)}
    except (BadInput, SweepFailed) as error:
        return known.model_copy(update={"error": str(error)})
    return known.model_copy(update=found | {"tracked": Tracked.read(folder)})


def _remove_old_logs() -> None:
    """Delete the logs of earlier answers, which Ray keeps and which can hold whole sweeps."""
    with contextlib.suppress(OSError):
        for log in Path("/dev/stdout").resolve().parent.glob("job-driver-regsweep-answer-*.log"):
            if log.stat().st_mtime < time.time() - _SECONDS_TO_KEEP_LOGS:
                log.unlink()
