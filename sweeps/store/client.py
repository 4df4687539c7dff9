"""An MLflow client for a store, and the embedded store's creation."""

import contextlib
import sqlite3

from filelock import FileLock
from mlflow import MlflowClient

from sweeps.store.home import Home
from sweeps.store.tracking import embedded_uri


def connect(uri: str | None, home: Home) -> MlflowClient:
    """`uri` None is the home's embedded store, which is created if need be."""
    home.mlflow.mkdir(parents=True, exist_ok=True)
    # Two processes that create one store collide in its schema migration.
    with FileLock(home.mlflow / "open.lock"):
        if uri is None:
            with contextlib.closing(sqlite3.connect(home.mlflow / "mlflow.db")) as db:
                db.execute("PRAGMA journal_mode = wal")
        address = uri or embedded_uri(home)
        return MlflowClient(address, registry_uri=address)
