"""The commands of the README and the tutorials run in order, in an empty folder."""

import signal
import subprocess
import sys

import pytest
import requests

from tests.end_to_end.commands import finish, regsweep, start
from tests.manual import blocks, lines, write_files

pytestmark = pytest.mark.slow


def play(folder, commands, small=()):
    """Return what each kind of command printed last. `small` goes to each sweep's first start."""
    printed = {}
    for program, verb, *rest in commands:
        if program == "python":
            subprocess.run([sys.executable, verb, *rest], cwd=folder, check=True)
        elif verb == "ui":
            server = start(folder, verb, *rest)
            assert requests.get(server.stdout.readline().strip(), timeout=30).ok
            server.send_signal(signal.SIGINT)
            finish(server, status=130)
        else:
            is_first = verb == "run" and not rest[1:]
            sets = [f"--set={text}" for text in small if is_first]
            printed[verb] = regsweep(folder, verb, *rest, *sets).stdout
    return printed


def test_the_readme(tmp_path):
    commands = [x for x in (*lines("README"), *lines("search")[:2]) if x[0] == "regsweep"]
    small = ["search.trials=2", "compare.seeds=2", "params.max_epochs=3"]
    assert "95% interval" in play(tmp_path, commands, small)["run"]
    made = {"breast_cancer-report.html", "trials.csv", "study.db"}
    assert made <= {file.name for file in tmp_path.iterdir()}


def test_the_tutorial_of_a_table(tmp_path):
    """Its last part, on a cluster, is in `cluster/test_submit.py`."""
    commands = lines("tutorial.md")
    local = commands[: [words[0] for words in commands].index("ray")]
    printed = play(tmp_path, local, ["compare.seeds=2", "params.max_epochs=3"])
    assert len(printed["predict"].splitlines()) == 6 and "reused" in printed["run"]
    assert "params.mixup" in printed["compare"] and "95% interval" in printed["compare"]
    assert (tmp_path / "first-model/MLmodel").exists()


def test_the_tutorial_of_a_project(tmp_path):
    write_files(tmp_path, page := "tutorial-pytorch")
    printed = play(tmp_path, lines(page), ["search.trials=1", "compare.seeds=2", "params.lr=0.01"])
    assert "label_smoothing" in printed["run"].splitlines()[2]
    assert (tmp_path / "regsweep-runs/sweeps/script/files/model.pt").exists()
    code = f"{blocks('python', page)[-1]}print(len(predictions))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"1197\n"
