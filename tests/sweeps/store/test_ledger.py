import sqlite3

import pytest

from sweeps import BadInput, load
from sweeps.driver.sweep import open_ledger
from sweeps.plan import make_plan
from sweeps.spec.request import read_request
from sweeps.store.home import Home
from sweeps.store.ledger import FORMAT_VERSION
from sweeps.store.tracking import chosen_uri, without_credentials


@pytest.fixture
def folder(tmp_path):
    made = Home(tmp_path / "a home?#%").sweep("wine")
    with made.driving(), open_ledger(made, make_plan(read_request("wine")), None, None):
        return made


def test_a_sweep_is_running_only_while_its_driver_lives(folder):
    assert load("wine", folder.home.path).state == "interrupted"
    with folder.driving():
        assert load("wine", folder.home.path).state == "running"
        with pytest.raises(BadInput, match="running in another process"), folder.driving():
            pass


def test_a_newer_format_is_refused_and_left_untouched(folder):
    db = sqlite3.connect(folder.ledger)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    db.close()
    before = folder.ledger.read_bytes()
    with pytest.raises(BadInput, match=f"has format {FORMAT_VERSION + 1}.*Upgrade"):
        load("wine", folder.home.path)
    assert folder.ledger.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_ledger_is_refused_by_name(folder, content):
    folder.ledger.write_bytes(content)
    with pytest.raises(BadInput, match=r"ledger\.sqlite is damaged"):
        load("wine", folder.home.path)


def test_an_unknown_name_lists_the_sweeps(folder):
    with pytest.raises(BadInput, match="Did you mean 'wine'"):
        load("wien", folder.home.path)


def test_the_store_is_the_files_then_the_environments_then_the_embedded(monkeypatch, tmp_path):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert chosen_uri(None, tmp_path) is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    assert chosen_uri(None, tmp_path) == "http://127.0.0.1:1"
    assert chosen_uri("sqlite:///a.db", tmp_path) == f"sqlite:///{tmp_path}/a.db"
    with pytest.raises(BadInput, match="is a folder"):
        chosen_uri("./mlruns", tmp_path)


def test_credentials_are_cut_from_a_uri():
    assert without_credentials("http://me:p@ss@localhost:5/x?token=t") == "http://localhost:5/x"
