"""Which MLflow store a sweep is mirrored to, and where it stands there. Imports no MLflow."""

import os
from pathlib import Path
from urllib.parse import quote, urlsplit

from sweeps.errors import BadKey
from sweeps.records import Record
from sweeps.store.home import Home, SweepFolder, write_whole


class Tracked(Record):
    """The mirror's note of a sweep's place in MLflow. It can always be rebuilt."""

    uri: str | None  # without credentials; None is the embedded store, wherever the home now is
    experiment_id: str
    run_id: str
    mirrored: float | None = None  # the time of the last status that was mirrored in full

    @staticmethod
    def read(folder: SweepFolder) -> "Tracked | None":
        path = folder.path / "mlflow.json"
        return Tracked.model_validate_json(path.read_bytes()) if path.exists() else None

    def write(self, folder: SweepFolder) -> None:
        write_whole(folder.path / "mlflow.json", self.model_dump_json().encode())


def chosen_uri(written: str | None, base: Path) -> str | None:
    """The user's own store, or None for the embedded one. A SQLite path starts at `base`."""
    uri = written or os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri and uri.startswith("sqlite:///"):
        return f"sqlite:///{(base if written else Path.cwd()) / uri.removeprefix('sqlite:///')}"
    if uri and urlsplit(uri).scheme in ("", "file") and not uri.startswith("databricks"):
        raise BadKey(
            "tracking.uri" if written else "MLFLOW_TRACKING_URI",
            f"{uri!r} is a folder, which MLflow no longer tracks to. Give a server "
            "(http://host:5000) or a database (sqlite:///mlflow.db), or leave it out.",
        )
    return uri


def embedded_uri(home: Home) -> str:
    return f"sqlite:///{quote(str(home.mlflow / 'mlflow.db'), safe='/: ')}"


def without_credentials(uri: str | None) -> str | None:
    if uri is None or not (parts := urlsplit(uri)).netloc:
        return uri
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def runs_link(server: str, tracked: Tracked) -> str:
    """MLflow's page of this sweep's runs, in the view that the mirror saved for it."""
    return (
        f"{server.rstrip('/')}/#/experiments/{tracked.experiment_id}/runs"
        f"?workflowType=machine_learning&viewStateShareKey={tracked.run_id}"
    )
