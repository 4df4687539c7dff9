"""A long run is not lost: it resumes in its folder, and its files are kept whatever their size."""

import os
import subprocess
import sys
import zipfile

import pytest

from sweeps.backends import packs
from sweeps.backends.function.curves import Curves, Report, Source
from sweeps.backends.function.resuming import continued
from sweeps.ledger import database
from sweeps.ledger.archive import archive
from sweeps.stages import trainings
from sweeps.system.shelves import restore, shelf_for, shelved_if_killed
from sweeps.usercode import products
from tests.scripts import run, stored_bytes, write_function, write_project

LOSSES = [0.9, 0.4, 0.6, 0.7, 0.8]
# It kills the sweep's process in its fourth epoch, once.
RESUMING = f"""
import signal, time
log = Path(os.environ["LOG"])
start = int(Path("out/last.txt").read_text()) if Path("out/last.txt").exists() else 0
Path("out").mkdir(exist_ok=True)
for epoch in range(start, 5):
    print(f"epoch {{epoch}} value={{{LOSSES}[epoch]}}")
    with log.open("a") as file:
        file.write(str(epoch))
    if log.read_text() == "0123":
        Path("token.log").write_text(os.environ["API_TOKEN"])
        CRASH
        time.sleep(1)
        os.kill(int(os.environ["DRIVER"]), signal.SIGKILL)
        time.sleep(60)
    Path("out/last.txt").write_text(str(epoch + 1))
"""
DRIVER = """
import os, sys, pathlib
from tests.scripts import run
os.environ["DRIVER"] = str(os.getpid())
run(pathlib.Path(sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("crash", "epochs"), [("", "012334"), ("Path('out/last.txt').write_text('')", "012301234")]
)
def test_a_killed_script_resumes_from_its_own_checkpoint(tmp_path, monkeypatch, crash, epochs):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    monkeypatch.setenv("API_TOKEN", "tok-0123456789abcdef")
    params = {"x": 1, "patience": [None, 2]}
    file = write_project(tmp_path / "p", RESUMING.replace("CRASH", crash), params=params)
    assert subprocess.run([sys.executable, "-c", DRIVER, file], check=False).returncode == -9
    result = run(file)
    assert (tmp_path / "log").read_text() == epochs
    assert [trial.value for trial in result._sweep.trials] == [0.8, 0.4]
    assert result._sweep.trials[0].outcome.series["value"] == [*enumerate(LOSSES, 1)]
    assert (result.files / "out/last.txt").read_text() == "5"
    assert not (result.files / "token.log").exists()


def test_a_shelf_takes_only_what_was_written_and_needs_no_shared_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shelf = shelf_for(tmp_path / "on/another/machine/abc")
    first, second = (tmp_path / f"regsweep-scratch-{n}" / "trial" for n in (1, 2))
    for area in (first, second):
        area.mkdir(parents=True)
    with pytest.raises(KeyboardInterrupt), shelved_if_killed(shelf, [first], {}, ["hunter22"]):
        (first / "last.pt").write_text("weights")
        (first / "args.txt").write_text("--password hunter22")
        raise KeyboardInterrupt
    with shelved_if_killed(shelf, [second], {}, []):
        assert shelf.parent == tmp_path and stored_bytes(shelf) == b"weights"
        restore(shelf, second.parent)
    assert stored_bytes(second.parent) == b"weights" and not shelf.exists()


@pytest.mark.parametrize(
    ("source", "start", "later", "expected"),
    [
        (Source.LINE, 2, [0.5, 0.3], [0.9, 0.6, 0.5, 0.3]),
        (Source.LINE, 0, [0.8, 0.5], [0.8, 0.5]),
        (Source.LINE, 3, [], [0.9, 0.6, 0.4]),
        (Source.LINE, None, [0.4, 0.3], [0.9, 0.6, 0.4, 0.3]),
        (Source.LINE, None, [0.88, 0.5], [0.88, 0.5]),
        (Source.LINE, None, [0.6, 0.3], [0.9, 0.6, 0.4, 0.6, 0.3]),
        (Source.FUNCTION, 0, [0.35, 0.3], [0.9, 0.6, 0.4, 0.35, 0.3]),
    ],
)
def test_the_curves_of_two_attempts_become_one(source, start, later, expected):
    def curves(values, first):
        found = Curves(["a", "b"])
        for place, value in enumerate(values):
            step = None if start is None else first + place
            found.add(Report("b", -value, source, step=step))
            found.add(Report("a", value, source, step=step))
        return found

    joined = continued(curves([0.9, 0.6, 0.4], 0), curves(later, start), ["a", "b"])
    assert [point.value for point in joined.of("a")] == expected
    assert [-point.value for point in joined.of("b")] == expected


def test_files_past_every_buffer_are_kept_whole_with_secrets_masked(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(products, "_CHUNK_BYTES", 1000)
    monkeypatch.setattr(database, "_LARGEST_VALUE", 1000)
    monkeypatch.setattr(trainings, "_SPARE_BYTES", 1000)
    monkeypatch.setenv("API_TOKEN", "tok-0123456789abcdef")
    script = "content = bytes([int(x)]) * 990 + os.environ['API_TOKEN'].encode() + bytes(40_000)\n"
    script += (
        "Path('best.pt').write_bytes(content); Path('.own').write_text('x'); print('value =', x)"
    )
    result = run(write_project(tmp_path, script, params={"x": [2, 1, 3]}))
    expected = b"\1" * 990 + b"*" * 20 + bytes(40_000)
    assert (result.files / "best.pt").read_bytes() == expected
    folder = result._sweep.folder
    assert len([*(folder.path / "payloads").iterdir()]) == 1 and not folder.checkpoints.exists()
    archive(folder, tmp_path / "copy.zip", for_its_owner=False)
    with zipfile.ZipFile(tmp_path / "copy.zip") as copy:
        (payload,) = [name for name in copy.namelist() if name.startswith("payloads/")]
        assert zipfile.ZipFile(copy.open(payload)).namelist() == ["best.pt"]


def test_no_gpus_hides_those_of_the_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    code = "def train(params, seed): return len(os.environ['CUDA_VISIBLE_DEVICES'])"
    file = write_function(tmp_path, code, params={"x": 1})
    assert run(file).best.value == 3
    assert run(file, "resources.gpus=0", name="none").best.value == 0
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0,1"
