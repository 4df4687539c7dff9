"""Small projects with a script or a function, for tests of what happens to their files."""

import contextlib
import hashlib
import json
import os
import textwrap
from unittest import mock

import pytest

from sweeps.api.in_process import run_in_process
from sweeps.stages.schedule import Schedule

SWEEP = {
    "name": "s",
    "command": "python train.py {x}",
    "params": {"x": [1, 2, 3]},
    "search": {"sampler": "grid"},
    "compare": False,
}
START = "import os, sys\nfrom pathlib import Path\nx = float(sys.argv[1])\n"


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        as_bytes = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        (folder / name).write_bytes(as_bytes)


def write_project(folder, script="print('value =', x)", files=None, **changes):
    """Write train.py and the sweep file, and return the latter. The script has `x` and `Path`."""
    sweep = {key: x for key, x in (SWEEP | changes).items() if x is not None}
    own = {"train.py": START + textwrap.dedent(script), "s.yaml": json.dumps(sweep)}
    write_files(folder, own | (files or {}))
    return folder / "s.yaml"


def write_function(folder, code, files=None, **changes):
    files = {"train.py": "import os, sys\nfrom pathlib import Path\n" + textwrap.dedent(code)} | (
        files or {}
    )
    changes = {"objective": "train.py:train", "command": None} | changes
    return write_project(folder, "", files, **changes)


def run(file, *sets, **options):
    """Run with the home within the project, where it is by default."""
    return run_in_process(file, file.parent / "regsweep-runs", overrides=sets, **options)


def values(result):
    trials = result.to_dict()["trials"]
    assert {trial["state"] for trial in trials} == {"complete"}, [x["error"] for x in trials]
    return [trial["value"] for trial in sorted(trials, key=lambda trial: trial["params"]["x"])]


@contextlib.contextmanager
def after_each_trial(action):
    record = Schedule.record

    def recorded(*arguments):
        record(*arguments)
        action()

    with mock.patch.object(Schedule, "record", recorded):
        yield


def interrupt_after_one_trial(file, *sets):
    with (
        after_each_trial(mock.Mock(side_effect=KeyboardInterrupt)),
        pytest.raises(KeyboardInterrupt),
    ):
        run(file, *sets)


def checksums(folder):
    """Describe all that a folder holds, apart from a home."""
    found = {}
    for top, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if name != "regsweep-runs"]
        for path in (folder / top / name for name in (*inner, *names)):
            content = hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None
            link = os.readlink(path) if path.is_symlink() else None  # noqa: PTH115
            found[path] = content, link, path.lstat().st_mode
    return found


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
