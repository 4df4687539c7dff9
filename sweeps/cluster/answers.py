"""This module answers a client's questions on a cluster's head.

Each runs as a short job that prints its answer into its log. A sweep that is pulled is put beside
that log as a zip file, which Ray's dashboard then serves to whoever has the token.
"""

import contextlib
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from sweeps.cluster.owners import check_owner
from sweeps.errors import BadInput, SweepFailed
from sweeps.ledger.archive import archive
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import Listed, read_sweep, readable_sweeps
from sweeps.ledger.tracked import Tracked
from sweeps.records import Header, Record, Run, Status, SweepState, Trial
from sweeps.tracking.deletion import delete_sweep
from sweeps.tracking.store import open_home
from sweeps.usercode.checksums import file_checksum

Question = Literal["list", "show", "pull", "delete", "may-submit"]
MARK = "regsweep answers: "

_SECONDS_TO_KEEP_LOGS = 600
# The client stops the job when it has the file. This is for a client that has gone.
_SECONDS_TO_OFFER = 600


class Shown(Record):
    header: Header
    status: Status
    state: SweepState
    trials: list[Trial]
    runs: list[Run]


class Offered(Record):
    """A file in the head's log folder."""

    name: str
    size: int
    sha256: str


class Answer(Record):
    home: str
    names: list[str]
    error: str | None = None
    listed: list[Listed] = []
    shown: Shown | None = None
    tracked: Tracked | None = None
    offered: Offered | None = None


def head_home() -> Home:
    """Return the head's home folder, which is outside the job's folder that Ray removes."""
    return open_home(Path.home() / os.environ.get("REGSWEEP_HOME", "regsweep-runs"))


def answer(question: Question, name: str | None) -> None:
    """Print the answer. A job that offers a file then stays until it is stopped."""
    logs = Path("/dev/stdout").resolve().parent
    _remove_old_logs(logs)
    home = head_home()
    known = Answer(home=str(home.path), names=home.names())
    with contextlib.ExitStack() as lasting:
        found: dict[str, object] = {}
        try:
            if question == "list":
                found = {"listed": [sweep.listed for sweep in readable_sweeps(home, print)]}
            elif name in known.names:
                found = _about(question, home.sweep(str(name)), logs, lasting)
        except (BadInput, SweepFailed) as error:
            found = {"error": str(error)}
        print(MARK + known.model_copy(update=found).model_dump_json(), flush=True)
        time.sleep(_SECONDS_TO_OFFER if "offered" in found else 0)


def _about(
    question: Question, folder: SweepFolder, logs: Path, lasting: contextlib.ExitStack
) -> dict[str, object]:
    tracked = Tracked.read(folder)
    if question == "pull":
        return {"offered": lasting.enter_context(_offered(folder, logs)), "tracked": tracked}
    if question == "show":
        shown = Shown.model_validate(read_sweep(folder), from_attributes=True)
        return {"shown": shown, "tracked": tracked}
    check_owner(folder)
    if question == "delete":
        delete_sweep(folder, keep_runs=False)
    return {}


@contextlib.contextmanager
def _offered(folder: SweepFolder, logs: Path) -> Iterator[Offered]:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.NamedTemporaryFile(prefix="regsweep-", suffix=".zip", dir=logs) as file:
        path = Path(file.name)
        archive(folder, path, for_its_owner=True)
        yield Offered(name=path.name, size=path.stat().st_size, sha256=file_checksum(path))


def _remove_old_logs(logs: Path) -> None:
    """Delete the logs of earlier answers, which Ray keeps and which can hold all trials."""
    with contextlib.suppress(OSError):
        for log in logs.glob("job-driver-regsweep-answer-*.log"):
            if log.stat().st_mtime < time.time() - _SECONDS_TO_KEEP_LOGS:
                log.unlink()
