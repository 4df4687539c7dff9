"""An MLflow client for a store, which is created if it is a SQLite file that does not exist."""

import contextlib
import sqlite3
from pathlib import Path

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.db.utils import _initialize_tables

from sweeps.tracking.mlflow_internals import follow_move
from sweeps.tracking.store import Store


def connect(store: Store) -> MlflowClient:
    if store.file is None:
        return MlflowClient(store.address, registry_uri=store.address)
    store.file.parent.mkdir(parents=True, exist_ok=True)
    # Two processes that set up one store collide.
    with FileLock(store.file.with_name(f".{store.file.name}.lock")):
        if not store.file.exists() or not store.file.stat().st_size:
            _create(store.file)
        client = MlflowClient(store.address, registry_uri=store.address)
        follow_move(store.file)
    return client


def _create(file: Path) -> None:
    """Under another name first: MLflow cannot open a store whose migrations were cut short."""
    partial = file.with_name(f".{file.name}.new")
    partial.unlink(missing_ok=True)
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(partial)))
    sqlalchemy.event.listen(
        engine,
        "connect",
        lambda db, _: db.executescript("PRAGMA journal_mode = memory; PRAGMA synchronous = off"),
    )
    _initialize_tables(engine)
    engine.dispose()
    with contextlib.closing(sqlite3.connect(partial)) as db:
        db.execute("PRAGMA journal_mode = wal")
    partial.replace(file)


def deleted_experiment(store: Store, name: str) -> str | None:
    """How to go on, if the experiment of this name was deleted and now blocks it."""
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
