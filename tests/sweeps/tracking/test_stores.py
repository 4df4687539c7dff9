"""Stores that belong to someone else, and servers that are busy."""

import contextlib
import http.server
import json
import sqlite3
import threading

import pytest

from sweeps import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, sqlite_uri
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking import mlflow_internals
from sweeps.tracking.mirror_process import SHORT_RETRIES
from sweeps.tracking.runs import NOTE_TAG
from sweeps.tracking.server import serving
from sweeps.tracking.store import Store
from tests.small_sweeps import FUNCTION, run

with variables(PRIVATE_MLFLOW):
    from mlflow.exceptions import MlflowException

    from sweeps.tracking.client import UnfitStore, connect, empty_store
    from sweeps.tracking.mirror import Mirror


def query(file, script):
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        return db.execute(script).fetchall()


def test_an_older_mlflows_database_is_neither_migrated_nor_served(tmp_path):
    connect(store := Store(Home(tmp_path), sqlite_uri(tmp_path / "theirs.db")))
    # MLflow migrates any database that lacks one of its present tables.
    query(store.file, "DROP TABLE webhook_events")
    query(store.file, "UPDATE alembic_version SET version_num = 'bf29a5ff90ea'")
    before = store.file.read_bytes()
    with pytest.raises(UnfitStore, match=r"left as it is.*mlflow db upgrade"):
        connect(store)
    with pytest.raises(BadInput, match="another version of MLflow"), serving(store, 0):
        pass
    assert store.file.read_bytes() == before


def test_only_the_embedded_store_is_taken_out_of_write_ahead_mode(tmp_path):
    for uri, mode in ((None, "delete"), (sqlite_uri(tmp_path / "theirs.db"), "wal")):
        (store := Store(Home(tmp_path), uri)).file.parent.mkdir(exist_ok=True)
        store.file.write_bytes(empty_store())
        assert query(store.file, "PRAGMA journal_mode") == [("delete",)]
        query(store.file, "PRAGMA journal_mode = wal")
        connect(store)
        assert query(store.file, "PRAGMA journal_mode") == [(mode,)]


def test_a_verdict_replaces_only_its_authors_own_note(tmp_path):
    folder = run(tmp_path, code=FUNCTION)[2].folder
    folder.report.touch()
    client = connect(store := Store(folder.home, sqlite_uri(tmp_path / "team.db")))

    def note_after_mirroring():
        with Ledger(folder.ledger) as ledger:
            Mirror(folder, ledger, store).close(caught_up=True)
        return client.get_experiment("1").tags[NOTE_TAG]

    assert "noise" in note_after_mirroring()
    client.set_experiment_tag("1", NOTE_TAG, "Our team's experiments.")
    assert note_after_mirroring() == "Our team's experiments."


def test_an_experiment_that_someone_else_creates_first_is_joined(tmp_path, monkeypatch):
    folder = run(tmp_path, code=FUNCTION)[2].folder
    client = connect(store := Store(folder.home, sqlite_uri(tmp_path / "team.db")))
    create = type(client).create_experiment

    def too_late(*given):
        create(*given)
        return create(*given)

    monkeypatch.setattr(type(client), "create_experiment", too_late)
    with Ledger(folder.ledger) as ledger:
        Mirror(folder, ledger, store)
    assert len(client.search_runs([client.get_experiment_by_name(folder.name).experiment_id])) == 1


@pytest.mark.parametrize(
    ("headers", "pauses"),
    [(["7", "7", "9", "7"], [7, 7, 9, 7]), ([None] * 4, [0.5, 1, 2, 4]), (["3600"], None)],
)
def test_a_server_that_answers_429_is_asked_again_when_it_says(
    tmp_path, monkeypatch, headers, pauses
):
    left, slept = [*headers], []

    class Busy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(429 if left else 200)
            if left and (seconds := left.pop(0)):
                self.send_header("Retry-After", seconds)
            self.end_headers()
            self.wfile.write(json.dumps({"experiment": {"name": "mine"}}).encode())

    monkeypatch.setattr(mlflow_internals.time, "sleep", slept.append)
    with http.server.HTTPServer(("127.0.0.1", 0), Busy) as server, variables(SHORT_RETRIES):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = connect(Store(Home(tmp_path), f"http://127.0.0.1:{server.server_port}"))
        with contextlib.nullcontext() if pauses else pytest.raises(MlflowException):
            assert client.get_experiment("1").name == "mine"
        server.shutdown()
    assert slept == (pauses or [])
