"""This module opens an MLflow client for a tracking store."""

import contextlib
import functools
import sqlite3
import tempfile
from pathlib import Path

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.db import commands as mlflow_db
from mlflow.version import VERSION

from sweeps.ledger.home import sqlite_uri
from sweeps.system.files import leave_write_ahead_mode, write_whole
from sweeps.tracking.mlflow_internals import (
    follow_move,
    latest_schema_revision,
    schema_revision,
    wait_when_throttled,
)
from sweeps.tracking.store import Store

_SECONDS_TO_CONNECT = 5


class UnfitStore(Exception):
    """The store can never take a sweep, until the user does what the message says."""


def connect(store: Store) -> MlflowClient:
    """Return a client for the store, first creating a SQLite store that does not exist yet."""
    if store.file is None:
        wait_when_throttled()
        check_database(store)
        return MlflowClient(store.address, registry_uri=store.address)
    store.file.parent.mkdir(parents=True, exist_ok=True)
    # Two processes that set up one store collide.
    with FileLock(store.file.with_name(f".{store.file.name}.lock")):
        if not store.file.exists() or not store.file.stat().st_size:
            write_whole(store.file, empty_store())
        elif store.uri:
            check_database(store)
        else:
            with contextlib.closing(sqlite3.connect(store.file)) as db:
                # A write-ahead log is unsafe on a network file system.
                leave_write_ahead_mode(db)
        client = MlflowClient(store.address, registry_uri=store.address)
        follow_move(store.file)
    return client


def check_database(store: Store) -> None:
    """Raise UnfitStore for a database of another MLflow, which ours would migrate unasked.

    This also fails at once where MLflow would keep trying to connect for minutes.
    """
    if not store.is_database:
        return
    is_postgres = store.shown.startswith("postgresql")
    try:
        engine = sqlalchemy.create_engine(
            store.address,
            poolclass=sqlalchemy.NullPool,
            connect_args={"connect_timeout": _SECONDS_TO_CONNECT} if is_postgres else {},
        )
    except ImportError as error:
        package = "'psycopg[binary]'" if error.name == "psycopg" else error.name
        raise UnfitStore(f"{store.label} needs its driver. Run: pip install {package}") from None
    with engine.connect() as connection:
        found = schema_revision(connection)
    if found not in (None, latest_schema_revision()):
        raise UnfitStore(
            f"the database {store.label} belongs to another version of MLflow than {VERSION}, and "
            "is left as it is. Track to an MLflow server that runs on it, or to another database. "
            "If it is older and its owner agrees, back it up and run `mlflow db upgrade` on it"
        )


@functools.cache
def empty_store() -> bytes:
    """Return the content of a new SQLite store. `mlflow db upgrade` takes a second to make it."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mlflow.db")
        mlflow_db(["upgrade", sqlite_uri(file)], standalone_mode=False)
        return file.read_bytes()


def check_experiment(client: MlflowClient, store: Store, name: str) -> None:
    """Raise UnfitStore if a deleted experiment blocks this name."""
    experiment = client.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage == "deleted":
        raise UnfitStore(
            f"the experiment {name!r} in {store.label} was deleted, and MLflow keeps its name. "
            f"Restore it with `mlflow experiments restore -x {experiment.experiment_id}`, with "
            f"MLFLOW_TRACKING_URI set to {store.shown}, or give the sweep another --name"
        )
