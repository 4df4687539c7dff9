import contextlib
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pytest

from tests.end_to_end.commands import alive, as_json, descendants, finish, regsweep, start
from tests.end_to_end.comparison import NAME, write_comparison
from tests.tables import customers

SWEEP = """\
name: churn
data: {source: customers.csv, target: churn}
params:
  width: 16
  max_epochs: 30
  lr: {min: 1e-3, max: 1e-1, log: true}
  weight_decay: {min: 1e-3, max: 3, log: true, or: 0}
  dropout: {min: 0, max: 0.5}
  patience: [2, 10]
  ensemble_size: [1, 3]
search: {trials: 48}
compare: false
resources: {pack_size: 6}
"""


def write_project(folder):
    (folder / "project").mkdir()
    customers().to_csv(folder / "project/customers.csv", index=False)
    (folder / "project/sweep.yaml").write_text(SWEEP)
    return folder


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path)


@dataclass
class Watched:
    """A finished run, and what was seen of its processes meanwhile."""

    folder: Path
    stdout: str = ""
    stderr: str = ""
    result: dict = field(default_factory=dict)
    addresses: set = field(default_factory=set)
    survivors: list = field(default_factory=list)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """One plain search, run with an empty home directory and no switch set from outside."""
    watched = Watched(write_project(tmp_path_factory.mktemp("plain")))
    (watched.folder / "user").mkdir()
    env = {"HOME": str(watched.folder / "user"), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    driver = start(watched.folder, "run", "project/sweep.yaml", env=env)
    started = {psutil.Process(driver.pid)}
    while driver.poll() is None:
        started |= descendants(driver)
        for process in started:
            with contextlib.suppress(psutil.Error):
                sockets = process.net_connections()
                watched.addresses |= {end.ip for s in sockets for end in (s.laddr, s.raddr) if end}
        time.sleep(0.3)
    done = finish(driver)
    watched.stdout, watched.stderr = done.stdout, done.stderr
    watched.survivors = alive(started)
    watched.result = as_json(watched.folder, "show", "churn")
    return watched


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    """A comparison whose name, columns and labels are markup and formulas, with a lost arm."""
    folder = tmp_path_factory.mktemp("compared")
    write_comparison(folder)
    done = regsweep(folder, "run", "sweep.yaml")
    return Watched(folder, done.stdout, done.stderr, as_json(folder, "show", NAME))
