import shutil
import subprocess

import pytest

from tests.end_to_end.commands import regsweep
from tests.end_to_end.hosts.lab import Lab


@pytest.fixture(scope="session", autouse=True)
def loopback():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The shipped example's cluster, started from nothing."""
    made = Lab(tmp_path_factory.mktemp("lab"))
    try:
        regsweep(made.folder, "cluster", "up", made.file, "--yes", env=made.laptop("ada"))
        yield made
    finally:
        made.end()
        for host in made.hosts:
            for large in (host.home / "regsweep-nodes", host.home / ".cache"):
                shutil.rmtree(large, ignore_errors=True)
            for copy in host.folder.glob("tmp/ray/session_2*/runtime_resources/pip"):
                shutil.rmtree(copy, ignore_errors=True)
