"""This module opens an MLflow client for a tracking store."""

import contextlib
import functools
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.db import commands as mlflow_db

from sweeps.ledger.home import sqlite_uri
from sweeps.system.files import write_whole
from sweeps.tracking.mlflow_internals import follow_move
from sweeps.tracking.store import Store


def connect(store: Store) -> MlflowClient:
    """Return a client for the store, first creating a SQLite store that does not exist yet."""
    if store.file is None:
        return MlflowClient(store.address, registry_uri=store.address)
    store.file.parent.mkdir(parents=True, exist_ok=True)
    # Two processes that set up one store collide.
    with FileLock(store.file.with_name(f".{store.file.name}.lock")):
        if not store.file.exists() or not store.file.stat().st_size:
            write_whole(store.file, empty_store())
        client = MlflowClient(store.address, registry_uri=store.address)
        follow_move(store.file)
    return client


@functools.cache
def empty_store() -> bytes:
    """Return the content of a new SQLite store. `mlflow db upgrade` takes a second to make it."""

    def skip_syncing(db: Any, _: object) -> None:
        db.executescript("PRAGMA journal_mode = memory; PRAGMA synchronous = off")

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mlflow.db")
        sqlalchemy.event.listen(sqlalchemy.Engine, "connect", skip_syncing)
        try:
            mlflow_db(["upgrade", sqlite_uri(file)], standalone_mode=False)
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "connect", skip_syncing)
        with contextlib.closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA journal_mode = wal")
        return file.read_bytes()


def deleted_experiment(store: Store, name: str) -> str | None:
    """Return advice for the user if a deleted experiment blocks this name, and otherwise None."""
    if store.file and not store.file.exists():
        return None
    experiment = connect(store).get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "deleted":
        return None
    return (
        f"the experiment {name!r} in {store.label} was deleted, and MLflow keeps its name. Restore "
        f"it with `mlflow experiments restore -x {experiment.experiment_id}`, with "
        f"MLFLOW_TRACKING_URI set to {store.shown}, or give the sweep another --name"
    )
