"""This module says which MLflow store a sweep is mirrored to. It does not import MLflow."""

import contextlib
import math
import os
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from sweeps.errors import BadKey
from sweeps.ledger.home import Home, sqlite_uri
from sweeps.ledger.tracked import Tracked
from sweeps.system.lease import Lease
from sweeps.tracking.mlflow_internals import artifact_folder, follow_move

_SQLITE = "sqlite:///"
# Not by `urlsplit`: people leave a / or # in a password unescaped.
_PARTS = re.compile(r"(?P<scheme>[^:/]+://)(?:(?P<user>.*)@)?(?P<place>[^?]*)(?:\?(?P<query>.*))?")


@dataclass(frozen=True)
class Store:
    home: Home
    uri: str | None  # as given, with any credentials; None is the home's embedded store

    @classmethod
    def chosen(cls, home: Home, written: str | None, base: Path) -> "Store":
        """Choose the store: `tracking.uri`, then `MLFLOW_TRACKING_URI`, then the embedded one.

        `written` is the sweep file's `tracking.uri`. A relative SQLite path in it starts at `base`.
        """
        uri = written or os.environ.get("MLFLOW_TRACKING_URI") or None
        if uri and uri.startswith(_SQLITE):
            file = (base if written else Path.cwd()) / unquote(uri.removeprefix(_SQLITE))
            return cls(home, None if file == home.mlflow_database else sqlite_uri(file))
        key = "tracking.uri" if written else "MLFLOW_TRACKING_URI"
        if uri and re.match("databricks(-uc)?(:|$)", uri):
            raise BadKey(
                key,
                "regsweep cannot track to Databricks, whose experiments and registry have other "
                "rules. Give an MLflow server (http://host:5000) or a database, or leave it out.",
            )
        if uri and not re.match(r"(?!file:)[\w+]+:", uri):
            raise BadKey(
                key,
                f"{uri!r} is a folder, which MLflow no longer tracks to. Give a server "
                "(http://host:5000) or a database (sqlite:///mlflow.db), or leave it out.",
            )
        return cls.recalled(home, uri)

    @classmethod
    def recalled(cls, home: Home, public_uri: str | None) -> "Store":
        """Return the store that a sweep has recorded, with any credentials of the environment."""
        given = cls(home, os.environ.get("MLFLOW_TRACKING_URI"))
        return given if given.uri and given.public_uri == public_uri else cls(home, public_uri)

    @property
    def is_database(self) -> bool:
        return bool(re.match("sqlite|postgresql|mysql|mssql", self.shown))

    @property
    def artifacts(self) -> Path | None:
        """Return the folder for a database's artifacts. A server has its own."""
        if self.file:
            return artifact_folder(self.file)
        return self.home.mlflow_database.with_name("artifacts") if self.is_database else None

    @property
    def file(self) -> Path | None:
        """Return the database's path, or None unless the store is SQLite."""
        if self.uri is None:
            return self.home.mlflow_database
        path = unquote(self.uri.removeprefix(_SQLITE))
        return Path(path) if self.uri.startswith(_SQLITE) else None

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Use the embedded store alone, since machines may not share SQLite's locks."""
        if self.uri:
            yield
            return
        folder = self.home.mlflow_database.parent
        folder.mkdir(parents=True, exist_ok=True)
        with Lease(folder).held(seconds=math.inf):
            yield

    @property
    def is_written_elsewhere(self) -> bool:
        """Say whether this is the embedded store, and another machine may write to it."""
        for folder in map(self.home.sweep, [] if self.uri else self.home.names()):
            job = folder.batch.look_up()
            if Lease(folder.path).is_held_elsewhere() or (job and job.state != "ended"):
                return True
        return False

    @property
    def _parts(self) -> re.Match[str] | None:
        return None if self.file else _PARTS.fullmatch(self.uri or "")

    @property
    def public_uri(self) -> str | None:
        """Return the URI without its credentials, as ledgers keep it."""
        return self._parts["scheme"] + self._parts["place"] if self._parts else self.uri

    @property
    def shown(self) -> str:
        """Return the URI without its credentials, spelling out that of the embedded store."""
        return self.public_uri or sqlite_uri(self.home.mlflow_database)

    @property
    def label(self) -> str:
        return self.public_uri or "the embedded store"

    @property
    def is_server(self) -> bool:
        return self.shown.startswith(("http://", "https://"))

    @property
    def address(self) -> str:
        """Return the URI for MLflow's client, less a server's login, which MLflow would print."""
        if self.is_server and self._parts:
            query = self._parts["query"]
            return f"{self.shown}?{query}" if query else self.shown
        return self.uri or self.shown

    @property
    def login(self) -> dict[str, str]:
        """Return the environment variables from which MLflow takes a server's credentials."""
        if not (self.is_server and self._parts and self._parts["user"]):
            return {}
        user, _, password = map(unquote, self._parts["user"].partition(":"))
        return {"MLFLOW_TRACKING_USERNAME": user, "MLFLOW_TRACKING_PASSWORD": password}

    def cause_of(self, error: Exception) -> str:
        """Say in one line, without credentials, why the store could not be used."""
        cause = " ".join(self.censor(str(getattr(error, "orig", error))).split())
        if "Max retries exceeded" in cause or "timeout exception" in cause:
            return "it does not answer"
        if self.is_database and re.search("password|authentication|Access denied", cause):
            return "it wants a user and a password. Give the whole URI in MLFLOW_TRACKING_URI"
        return cause[:400].rstrip(".")

    def censor(self, text: str) -> str:
        """Replace the URI's password and query with *** wherever they occur in `text`."""
        if parts := self._parts:
            password = (parts["user"] or "").rpartition(":")[2]
            for secret in filter(None, (parts["query"], password, unquote(password))):
                text = text.replace(secret, "***")
        return text


def open_home(given: str | os.PathLike[str] | None) -> Home:
    """Find the home folder and, if it has been moved, mend the paths in its embedded store."""
    home = Home.find(given)
    # There may be no store, or a read-only one. The mirror reports any other trouble with it.
    with contextlib.suppress(sqlite3.Error):
        follow_move(home.mlflow_database)
    return home


def runs_link(server: str, tracked: Tracked) -> str:
    """Return the URL of the sweep's runs in MLflow's UI, in the view that the mirror saved."""
    return (
        f"{server.rstrip('/')}/#/experiments/{tracked.experiment_id}/runs"
        f"?workflowType=machine_learning&viewStateShareKey={tracked.run_id}"
    )
