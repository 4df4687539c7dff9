"""A sweep's one record: a SQLite file that only its driver writes."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from sweeps.errors import BadInput
from sweeps.records import Confirmation, Header, Status, Trial

FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE sweep (header TEXT NOT NULL, status TEXT NOT NULL);
CREATE TABLE trials (number INTEGER PRIMARY KEY, state TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE confirmations (
    number INTEGER PRIMARY KEY, state TEXT NOT NULL, record TEXT NOT NULL, payload BLOB
);
CREATE TABLE weights (trial INTEGER PRIMARY KEY, safetensors BLOB NOT NULL);
"""


class Ledger:
    """Each method that writes is one transaction."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)
        try:
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise BadInput(
                    f"{path} has format {version}, and this regsweep reads up to "
                    f"{FORMAT_VERSION}. Upgrade regsweep to open it."
                )
            self.header = Header.model_validate_json(self._one("SELECT header FROM sweep"))
        except sqlite3.DatabaseError as error:
            self._db.close()
            raise BadInput(f"{path} is damaged ({error}). Restore it from a copy.") from None
        except BadInput:
            self._db.close()
            raise

    @staticmethod
    def create(path: Path, header: Header, status: Status) -> None:
        """The file appears whole or not at all."""
        partial = path.with_suffix(".new")
        partial.unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(partial)) as db:
            db.executescript(_SCHEMA)
            with db:
                records = (header.model_dump_json(), status.model_dump_json())
                db.execute("INSERT INTO sweep VALUES (?, ?)", records)
            # With a write-ahead log, readers and the driver never wait for each other.
            db.execute("PRAGMA journal_mode = wal")
        partial.replace(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads in this block see one moment of a running sweep."""
        with self._db:
            self._db.execute("BEGIN")
            yield

    def status(self) -> Status:
        return Status.model_validate_json(self._one("SELECT status FROM sweep"))

    def set_status(self, status: Status) -> None:
        with self._db:
            self._db.execute("UPDATE sweep SET status = ?", (status.model_dump_json(),))

    def trials(self) -> list[Trial]:
        rows = self._db.execute("SELECT record FROM trials ORDER BY number")
        return [Trial.model_validate_json(record) for (record,) in rows]

    def trial(self, number: int) -> Trial:
        return Trial.model_validate_json(
            self._one("SELECT record FROM trials WHERE number = ?", number)
        )

    def ended(self, table: str) -> list[int]:
        """The numbers of the `trials` or `confirmations` that have an outcome."""
        rows = self._db.execute(f"SELECT number FROM {table} WHERE state != 'pending' ORDER BY 1")
        return [number for (number,) in rows]

    def write_trials(self, trials: Iterable[Trial], best: tuple[int, bytes] | None = None) -> None:
        """Add or replace trials. `best` is a new best trial's number and weights."""
        rows = [(trial.number, trial.state, trial.model_dump_json()) for trial in trials]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", rows)
            if best:
                self._db.execute("DELETE FROM weights")
                self._db.execute("INSERT INTO weights VALUES (?, ?)", best)

    def confirmations(self) -> list[Confirmation]:
        rows = self._db.execute("SELECT record FROM confirmations ORDER BY number")
        return [Confirmation.model_validate_json(record) for (record,) in rows]

    def confirmation(self, number: int) -> Confirmation:
        record = self._one("SELECT record FROM confirmations WHERE number = ?", number)
        return Confirmation.model_validate_json(record)

    def write_confirmations(self, runs: Iterable[tuple[Confirmation, bytes | None]]) -> None:
        """Add or replace confirmations, each with its test outputs, or its weights if KEPT."""
        rows = [(run.number, run.state, run.model_dump_json(), outputs) for run, outputs in runs]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO confirmations VALUES (?, ?, ?, ?)", rows)

    def payload(self, confirmation: int) -> bytes:
        return self._one("SELECT payload FROM confirmations WHERE number = ?", confirmation)

    def weights(self, trial: int) -> bytes:
        return self._one("SELECT safetensors FROM weights WHERE trial = ?", trial)

    def _one(self, query: str, *values: int) -> Any:
        return self._db.execute(query, values).fetchone()[0]
