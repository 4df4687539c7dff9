"""MLflow's SQLite stores, as files. Their rows are reached directly where its client is too slow.

The client verifies a store's schema, and MLflow's version is pinned.
"""

import contextlib
import getpass
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from sweeps.tracking.runs import KEY_TAG, SWEEP_TAG, Placed, Run


@contextlib.contextmanager
def _transaction(file: Path) -> Iterator[sqlite3.Connection]:
    connection = sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, timeout=30)
    with contextlib.closing(connection) as db, db:
        yield db


def artifacts_of(file: Path) -> Path:
    """Beside the database, so that both move together."""
    return file.with_name(f"{file.stem}-artifacts")


def follow_move(file: Path) -> None:
    """MLflow stores absolute paths to artifacts. Point them to where they are now."""
    now = artifacts_of(file).as_uri()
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


def placed_runs(file: Path, sweep_id: str) -> list[Placed]:
    query = """
        SELECT own.value, run_uuid, status, end_time, lifecycle_stage = 'deleted'
        FROM tags AS sweep JOIN tags AS own USING (run_uuid) JOIN runs USING (run_uuid)
        WHERE sweep.key = ? AND sweep.value = ? AND own.key = ?
    """
    with _transaction(file) as db:
        return [Placed(*row) for row in db.execute(query, (SWEEP_TAG, sweep_id, KEY_TAG))]


def insert_runs(file: Path, experiment_id: str, runs: Sequence[Run]) -> None:
    """Whole runs in one transaction, as the client would leave them after three for each."""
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
