"""This module holds all raw SQL on the tables of MLflow's SQLite stores, each with its reason.

MLflow's version is pinned, its client verifies a store's schema, and `test_mlflow_internals.py`
fails when these tables change.
"""

import contextlib
import getpass
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from sweeps.tracking.runs import Run


@contextlib.contextmanager
def _transaction(file: Path) -> Iterator[sqlite3.Connection]:
    connection = sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, timeout=30)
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
    columns = {
        "experiments": ["artifact_location"],
        "runs": ["artifact_uri"],
        "model_versions": ["source", "storage_location"],
    }
    with _transaction(file) as db:
        for (was,) in db.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall():
            if was != now and was.startswith("file:") and was.endswith(now[now.rindex("/") :]):
                for table, column in ((t, c) for t, own in columns.items() for c in own):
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
    user = getpass.getuser()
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
