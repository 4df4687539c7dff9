"""Large payloads are files beside the ledger. Here every payload counts as large."""

import shutil

import pytest

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.ledger import database
from sweeps.ledger.archive import archive, install
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home
from sweeps.system.files import content_of

SMALL = ["params={max_epochs: 2, dropout: [0, 0.2]}", "compare.seeds=2", "keep=best"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_LARGEST_VALUE", 0)
    run_in_process("wine", tmp_path / "home", overrides=SMALL)
    return Home(tmp_path / "home").sweep("wine")


def contents(folder):
    with Ledger(folder.ledger) as ledger:
        ledger.verify()
        payloads = [ledger.payload(run.number) for run in ledger.runs()]
        weights = [content_of(ledger.weights(trial)) for trial in ledger.with_weights()]
        return {*weights, *payloads} - {None}


def files(folder):
    return {file.read_bytes() for file in (folder.path / "payloads").iterdir()}


def test_payloads_travel_in_an_archive_and_into_a_sweep_that_reuses_them(folder, tmp_path):
    assert len(files(folder)) > 1 and files(folder) == contents(folder)
    archive(folder, tmp_path / "sweep.zip", for_its_owner=True)
    pulled = Home(tmp_path / "other").sweep("wine")
    for _ in ("without a ledger there", "over that one"):
        with pulled.driving():
            assert install(tmp_path / "sweep.zip", pulled, "the head", is_whole=True)
        assert contents(pulled) == files(pulled) == files(folder)
    run_in_process("again", pulled.home.path, start_from="wine")
    shutil.rmtree(pulled.path)
    assert contents(pulled.home.sweep("again")) == files(folder)


def test_a_write_that_is_cut_short_keeps_the_old_weights_and_the_next_one_tidies(folder):
    before = contents(folder)
    with Ledger(folder.ledger) as ledger, pytest.raises(OverflowError):
        ledger.write_trials([], (1 << 70, b"lost"))
    assert contents(folder) == before
    with Ledger(folder.ledger) as ledger:
        ledger.write_trials([], (0, b"new"))
        ledger.rewrite_files(lambda old, new: new.write_bytes(old.read(3)))
    assert b"new" in files(folder) and files(folder) == contents(folder)


def test_a_changed_or_missing_file_is_named(folder):
    file = next((folder.path / "payloads").iterdir())
    file.write_bytes(b"other")
    with pytest.raises(BadInput, match=r"damaged \(payloads/\w+ has changed"):
        contents(folder)
    file.unlink()
    with pytest.raises(BadInput, match=r"damaged \(payloads/\w+ is missing"):
        contents(folder)
