"""No output replaces what a sweep reads, and each appears whole."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import optuna
import pytest
from PIL import Image
from typer.testing import CliRunner

import sweeps
from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.cli.app import app
from sweeps.ledger.home import Home
from sweeps.ledger.outputs import RECORD_FILE, OwnOutputs
from tests.small_sweeps import FUNCTION
from tests.tables import customers

HOME = "regsweep-runs"
STORED = sorted((Path(__file__).parents[2] / "stored").iterdir())
# root may write anywhere, so it gives up the rights that let it.
READER = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
MODULE = """
import pathlib, torch

def build(params, input_shape, outputs):
    width = int((pathlib.Path(__file__).parent / "width.txt").read_text())
    return torch.nn.Sequential(torch.nn.Linear(input_shape[0], width), torch.nn.Linear(width, 3))
"""
DATASET = """
def load():
    import torch
    x = torch.linspace(-1, 1, 120).view(60, 2)
    parts = {"train": x, "validation": x + 0.001, "test": x + 0.002}
    return {k: torch.utils.data.TensorDataset(v, torch.arange(60) % 2) for k, v in parts.items()}

def build(params, input_shape, outputs):
    import torch
    return torch.nn.Linear(2, 2)
"""
TABLE = {"source": "train.csv", "test_source": "test.csv", "target": "churn"}
BRIEF = {"max_epochs": 1, "lr": 0.01}
SWEEPS = {
    "table": {"data": TABLE, "params": {"width": 4, **BRIEF}},
    "module": {"data": "wine", "model": "net.py:build", "params": BRIEF},
    "images": {"data": "pictures", "params": {"width": 4, **BRIEF}},
    "tied": {"data": TABLE, "params": {"width": 4, "tie": 1, "tie_to": "teacher", **BRIEF}},
    "code/script": {
        "command": "python own.py {lr} 0 {seed} ../outside.txt",
        "params": {"lr": [0.1, 0.2]},
    },
}
WRITERS = [
    ["report", "table", "-o"],
    ["predict", "table", "new.csv", "-o"],
    ["trials", "table", "-o"],
    ["trials", "table", "--optuna"],
    ["rows", "table", "-o"],
    ["settings", "table", "-o"],
    ["export", "table"],
]


def regsweep(*words):
    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False).stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(path, cause, command=("trials", "table", "-o")):
    before = contents(Path.cwd())
    with pytest.raises(BadInput, match=cause):
        regsweep(*command, path)
    assert contents(Path.cwd()) == before


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs") / "project"
    (folder / "code").mkdir(parents=True)
    for seed, name in enumerate(["train", "test", "new"]):
        customers(80, seed).to_csv(folder / f"{name}.csv", index=False)
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 255, (40, 4, 4), "u1")):
        file = folder / "pictures" / "ab"[number % 2] / f"{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(file)
    texts = {"net.py": MODULE, "width.txt": "4", "code/own.py": FUNCTION, "code/notes.txt": "Mine."}
    for name, text in (texts | {"outside.txt": "Read by the script."}).items():
        (folder / name).write_text(text)
    for name, sweep in SWEEPS.items():
        file = folder / f"{name}.yaml"
        file.write_text(json.dumps(sweep | {"compare": False, "search": {"trials": 1}}))
        run_in_process(file, folder / HOME)
        if name == "table":
            shutil.copytree(folder / HOME / "sweeps/table/model", folder / "teacher")
    shutil.copytree(folder, folder.with_name("pristine"))
    return folder


@pytest.fixture
def folder(original, monkeypatch):
    """The project, in the place where its sweeps ran."""
    shutil.rmtree(original, ignore_errors=True)
    shutil.copytree(original.with_name("pristine"), original)
    monkeypatch.chdir(original)
    monkeypatch.delenv("REGSWEEP_HOME", raising=False)
    return original


@pytest.fixture(params=["in place", "moved", "copied"])
def anywhere(request, folder, tmp_path, monkeypatch):
    if request.param == "in place":
        return folder
    shutil.copytree(folder, tmp_path / "other")
    monkeypatch.chdir(tmp_path / "other")
    if request.param == "moved":
        shutil.rmtree(folder)
    return tmp_path / "other"


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_every_command_is_guarded(folder, command):
    refused("train.csv", "is the data of the sweep 'table'|exists and is left", command)
    refused("pictures/a/new", "the data of the sweep 'images'", command)


def test_init_is_guarded_and_its_file_is_an_output(folder):
    command = ["init", "train.csv", "--target", "churn", "-o"]
    refused("pictures/new.yaml", "the data of the sweep 'images'", command)
    regsweep(*command, "new.yaml")
    assert OwnOutputs(Home.find(None)).includes(Path("new.yaml"))


def test_every_method_is_guarded(folder):
    result = sweeps.load("script")
    for write in (result.report, lambda path: result.to_optuna(f"sqlite:///{path}")):
        with pytest.raises(BadInput, match="is the test data"):
            write("test.csv")
    with pytest.raises(BadInput, match="the data of the sweep 'images'"):
        sweeps.load("table").export("pictures/model.onnx", format="onnx")


def test_all_that_a_sweep_reads_is_refused(anywhere):
    causes = {
        "train.csv": "the data",
        "test.csv": "data of",
        "pictures/a/0.png": "images",
        "pictures/new.csv": "images",
        "table.yaml": "sweep file",
        "net.py": "code of the sweep 'module'",
        "width.txt": "opened by the model",
        "teacher/weights.safetensors": "`tie_to` model",
        "teacher/model.json": "`tie_to` model",
        "code/own.py": "code of the sweep 'script'",
        "code/notes.txt": "the project of the sweep 'script'",
        f"{HOME}/sweeps/table/ledger.sqlite": "stores",
        f"{HOME}/sweeps/table/report.html": "stores",
        f"{HOME}/mlflow": "stores",
        f"{HOME}/{RECORD_FILE}": "stores",
    }
    for path, cause in causes.items():
        refused(path, cause)


def test_other_names_are_refused(folder, tmp_path, monkeypatch):
    refused("code/../train.csv", "is the data")
    refused("outside.txt", "the project of the sweep 'script'")
    linked = [
        "train.csv",
        "pictures/a/0.png",
        "code/notes.txt",
        f"{HOME}/sweeps/tied/ledger.sqlite",
    ]
    for number, name in enumerate(linked):
        (tmp_path / f"soft{number}").symlink_to(folder / name)
        (tmp_path / f"hard{number}").hardlink_to(folder / name)
        refused(tmp_path / f"soft{number}", "Nothing was written")
        refused(tmp_path / f"hard{number}", "Nothing was written")
    monkeypatch.chdir("pictures")
    refused("../train.csv", "is the data", ["rows", "table", "--home", f"../{HOME}", "-o"])


def test_what_a_folder_links_to_is_refused(folder, tmp_path):
    (tmp_path / "table.csv").write_text("a\n1\n")
    (folder / "code/data").symlink_to(tmp_path)
    refused(tmp_path / "table.csv", "the project")
    (folder / "pictures/c").symlink_to(tmp_path)
    refused(tmp_path / "new.csv", "the data of the sweep 'images'")


def test_renamed_inputs_are_recognized(folder):
    for name in ("train.csv", "table.yaml", "net.py", "width.txt", "pictures"):
        (folder / name).rename(f"old-{name}")
    for name in ("train.csv", "table.yaml", "net.py", "width.txt", "pictures/new.csv"):
        refused(f"old-{name}", "Nothing was written")


def test_the_rows_to_predict_are_refused(folder):
    (folder / "link.csv").hardlink_to("new.csv")
    refused("link.csv", "the rows to predict", ["predict", "table", "new.csv", "-o"])


def test_an_earlier_output_is_replaced_until_it_is_edited(anywhere):
    for path in ("out.csv", "code/out.csv", f"{HOME}/demo.csv"):
        regsweep("predict", "table", "new.csv", "-o", path)
        assert OwnOutputs(Home.find(None)).includes(Path(path))
        regsweep("predict", "table", "new.csv", "-o", path)
        regsweep("trials", "table", "-o", path)
    with Path("code/out.csv").open("a") as file:
        file.write("My own line.\n")
    refused("code/out.csv", "a file of yours")


def test_a_file_that_no_sweep_reads_is_replaced_through_its_link_and_keeps_its_mode(
    folder, tmp_path
):
    (tmp_path / "train.csv").write_text("Another file.")
    (tmp_path / "train.csv").chmod(0o640)
    (tmp_path / "link").symlink_to("train.csv")
    regsweep("rows", "table", "-o", tmp_path / "link")
    assert (tmp_path / "train.csv").read_text().startswith("row,part")
    assert (tmp_path / "train.csv").stat().st_mode & 0o777 == 0o640


def test_an_output_may_have_the_name_of_data_that_is_gone(folder):
    (folder / "train.csv").unlink()
    for _ in range(2):
        regsweep("rows", "table", "-o", "code/train.csv")


def test_a_damaged_sweep_does_not_stop_the_others(folder):
    (folder / HOME / "sweeps/images/ledger.sqlite").write_text("damaged")
    regsweep("rows", "table", "-o", "rows.csv")


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_sweeps_of_older_releases_are_guarded(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    command = ["trials", "finished", "--home", "home", "-o"]
    refused("customers.csv", "the data", command)
    refused("sweep.yaml", "sweep file", command)
    regsweep(*command, "predictions.csv")


def test_a_read_only_home_writes_over_its_earlier_outputs(folder):
    regsweep("predict", "table", "new.csv", "-o", "code/out.csv")
    (folder / HOME / RECORD_FILE).unlink()
    (folder / HOME).chmod(0o555)
    command = [*READER, sys.executable, "-m", "sweeps", "trials", "script", "-o", "code/out.csv"]
    try:
        subprocess.run(command, check=True)
    finally:
        (folder / HOME).chmod(0o755)
    assert not (folder / HOME / RECORD_FILE).exists()


def test_a_failed_write_leaves_the_earlier_output(folder, monkeypatch):
    regsweep("rows", "table", "-o", "out.csv")
    before = contents(folder)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        regsweep("trials", "table", "-o", "out.csv")
    assert contents(folder)[folder / "out.csv"] == before[folder / "out.csv"]
    assert not [*folder.glob(".regsweep-*")]


def test_standard_output_and_pipes_are_written_through(folder, capfd):
    os.write(1, b"Before.\n")
    regsweep("settings", "table", "-o", "/dev/stdout")
    assert capfd.readouterr().out.startswith("Before.\n# The settings")
    os.mkfifo("code/pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(Path("code/pipe").read_text)
        regsweep("rows", "table", "-o", "code/pipe")
    assert read.result().startswith("row,part") and Path("code/pipe").is_fifo()


def test_a_study_is_added_whole_or_not_at_all(folder, monkeypatch):
    def interrupt(study, trials):
        raise KeyboardInterrupt

    storage = "sqlite:///code/study.db"
    for name in ("table", "script"):
        before = contents(folder)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(optuna.Study, "add_trials", interrupt)
            sweeps.load(name).to_optuna(storage)
        assert contents(folder) == before
        assert len(sweeps.load(name).to_optuna(storage).trials) == 1
    assert sorted(optuna.get_all_study_names(storage)) == ["script", "table"]
    refused("code/study.db", "study.db has a study", ["trials", "table", "--optuna"])
    refused("new.csv", "cannot hold a study", ["trials", "table", "--optuna"])


@pytest.mark.parametrize(
    "sweep",
    [
        {"objective": "own.py:train", "params": {"lr": 0.1, "noise": [0, 1]}},
        {"data": {"source": "own.py:load", "classes": 2}, "model": "own.py:build", "params": BRIEF},
    ],
    ids=["function", "Dataset"],
)
def test_the_project_of_a_function_or_a_dataset_is_guarded(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(FUNCTION + DATASET)
    Path("labels.csv").write_text("prediction\n1\n")
    run_in_process(sweep | {"name": "own", "compare": False, "search": {"trials": 1}}, HOME)
    refused("labels.csv", "the project of the sweep 'own'", ["trials", "own", "-o"])
    Path(HOME, "mine.csv").write_text("The home is no part of the project.")
    regsweep("trials", "own", "-o", f"{HOME}/mine.csv")
