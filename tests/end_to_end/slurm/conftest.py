import tempfile
from pathlib import Path

import psutil
import pytest

from tests.end_to_end.commands import alive, wait_for
from tests.end_to_end.slurm.bed import jobs, running_slurm, slurm


@pytest.fixture(scope="session")
def temporary_folders():
    # Ray's sockets lie below this folder, so its path must be short.
    with (
        tempfile.TemporaryDirectory(prefix="s", dir="/tmp") as folder,
        running_slurm(Path(folder)) as folders,
    ):
        yield folders


@pytest.fixture(autouse=True)
def nothing_is_left(temporary_folders):
    """However a job has ended, it leaves no process and no temporary file on any node."""
    before = set(psutil.process_iter())
    yield
    for job in jobs():
        slurm("scancel", job)
    wait_for(lambda: not jobs())
    wait_for(lambda: not alive(set(psutil.process_iter()) - before), 30)
    left = [path for folder in temporary_folders for path in folder.iterdir()]
    # torch and torchrun leave folders of their own wherever they run.
    assert [path for path in left if not path.name.startswith("torch")] == []
