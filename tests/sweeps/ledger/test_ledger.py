import contextlib
import sqlite3

import pytest
import torch
from safetensors.torch import save_file
from sklearn import model_selection

from sweeps import BadInput, load, run
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home
from sweeps.ledger.migrations import FORMAT_VERSION
from sweeps.model.files import WEIGHTS_FILE
from sweeps.report.as_json import unstarted_object
from sweeps.spec.request import read_request
from tests.tables import a_trial


def start(folder, source="wine"):
    request = read_request(source)
    with opened(request, make_plan(request), folder, None) as (_, ledger):
        return ledger.status().state


@pytest.fixture
def folder(tmp_path):
    start(made := Home(tmp_path / "a home?#%").sweep("wine"))
    return made


def test_a_sweep_is_running_only_while_its_driver_lives(folder):
    assert load("wine", folder.home.path).state == "interrupted"
    with folder.driving():
        assert load("wine", folder.home.path).state == "running"
        with pytest.raises(BadInput, match="running in another process"), folder.driving():
            pass


def test_a_ledger_has_no_write_ahead_log_and_an_old_one_loses_it_at_its_first_write(folder):
    def mode(change=""):
        with contextlib.closing(sqlite3.connect(folder.ledger)) as db:
            return db.execute(f"PRAGMA journal_mode {change}").fetchone()[0]

    assert mode() == "delete" and mode("= wal") == "wal"
    load("wine", folder.home.path)
    assert mode() == "wal"
    start(folder)
    assert mode() == "delete"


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


def test_damage_further_in_is_found_before_anything_is_added(folder):
    with Ledger(folder.ledger) as ledger:
        ledger.write_trials(a_trial(number) for number in range(400))
    content = bytearray(folder.ledger.read_bytes())
    content[-8192:-4096] = bytes(4096)
    folder.ledger.write_bytes(content)
    with pytest.raises(BadInput, match=r"ledger\.sqlite is damaged"):
        run("wine", folder.home.path)
    assert folder.ledger.read_bytes() == content


def test_only_failed_trials_are_reopened(folder):
    states = ["complete", "failed", "diverged"]
    with Ledger(folder.ledger) as ledger:
        ledger.write_trials(a_trial(number, state) for number, state in enumerate(states))
        ledger.reopen_failed()
        assert [t.state for t in ledger.trials()] == ["complete", "pending", "diverged"]
        assert ledger.ended("trials") == [0, 2]


def test_a_library_that_splits_the_rows_otherwise_cannot_resume_a_sweep(folder, monkeypatch):
    split = model_selection.train_test_split
    monkeypatch.setattr(
        model_selection,
        "train_test_split",
        lambda *x, **how: split(*x, **how | {"random_state": 9}),
    )
    before = folder.ledger.read_bytes()
    with pytest.raises(BadInput, match=r"in another way.*scikit-learn"):
        start(folder)
    assert folder.ledger.read_bytes() == before


def test_a_sweep_does_not_resume_tied_to_other_weights(tmp_path):
    def tied_to(weight):
        save_file({"layer0.weight": torch.full((1, 13, 64), weight)}, tmp_path / WEIGHTS_FILE)
        return start(made, {"data": "wine", "params": tied})

    tied, made = {"tie": 0.1, "tie_to": str(tmp_path)}, Home(tmp_path).sweep("wine")
    assert tied_to(1.0) == tied_to(1.0) == "running"
    with pytest.raises(BadInput, match="has changed since the sweep began"):
        tied_to(2.0)


def test_a_sweep_that_has_not_started_has_the_same_json_keys(folder):
    assert unstarted_object("wine", None).keys() == load("wine", folder.home.path).to_dict().keys()
