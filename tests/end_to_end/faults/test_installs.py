import os
import site
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.faults


def test_it_runs_from_the_users_own_site_packages(tmp_path):
    """That is where `pip install --user` puts it, and every process must find it through HOME."""
    version = "python{}.{}".format(*sys.version_info)
    (packages := tmp_path / ".local/lib" / version / "site-packages").mkdir(parents=True)
    (packages / "all.pth").write_text(f"{Path(__file__).parents[3]}\n{site.getsitepackages()[0]}")
    python = Path(sys.base_prefix, "bin", version)
    sets = ["params.max_epochs=1", "search.trials=2", "compare=false", "keep=best"]
    command = [python, "-m", "sweeps", "run", "wine", *(f"--set={text}" for text in sets)]
    env = os.environ | {"HOME": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "wine: finished" in done.stdout and "warning: MLflow" not in done.stderr
