import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from sweeps.ledger.database import Ledger
from sweeps.ledger.migrations import FORMAT_VERSION, _from_format_1
from sweeps.records import Arm

# The last is of today's format, and needs no upgrade.
*STORED, _ = sorted(Path(__file__).parents[2].glob("stored/*/home/sweeps/finished/ledger.sqlite"))
KILLED_AFTER_UPGRADING = """
import os, pathlib, sys
from sweeps.ledger.database import Ledger

Ledger(pathlib.Path(sys.argv[1])).write_trials([], best=(0, type("Dies", (), {
    "__len__": lambda _: 1, "__conform__": lambda *_: os._exit(9)
})()))
"""


@pytest.fixture(params=STORED, ids=lambda path: path.parents[3].name)
def file(request, tmp_path):
    return Path(shutil.copy(request.param, tmp_path))


def version(file):
    with contextlib.closing(sqlite3.connect(file)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def content(ledger):
    return (
        ledger.header,
        ledger.status(),
        ledger.trials(),
        ledger.runs(),
        [*map(ledger.weights, ledger.with_weights())],
    )


def test_reading_changes_nothing_and_the_first_write_upgrades_under_an_open_reader(file):
    stored = file.read_bytes()
    with Ledger(file) as reader:
        before = content(reader)
        assert file.read_bytes() == stored
        with Ledger(file) as writer:
            writer.write_trials([])
        assert version(file) == FORMAT_VERSION and content(reader) == before
    with Ledger(file) as upgraded:
        assert content(upgraded) == before


def test_a_kill_in_the_middle_of_the_upgrade_leaves_the_old_format_whole(file):
    with Ledger(file) as ledger:
        before = version(file), content(ledger)
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_UPGRADING, file]).returncode == 9
    with Ledger(file) as ledger:
        assert (version(file), content(ledger)) == before


def test_each_name_of_an_arm_becomes_its_type():
    names = ["baseline", "l1.layer0", "refit", "refit_continue", "all", "all_but_l1.layer0"]
    header, _ = _from_format_1({"arms": names, "data": None}, {})
    arms = [Arm(**arm) for arm in header["design"]["arms"]]
    assert [arm.name for arm in arms] == names and header["subject"]["backend"] == "function"
    assert [(arm.kind, arm.method) for arm in arms] == [
        ("baseline", None),
        ("alone", "l1.layer0"),
        ("alone", "refit"),
        ("alone", "refit"),
        ("all", None),
        ("all_but", "l1.layer0"),
    ]
