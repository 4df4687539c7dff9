"""An export appears whole or not at all."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sweeps
from sweeps.api.writing import exports
from sweeps.ledger.home import Home
from sweeps.ledger.outputs import OwnOutputs
from sweeps.system.staging import remove_abandoned, staged_in

STORED = Path(__file__).parents[2] / "stored/format-2/home"
# It exports two made-up files, and is killed before the last step of putting them in place.
KILLED = """
import os, pathlib, signal, sys, sweeps
from sweeps.api.writing import exports
from tests.sweeps.cli.test_whole_exports import write_two_files

def rename(path, target):
    if path.suffix != ".json":
        os.kill(os.getpid(), signal.SIGKILL)
    os.rename(path, target)

exports._write_onnx = write_two_files
pathlib.Path.rename = pathlib.Path.replace = rename
os.chdir(sys.argv[1])
sweeps.load("finished", "../home").export(sys.argv[2], format="onnx")
"""
PLACES = {
    "deep/model": {"deep", "deep/model", "deep/model/model.onnx", "deep/model/model.json"},
    ".": {"model.onnx", "model.json"},
    "net.onnx": {"net.onnx", "net.json"},
}


def write_two_files(model, file):
    file.parent.mkdir()
    file.write_text("graph")
    file.with_suffix(".json").write_text("{}")


def listed():
    return {str(path) for path in Path().rglob("*")}


@pytest.fixture
def result(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return sweeps.load("finished", shutil.copytree(STORED, tmp_path / "home"))


@pytest.mark.parametrize("place", PLACES)
def test_the_retry_after_a_kill_works_and_tidies_up(result, place, tmp_path, monkeypatch):
    command = [sys.executable, "-c", KILLED, Path.cwd(), place]
    assert subprocess.run(command, cwd=Path(__file__).parents[3]).returncode == -9
    assert not [name for name in listed() & PLACES[place] if name.endswith(".onnx")]
    monkeypatch.setattr(exports, "_write_onnx", write_two_files)
    result.export(place, format="onnx")
    assert listed() == PLACES[place]
    outputs = OwnOutputs(Home(tmp_path / "home"))
    assert all(outputs.includes(Path(name)) for name in listed() if "." in name)
    with pytest.raises(sweeps.BadInput, match="exists and is left"):
        result.export(place, format="onnx")


@pytest.mark.parametrize("is_there", [False, True])
def test_an_interruption_leaves_nothing(result, is_there, monkeypatch):
    def interrupted(model, folder):
        write_two_files(model, folder / "MLmodel")
        raise KeyboardInterrupt

    if is_there:
        Path("model").mkdir()
    before = listed()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(exports, "_write_mlflow", interrupted)
        result.export("model")
    assert listed() == before
    result.export("model")
    assert [*Path().iterdir()] == [Path("model")]
    assert ".regsweep-partial" not in Path("model/MLmodel").read_text()


def test_an_export_that_is_under_way_is_left_alone(tmp_path):
    with staged_in(tmp_path) as stage:
        remove_abandoned(tmp_path)
        assert stage.path.exists()
