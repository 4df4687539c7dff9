"""The ledger: the SQLite file that records a sweep, and that only its driver writes."""

import contextlib
import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, Literal, Self, TypeVar, cast, get_args

from pydantic import TypeAdapter, ValidationError

from sweeps.errors import BadInput
from sweeps.ledger.migrations import FORMAT_VERSION, NEW_TABLES, upgrade, upgrade_run
from sweeps.records import Header, Outcome, Project, Record, Run, Spending, Status, Subject, Trial
from sweeps.system.files import (
    Payload,
    leave_write_ahead_mode,
    link_or_copy,
    opened,
    write_whole,
)
from sweeps.system.lease import Lease

_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE sweep (header TEXT NOT NULL, status TEXT NOT NULL);
CREATE TABLE trials (number INTEGER PRIMARY KEY, state TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE confirmations (
    number INTEGER PRIMARY KEY, state TEXT NOT NULL, record TEXT NOT NULL, payload BLOB
);
CREATE TABLE weights (trial INTEGER PRIMARY KEY, safetensors BLOB NOT NULL);
{NEW_TABLES};
"""
# Only the sweep of a script or a function gets this table.
_TRAININGS = "trainings (key TEXT PRIMARY KEY, outcome TEXT NOT NULL, payload BLOB)"

PAYLOADS_FOLDER = "payloads"
# SQLite refuses a value of 1 GB, and its journal makes large ones slow well before that.
_LARGEST_VALUE = 64 << 20
_PAYLOAD_COLUMNS = {"weights": "safetensors", "confirmations": "payload", "trainings": "payload"}

Table = Literal["trials", "confirmations"]
R = TypeVar("R", bound=Record)
_RUNS: TypeAdapter[Run] = TypeAdapter(Run, config={"defer_build": True})

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


# A reader holds up the driver's next write. Copying a large ledger is the longest read.
_SECONDS_TO_WAIT = 600


def _access(path: Path, only_reads: bool) -> str:
    """Choose how to open a ledger, which may be in a folder that cannot be written to."""
    # Without shared locks, SQLite would take the journal of a driver on another machine for that
    # of a dead one, and roll it back.
    if Lease(path.parent).is_held_elsewhere():
        return "immutable=1"
    may_write = not only_reads or Path(f"{path}-journal").exists()
    if may_write and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return "mode=rw"
    # To read a ledger that is still in write-ahead mode, SQLite would create a log beside it.
    with path.open("rb") as file:
        needs_log = file.read(19)[18:] == b"\x02" and not Path(f"{path}-wal").exists()
    return "immutable=1" if needs_log else "mode=ro"


def _checksum(payload: Payload) -> str:
    with opened(payload) as file:
        return hashlib.file_digest(cast("BufferedReader", file), "sha256").hexdigest()


class Ledger:
    """Reads and writes one ledger. Each method that writes is one transaction.

    A ledger of an older format is upgraded in memory when it is read, and on disk in the same
    transaction as its first write.

    It has SQLite's rollback journal. A write-ahead log needs memory that all its users share, and
    loses data on a network file system.

    A large payload is a file beside the ledger, named by its checksum, and its row holds that name.
    The file is written before the row and removed after it, so a kill leaves no row without one.
    """

    def __init__(self, path: Path, label: str | None = None, only_reads: bool = False) -> None:
        self._label = label or path
        self._payloads = path.parent / PAYLOADS_FOLDER
        self._lease = Lease(path.parent)
        uri = f"{path.as_uri()}?{_access(path, only_reads)}"
        self._db = sqlite3.connect(uri, _SECONDS_TO_WAIT, uri=True)
        try:
            self._version = version = self._one("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise BadInput(
                    f"{self._label} has format {version}, and this regsweep reads up to "
                    f"{FORMAT_VERSION}. Upgrade regsweep to open it."
                )
            self.header = self._parse(Header, self._sweep_row()[0])
        except BaseException:
            self._db.close()
            raise

    @staticmethod
    def create(path: Path, header: Header, status: Status) -> None:
        """Write a new ledger. The file appears whole or not at all."""
        partial = path.with_suffix(".new")
        Ledger.clear(partial)
        Ledger.clear(path)
        with contextlib.closing(sqlite3.connect(partial)) as db:
            db.executescript(_SCHEMA)
            with db:
                records = (header.model_dump_json(), status.model_dump_json())
                db.execute("INSERT INTO sweep VALUES (?, ?)", records)
        partial.replace(path)

    @staticmethod
    def clear(path: Path) -> None:
        """Remove a ledger with its journal files, which a kill may have left behind."""
        for ending in ("", "-journal", "-wal", "-shm"):
            Path(f"{path}{ending}").unlink(missing_ok=True)

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of this ledger, even while the sweep runs."""
        with self.snapshot(), contextlib.closing(sqlite3.connect(path, timeout=30)) as copy:
            self.copy_payloads(path.parent)
            self._db.backup(copy)
            leave_write_ahead_mode(copy)
        with Ledger(path) as copied:
            copied._remove_unused_payloads()

    def copy_payloads(self, folder: Path) -> None:
        """Put the payloads' files beside a ledger in `folder`, as hard links where possible."""
        for name in self._payload_names():
            link_or_copy(self._payloads / name, folder / PAYLOADS_FOLDER / name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Make all reads in the block see the same moment of a running sweep."""
        if self._db.in_transaction:
            yield
            return
        with self._db:
            self._db.execute("BEGIN")
            yield

    def verify(self) -> None:
        """Read all pages, so that nothing is added to a ledger that is damaged further in."""
        found = self._one("PRAGMA quick_check(1)")
        if found != "ok":
            raise self._damaged(found)
        for table in get_args(Table):
            if self._one(f"SELECT count(*) != coalesce(max(number) + 1, 0) FROM {table}"):
                raise self._damaged("a record is missing")
        with self.snapshot():
            for name in self._payload_names():
                self._payload_file(name)

    def status(self) -> Status:
        return self._parse(Status, self._sweep_row()[1])

    def set_status(self, status: Status) -> None:
        with self._writing():
            self._db.execute("UPDATE sweep SET status = ?", (status.model_dump_json(),))

    def note_spending(self, spending: Spending) -> None:
        with self._writing():
            query = "UPDATE sweep SET status = json_set(status, '$.spending', json(?))"
            self._db.execute(query, (spending.model_dump_json(),))

    def trainings(self, ended: bool = False) -> int:
        """Count the trainings that have been asked for, or only those that have `ended`."""
        charged = (
            "NOT coalesce(json_extract(record, '$.reused'), 0) "
            "AND NOT coalesce(json_extract(record, '$.outcome.is_skipped'), 0)"
        )
        if ended:
            charged += " AND state != 'pending'"
        total = "total(coalesce(json_extract(record, '$.trainings'), 1))"
        queries = (f"SELECT {total} FROM {table} WHERE {charged}" for table in get_args(Table))
        return int(sum(map(self._one, queries)))

    def project(self) -> Project | None:
        """Return the list of the snapshot's files, if the sweep has taken one."""
        if "project" not in self._tables():
            return None
        records = self._all("SELECT record FROM project")
        try:
            # Pydantic's own JSON cannot hold the name of a file that is not UTF-8.
            return Project.model_validate(json.loads(records[0])) if records else None
        except ValueError:
            raise self._damaged("its project cannot be read") from None

    def set_project(self, project: Project) -> None:
        record = json.dumps(project.model_dump(exclude_defaults=True))
        with self._writing():
            self._db.execute("DELETE FROM project")
            self._db.execute("INSERT INTO project VALUES (?)", (record,))

    def replace_subject(self, subject: Subject) -> None:
        self.header = self.header.model_copy(update={"subject": subject})
        with self._writing():
            self._db.execute("UPDATE sweep SET header = ?", (self.header.model_dump_json(),))

    def trials(self) -> list[Trial]:
        return [
            self._parse(Trial, x) for x in self._all("SELECT record FROM trials ORDER BY number")
        ]

    def trial(self, number: int) -> Trial:
        return self._parse(Trial, self._one("SELECT record FROM trials WHERE number = ?", number))

    def ended(self, table: Table, first: int = 0) -> list[int]:
        """Return the numbers, from `first` on, of the records that have an outcome."""
        query = f"SELECT number FROM {table} WHERE number >= ? AND state != 'pending' ORDER BY 1"
        return self._all(query, first)

    def begun(self, table: Table, first: int = 0) -> list[int]:
        """Return the numbers, from `first` on, of the pending records that have curves."""
        pending = f"SELECT number FROM {table} WHERE number >= ? AND state = 'pending'"
        return self._all(f"{pending} AND json_extract(record, '$.outcome.epochs') > 0", first)

    def note_curves(self, table: Table, outcomes: Mapping[int, Outcome]) -> None:
        """Give records that are still pending their curves so far."""
        with self._writing():
            self._db.executemany(
                f"UPDATE {table} SET record = json_set(record, '$.outcome', json(?)) "
                "WHERE number = ? AND state = 'pending'",
                [(outcome.model_dump_json(), number) for number, outcome in outcomes.items()],
            )

    def reopen_failed(self) -> None:
        """Make the records that failed pending again."""
        with self._writing():
            for table in get_args(Table):
                self._db.execute(
                    f"UPDATE {table} SET state = 'pending', "
                    "record = json_remove(record, '$.outcome', '$.ended') WHERE state = 'failed'"
                )

    def write_trials(
        self,
        trials: Iterable[Trial],
        best: tuple[int, Payload] | None = None,
        searched: float | None = None,
        held: Iterable[int] = (),
    ) -> None:
        """Add or replace trials. The weights of a new `best` replace all but those `held`."""
        rows = [(trial.number, trial.state, trial.model_dump_json()) for trial in trials]
        weights = (best[0], self._stored(best[1])) if best else None
        with self._writing():
            self._db.executemany("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", rows)
            if searched is not None:
                query = "UPDATE sweep SET status = json_set(status, '$.search.seconds', ?)"
                self._db.execute(query, (searched,))
            if weights:
                others = "DELETE FROM weights WHERE trial NOT IN (SELECT value FROM json_each(?))"
                self._db.execute(others, (json.dumps([*{*held} - {weights[0]}]),))
                self._db.execute("INSERT INTO weights VALUES (?, ?)", weights)
        self._remove_unused_payloads()

    def runs(self) -> list[Run]:
        records = self._all("SELECT record FROM confirmations ORDER BY number")
        return [self._parse_run(record) for record in records]

    def run(self, number: int) -> Run:
        return self._parse_run(
            self._one("SELECT record FROM confirmations WHERE number = ?", number)
        )

    def write_runs(self, runs: Iterable[tuple[Run, Payload | None]]) -> None:
        """Add or replace runs, each with its payload."""
        rows = [
            (run.number, run.state, run.model_dump_json(), self._stored(payload))
            for run, payload in runs
        ]
        with self._writing():
            self._db.executemany("INSERT OR REPLACE INTO confirmations VALUES (?, ?, ?, ?)", rows)
        self._remove_unused_payloads()

    def payload(self, run: int) -> bytes:
        return self._content("confirmations", run)

    def stored_payload(self, run: int) -> Payload:
        """Return a run's payload without loading a large one. Its file lasts as long as its row."""
        return self._as_stored("confirmations", run)

    def with_weights(self) -> list[int]:
        """Return the numbers of the trials whose weights are held."""
        return self._all("SELECT trial FROM weights")

    def weights(self, trial: int) -> Payload:
        return self._as_stored("weights", trial)

    def training_keys(self) -> list[str]:
        return self._all("SELECT key FROM trainings") if "trainings" in self._tables() else []

    def training(self, key: str) -> tuple[Outcome, bytes | None]:
        row = self._one("SELECT rowid FROM trainings WHERE key = ?", key)
        outcome = self._one("SELECT outcome FROM trainings WHERE rowid = ?", row)
        return self._parse(Outcome, outcome), self._content("trainings", row)

    def write_training(self, key: str, outcome: Outcome, payload: bytes | None) -> None:
        row = key, outcome.model_dump_json(), self._stored(payload)
        with self._writing():
            self._db.execute(f"CREATE TABLE IF NOT EXISTS {_TRAININGS}")
            self._db.execute("INSERT OR REPLACE INTO trainings VALUES (?, ?, ?)", row)

    def forget_trainings(self) -> None:
        """Remove the runs of a script or a function, and what they have shown of its rows."""
        with self._writing():
            self._db.execute("DROP TABLE IF EXISTS trainings")
        self.replace_subject(self.header.subject.model_copy(update={"predicted": None}))
        self._remove_unused_payloads()

    def rewrite_files(self, change: Callable[[IO[bytes], Path], None]) -> None:
        """Have `change` write each zip file of a trial's files anew, and erase the old one."""
        kept = "confirmations WHERE json_extract(record, '$.role') = 'kept' AND payload NOT NULL"
        changed = self._payloads.with_name("changed.zip")
        with self._writing():
            for table, rows in {"weights": "weights", "confirmations": kept}.items():
                update = f"UPDATE {table} SET {_PAYLOAD_COLUMNS[table]} = ? WHERE rowid = ?"
                for row in self._all(f"SELECT rowid FROM {rows}"):
                    with opened(self._as_stored(table, row)) as old:
                        change(old, changed)
                    self._db.execute(update, (self._stored(changed), row))
                    changed.unlink()
        self._db.execute("VACUUM")
        self._remove_unused_payloads()

    def _stored(self, payload: Payload | None) -> bytes | str | None:
        """Return what a row holds for a payload: its content, or the name of its new file."""
        if isinstance(payload, Path) and payload.stat().st_size <= _LARGEST_VALUE:
            return payload.read_bytes()
        if not isinstance(payload, Path) and (not payload or len(payload) <= _LARGEST_VALUE):
            return payload
        name = _checksum(payload)
        if isinstance(payload, bytes):
            write_whole(self._payloads / name, payload)
        else:
            link_or_copy(payload, self._payloads / name)
        return name

    def _as_stored(self, table: str, row: int) -> Payload:
        # The snapshot keeps the driver from replacing the row, and so from removing its file.
        with self.snapshot():
            value = self._one(f"SELECT {_PAYLOAD_COLUMNS[table]} FROM {table} WHERE rowid = ?", row)
            if not isinstance(value, str):
                return value
            file = self._payload_file(value)
            if _checksum(file) != value:
                raise self._damaged(f"{PAYLOADS_FOLDER}/{value} has changed")
        return file

    def _content(self, table: str, row: int) -> bytes:
        with self.snapshot():
            payload = self._as_stored(table, row)
            return payload.read_bytes() if isinstance(payload, Path) else payload

    def _tables(self) -> list[str]:
        return self._all("SELECT name FROM sqlite_master WHERE type = 'table'")

    def _payload_file(self, name: str) -> Path:
        if not (name.isalnum() and (self._payloads / name).is_file()):
            raise self._damaged(f"{PAYLOADS_FOLDER}/{name} is missing")
        return self._payloads / name

    def _payload_names(self) -> set[str]:
        names: set[str] = set()
        for table in _PAYLOAD_COLUMNS.keys() & self._tables():
            column = _PAYLOAD_COLUMNS[table]
            names.update(self._all(f"SELECT {column} FROM {table} WHERE typeof({column}) = 'text'"))
        return names

    def _remove_unused_payloads(self) -> None:
        if self._payloads.is_dir():
            used = self._payload_names()
            for file in self._payloads.iterdir():
                if file.name not in used:
                    # A network file system may hold on to a file that was open a moment ago.
                    with contextlib.suppress(OSError):
                        file.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        self._lease.renew()
        leave_write_ahead_mode(self._db)
        # An earlier header may hold what is private, which must not stay in a freed page.
        self._db.execute("PRAGMA secure_delete = on")
        with self._db:
            if self._one("PRAGMA user_version") < FORMAT_VERSION:
                self._db.execute("UPDATE sweep SET header = ?, status = ?", self._sweep_row())
                upgraded = [(run.model_dump_json(), run.number) for run in self.runs()]
                self._db.executemany(
                    "UPDATE confirmations SET record = ? WHERE number = ?", upgraded
                )
                self._db.execute(NEW_TABLES)
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield

    def _sweep_row(self) -> tuple[str, str]:
        """Return the header and the status as JSON of the present format."""
        # One query, since the driver may upgrade the file between two.
        query = "SELECT json_array(user_version, header, status) FROM sweep, pragma_user_version"
        try:
            version, header, status = json.loads(self._one(query))
            if version < FORMAT_VERSION:
                trees = upgrade(version, json.loads(header), json.loads(status))
                # Passing through the records drops the fields that are no longer stored.
                header = Header.model_validate(trees[0]).model_dump_json()
                status = Status.model_validate(trees[1]).model_dump_json()
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self._damaged("its header cannot be read") from None
        return header, status

    def _all(self, query: str, *values: int | str) -> list[Any]:
        try:
            return [value for (value,) in self._db.execute(query, values)]
        except sqlite3.DatabaseError as error:
            # Text that is not UTF-8 has no code. A full disk or a lock is no damage.
            if getattr(error, "sqlite_errorcode", _DAMAGE[0]) & 0xFF in _DAMAGE:
                raise self._damaged(error) from None
            raise

    def _one(self, query: str, *values: int | str) -> Any:
        found = self._all(query, *values)
        if not found:
            raise self._damaged("a record is missing")
        return found[0]

    def _parse(self, kind: type[R], record: str) -> R:
        try:
            return kind.model_validate_json(record)
        except ValidationError:
            raise self._damaged(f"a {kind.__name__.lower()} cannot be read") from None

    def _parse_run(self, record: str) -> Run:
        try:
            if self._version < FORMAT_VERSION:
                record = json.dumps(upgrade_run(json.loads(record), self.header, self.trial))
            return _RUNS.validate_json(record)
        except (ValueError, KeyError, TypeError):
            raise self._damaged("a run cannot be read") from None

    def _damaged(self, cause: object) -> BadInput:
        return BadInput(
            f"{self._label} is damaged ({' '.join(str(cause).split()):.100}), and is left as it "
            "is. Restore it from a copy, or remove the sweep with `regsweep delete`."
        )
