"""This module opens an MLflow client for a tracking store."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.db import commands as mlflow_db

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
            _create(store.file, store.address)
        client = MlflowClient(store.address, registry_uri=store.address)
        follow_move(store.file)
    return client


def _create(file: Path, uri: str) -> None:
    """Run `mlflow db upgrade` on a new file, and rename it: a half-made store cannot be opened."""

    def skip_syncing(db: Any, _: object) -> None:
        db.executescript("PRAGMA journal_mode = memory; PRAGMA synchronous = off")

    partial = file.with_name(f"{file.name}.new")
    partial.unlink(missing_ok=True)
    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", skip_syncing)
    try:
        mlflow_db(["upgrade", f"{uri}.new"], standalone_mode=False)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", skip_syncing)
    with contextlib.closing(sqlite3.connect(partial)) as db:
        db.execute("PRAGMA journal_mode = wal")
    partial.replace(file)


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
