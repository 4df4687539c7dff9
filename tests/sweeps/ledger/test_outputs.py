"""The record of regsweep's own outputs."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sweeps.ledger.home import Home
from sweeps.ledger.outputs import RECORD_FILE, OwnOutputs
from tests.end_to_end.commands import wait_for

# root may write anywhere, so it gives up the rights that let it.
READER = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
# The real `main`, around a command that prints and then waits for its input to end.
WAITING = """
import sys, types
def app():
    print("started", flush=True)
    sys.stdin.read()
    print("ended")
sys.modules["sweeps.cli.app"] = types.SimpleNamespace(app=app)
from sweeps.cli.main import main
main()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project/home").mkdir(parents=True)
    return tmp_path / "project"


def outputs(folder):
    return OwnOutputs(Home(folder / "home"))


def noted(folder, name, text="a,b\n"):
    (folder / name).write_text(text)
    outputs(folder).note(folder / name)
    return folder / name


def waiting(folder):
    with (folder / "log.txt").open("w") as log:
        command = [sys.executable, "-c", WAITING, "run", "--home=home"]
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=log)
    wait_for((folder / "log.txt").read_text)
    return process


def test_a_file_is_an_output_until_it_is_edited(folder):
    assert not outputs(folder).includes(folder / "out.csv")
    file = noted(folder, "out.csv")
    assert outputs(folder).includes(file)
    times = file.stat().st_atime_ns, file.stat().st_mtime_ns
    file.write_text("a,c\n")
    os.utime(file, ns=times)
    assert not outputs(folder).includes(file)


def test_an_output_may_be_renamed_and_then_written_again(folder):
    first = noted(folder, "out.csv").rename(folder / "first.csv")
    second = noted(folder, "out.csv", "c,d\n")
    assert outputs(folder).includes(first) and outputs(folder).includes(second)


def test_the_project_may_be_copied_with_its_home(folder, tmp_path):
    noted(folder, "out.csv")
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    assert outputs(copy).includes(copy / "out.csv")


def test_an_export_does_not_claim_the_files_that_it_has_copies_of(folder):
    (folder / "export/deep").mkdir(parents=True)
    for name, text in (("vocab.json", "{}"), ("__init__.py", "")):
        (folder / name).write_text(text)
        shutil.copy2(folder / name, folder / "export/deep")
    outputs(folder).note(folder / "export")
    (folder / "export").rename(folder / "renamed")
    for name in ("vocab.json", "__init__.py"):
        assert outputs(folder).includes(folder / "renamed/deep" / name)
        assert not outputs(folder).includes(folder / name)


def test_writers_at_the_same_time_lose_nothing(folder):
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(lambda n: noted(folder, f"{n}.csv"), range(32)))
    assert all(map(outputs(folder).includes, files))
    assert [file.name for file in (folder / "home").iterdir()] == [RECORD_FILE]


def test_a_damaged_record_is_mended(folder):
    (folder / "home" / RECORD_FILE).write_bytes(b'\xff{"place"\n[]')
    assert outputs(folder).includes(noted(folder, "out.csv"))


def test_the_oldest_outputs_are_forgotten(folder, monkeypatch):
    monkeypatch.setattr("sweeps.ledger.outputs._MOST_ENTRIES", 2)
    files = [noted(folder, f"{number}.csv") for number in range(9)]
    assert list(filter(outputs(folder).includes, files)) == files[-2:]
    assert len((folder / "home" / RECORD_FILE).read_text().splitlines()) <= 5


def test_no_home_is_created(tmp_path):
    assert not outputs(tmp_path).includes(noted(tmp_path, "out.csv"))
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("mode", [0o755, 0o555])
def test_redirected_output_and_errors_are_recorded_unless_the_home_is_read_only(folder, mode):
    (folder / "home").chmod(mode)
    command = [*READER, sys.executable, "-m", "sweeps", "show", "none", "--home", "home"]
    with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        assert subprocess.run(command, cwd=folder, stdout=out, stderr=err).returncode == 2
    assert (folder / "err").read_text().startswith("error: ")
    for name in ("out", "err"):
        assert outputs(folder).includes(folder / name) == (mode == 0o755)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_log_is_an_output_while_its_command_runs_and_afterwards(folder, is_killed):
    (folder / "home").rmdir()
    log = folder / "log.txt"
    with waiting(folder) as process:
        assert not (folder / "home").exists()
        (folder / "home").mkdir()
        wait_for(lambda: outputs(folder).includes(log), 20)
        if is_killed:
            process.kill()
    assert outputs(folder).includes(log)
    log.write_text(log.read_text() + "My own remark.\n")
    assert not outputs(folder).includes(log)
