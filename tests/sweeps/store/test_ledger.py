import sqlite3

import pytest

from sweeps import BadInput, load, run
from sweeps.driver.sweep import open_ledger
from sweeps.plan import make_plan
from sweeps.spec.request import read_request
from sweeps.store.home import Home
from sweeps.store.ledger import FORMAT_VERSION, Ledger
from tests.tables import a_trial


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
