"""A home that several machines use, on a disk that does not share their locks."""

import contextlib
import os
import shutil
import sqlite3
import time
from unittest import mock

import pytest

from sweeps import BadInput, SweepFailed
from sweeps.ledger import home
from sweeps.ledger.batch import Submission
from sweeps.ledger.database import Ledger
from sweeps.ledger.snapshot import read_sweep
from sweeps.system import lease
from sweeps.system.slurm import Job, Seen
from tests.scripts import interrupt_after_one_trial, write_project


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    interrupt_after_one_trial(write_project(project))
    return project / "regsweep-runs"


@pytest.fixture
def folder(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(home, "_LOCK_WAIT_SECONDS", 0)
    folder = home.Home(shutil.copytree(stored, tmp_path / "home")).sweep("s")
    with Ledger(folder.ledger) as ledger:
        ledger.set_status(ledger.status().now(state="running"))
    return folder


def lease_of_a_node(folder, age=0, job=None):
    """Leave the lease of a driver on another machine, without its lock."""
    variables = {"SLURM_JOB_ID": job} if job else {}
    with (
        mock.patch("socket.gethostname", return_value="n1"),
        mock.patch.dict(os.environ, variables),
    ):
        file = lease.Lease(folder.path)._create(0)
    os.utime(file, (0, time.time() - age))
    return file


def slurm_says(monkeypatch, state, restarts=0, script=""):
    seen = state and Seen(state, "Priority", restarts, False, str(script))
    monkeypatch.setattr(Job, "look_up", lambda self: seen)


def test_a_driver_elsewhere_is_running_and_keeps_a_second_one_out(folder, monkeypatch):
    file = lease_of_a_node(folder)
    assert read_sweep(folder).state == "running"
    monkeypatch.setattr(lease.time, "sleep", lambda seconds: os.utime(file, (0, time.time() + 1)))
    with pytest.raises(BadInput, match="running in another process on n1"), folder.driving():
        pass


@pytest.mark.parametrize(
    ("age", "state", "restarts", "expected"),
    [
        (40, None, 0, "interrupted"),
        (40, "RUNNING", 0, "interrupted"),
        (40, "SUSPENDED", 0, "running"),
        (0, "RUNNING", 0, "running"),
        (0, "RUNNING", 1, "interrupted"),
        (0, "CANCELLED", 0, "interrupted"),
    ],
)
def test_slurm_and_the_age_of_a_lease_say_whether_it_lives(
    folder, monkeypatch, age, state, restarts, expected
):
    lease_of_a_node(folder, age, job="7")
    slurm_says(monkeypatch, state, restarts)
    assert read_sweep(folder).state == expected


def test_a_driver_that_was_frozen_and_replaced_writes_no_more(folder):
    with folder.driving(), Ledger(folder.ledger) as ledger:
        status = ledger.status()
        lease.Lease(folder.path)._create(1)
        with pytest.raises(SweepFailed, match="lost its hold"):
            ledger.set_status(status.now(looks=5))
        assert ledger.status() == status


def test_an_expired_lease_is_taken_over_and_a_copy_has_none(folder, tmp_path):
    file = lease_of_a_node(folder)
    copy = home.Home(shutil.copytree(folder.home.path, tmp_path / "copy")).sweep("s")
    assert read_sweep(copy).state == "interrupted"
    os.utime(file, (0, 0))
    with folder.driving():
        assert [x.name for x in folder.path.glob("lease-*")] == ["lease-1"]
    assert not [*folder.path.glob("lease-*")]


def test_a_reader_leaves_the_journal_of_a_driver_elsewhere_alone(folder, tmp_path):
    writing = shutil.copy(folder.ledger, tmp_path / "writing.sqlite")
    with contextlib.closing(sqlite3.connect(writing)) as db:
        db.execute("PRAGMA synchronous = off")
        db.execute("UPDATE trials SET state = 'changed'")
        journal = shutil.copy(f"{writing}-journal", f"{folder.ledger}-journal")
    file = lease_of_a_node(folder)
    assert len(read_sweep(folder).trials) == 3 and os.path.exists(journal)  # noqa: PTH110
    file.unlink()
    assert len(read_sweep(folder).trials) == 3 and not os.path.exists(journal)  # noqa: PTH110


def test_a_waiting_job_is_shown_and_only_if_it_is_this_sweeps(folder, monkeypatch):
    folder.batch.write(Submission(job=Job("7"), options="-p gpu"))
    slurm_says(monkeypatch, "PENDING", script=folder.batch.script)
    assert read_sweep(folder).state == "waiting"
    with pytest.raises(BadInput, match="waiting in Slurm job 7"), folder.driving():
        pass
    slurm_says(monkeypatch, "PENDING", script="/home/other/job.sh")
    sweep = read_sweep(folder).portable
    assert (sweep.state, sweep.carry_on()) == ("interrupted", "regsweep submit s --slurm '-p gpu'")
