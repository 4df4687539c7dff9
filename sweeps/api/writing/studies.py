"""This module adds a sweep's trials to Optuna's SQLite file, as a whole study or not at all."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sweeps.api.writing.files import OutputFile
from sweeps.errors import BadInput
from sweeps.ledger.home import Home, sqlite_uri
from sweeps.ledger.outputs import OwnOutputs
from sweeps.ledger.snapshot import Snapshot
from sweeps.search.conversion import sqlite_file, stored_study, to_study
from sweeps.system.staging import staged_in

if TYPE_CHECKING:
    import optuna


def write_study(sweep: Snapshot, storage: str | None) -> "optuna.Study":
    file = sqlite_file(storage) if storage else None
    if storage is None or file is None:
        return to_study(sweep.header, sweep.trials, storage)
    output = OutputFile(file, sweep.folder.home)
    if output.is_stream:
        raise BadInput(f"{storage} cannot hold a study, since it is not a regular file.")
    building = _changing(file, sweep.folder.home) if file.exists() else output.building()
    try:
        with building as partial:
            to_study(sweep.header, sweep.trials, sqlite_uri(partial), label=storage)
    except sqlite3.DatabaseError as error:
        raise BadInput(f"{storage} cannot hold a study: {error}") from None
    return stored_study(sweep.header.name, storage)


@contextlib.contextmanager
def _changing(file: Path, home: Home) -> Iterator[Path]:
    """Yield a copy of a database, and write it back in one transaction.

    The file itself is not replaced, since a dashboard may have it open.
    """
    outputs = OwnOutputs(home)
    was_output = outputs.includes(file)
    with (
        staged_in(file.resolve().parent) as stage,
        contextlib.closing(sqlite3.connect(file)) as original,
        contextlib.closing(sqlite3.connect(stage.output)) as copy,
    ):
        version = original.execute("PRAGMA data_version").fetchone()
        original.backup(copy)
        yield stage.output
        if original.execute("PRAGMA data_version").fetchone() != version:
            raise BadInput(f"another program is writing to {file}. Try again once it has ended.")
        copy.backup(original)
    if was_output:
        outputs.note(file)
