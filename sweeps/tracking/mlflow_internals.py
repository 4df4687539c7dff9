"""This module holds every use of MLflow's private names and tables, each with its reason.

MLflow's version is pinned, and `test_mlflow_internals.py` fails when these change. MLflow is
imported inside the functions, because it is slow to import.
"""

import contextlib
import functools
import itertools
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sweeps.system.environment import user_name
from sweeps.tracking.runs import Run

_TOO_MANY_REQUESTS = 429
_LONGEST_BACKOFF_SECONDS = 30
_SECONDS_TO_BEAR_THROTTLING = 300


@contextlib.contextmanager
def _transaction(file: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    connection = sqlite3.connect(f"{file.as_uri()}?mode={mode}", uri=True, timeout=30)
    with contextlib.closing(connection) as db, db:
        yield db


def artifact_folder(file: Path) -> Path:
    """Return the store's folder of artifacts. It is beside the database, so both move together."""
    return file.with_name(f"{file.stem}-artifacts")


def follow_move(file: Path) -> None:
    """Update the absolute paths to artifacts in a store that has been moved or copied.

    There is no public route: MLflow's client cannot change where a run keeps its artifacts.
    """
    now = artifact_folder(file).as_uri()
    columns = [
        ("experiments", "artifact_location"),
        ("runs", "artifact_uri"),
        ("model_versions", "source"),
        ("model_versions", "storage_location"),
    ]
    # Every command looks here, and one that only reads cannot harm a writer on another machine.
    with _transaction(file, "ro") as db:
        places = [
            was for (was,) in db.execute("SELECT DISTINCT artifact_location FROM experiments")
        ]
    for was in places:
        if was != now and was.startswith("file:") and was.endswith(now[now.rindex("/") :]):
            with _transaction(file) as db:
                for table, column in columns:
                    db.execute(
                        f"UPDATE {table} SET {column} = :now || substr({column}, length(:was) + 1) "
                        f"WHERE substr({column}, 1, length(:was)) = :was",
                        {"now": now, "was": was},
                    )


def insert_runs(file: Path, experiment_id: str, runs: Sequence[Run]) -> None:
    """Insert finished runs in one transaction, with the rows that MLflow's client would write.

    The client needs three transactions for each run. For the 384 trials of `benchmarks/tpe.yaml` it
    takes 20 s of CPU time, against 1.3 s here.
    """
    user = user_name()
    with _transaction(file) as db:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        (artifacts,) = db.execute(query, (experiment_id,)).fetchone()
        for run in runs:
            id_ = uuid.uuid4().hex
            place = f"{artifacts}/{id_}/artifacts"
            db.execute(
                "INSERT INTO runs (run_uuid, name, source_type, source_name, entry_point_name, "
                "user_id, status, start_time, end_time, source_version, lifecycle_stage, "
                "artifact_uri, experiment_id) "
                "VALUES (?, ?, 'UNKNOWN', '', '', ?, ?, ?, ?, '', 'active', ?, ?)",
                (id_, run.name, user, run.status, run.start, run.end, place, experiment_id),
            )
            tags = run.tags | {"mlflow.runName": run.name}
            for table, pairs in (("tags", tags), ("params", run.params)):
                db.executemany(
                    f"INSERT INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)",
                    [(*pair, id_) for pair in pairs.items()],
                )
            latest = {point[0]: point for point in sorted(run.metrics, key=lambda point: point[2])}
            for table, points in (("metrics", run.metrics), ("latest_metrics", latest.values())):
                db.executemany(
                    f"INSERT INTO {table} (key, value, step, timestamp, is_nan, run_uuid) "
                    "VALUES (?, ?, ?, ?, 0, ?)",
                    [(*point, run.end, id_) for point in points],
                )


def schema_revision(connection: Any) -> str | None:
    """Return a database's revision, or None if it has neither that nor any of MLflow's tables."""
    import sqlalchemy

    tables = sqlalchemy.inspect(connection).get_table_names()
    if "alembic_version" in tables:
        return connection.scalar(sqlalchemy.text("SELECT version_num FROM alembic_version"))
    return "unnumbered" if "experiments" in tables else None


def latest_schema_revision() -> str:
    """Return our MLflow's revision. MLflow itself compares revisions only after it has migrated."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    return _get_latest_schema_revision()


@functools.cache
def wait_when_throttled() -> None:
    """Make this process's requests wait for a server that answers 429, for as long as it asks.

    MLflow has one count of retries for all failures, and a count that suits a busy server would
    wait minutes for a dead one.
    """
    from mlflow.utils import rest_utils
    from urllib3.util import Retry

    send = rest_utils._get_http_response_with_retries

    def patiently(*arguments: Any, **options: Any) -> Any:
        *request, codes, raises = arguments
        others = frozenset(codes) - {_TOO_MANY_REQUESTS}
        waited = 0.0
        for tries in itertools.count():
            reply = send(*request, others, raises, **options | {"retry_on_retry_after": False})
            if reply.status_code != _TOO_MANY_REQUESTS:
                break
            pause = Retry().get_retry_after(reply) or min(2**tries / 2, _LONGEST_BACKOFF_SECONDS)
            waited += pause
            if waited > _SECONDS_TO_BEAR_THROTTLING:
                break
            time.sleep(pause)
            if hasattr(options.get("data"), "seek"):
                options["data"].seek(0)
        return reply

    rest_utils._get_http_response_with_retries = patiently
