"""The process survives the end of Ray, whatever its other threads free meanwhile."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("endings.py")


@pytest.mark.parametrize(
    ("case", "shutdowns"),
    [pytest.param("several_sweeps", 3, marks=pytest.mark.slow), ("callers_ray", 1)],
)
def test_references_may_be_freed_while_ray_shuts_down(case, shutdowns):
    outside = ("RAY_ADDRESS", "MLFLOW_TRACKING_URI")
    variables = {name: value for name, value in os.environ.items() if name not in outside}
    # Ray's sockets need a shorter path than that of `tmp_path`.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        command = [sys.executable, "-P", SCRIPT, case, folder]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["freed"] * shutdowns
