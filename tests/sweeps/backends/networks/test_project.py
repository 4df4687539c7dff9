"""Sweeps of a project with its own Dataset, collate function, loss and metrics."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from tests.projects import OPENINGS, example, tiny_encoder

QUESTIONS = [f"{opening} moon king" for opening in OPENINGS.values()]
SMALL = ["search.trials=2", "compare.seeds=2", "params.max_epochs=16"]
PROJECT = """\
import json
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import TensorDataset


def load():
    x = torch.randn(200, 3)
    parts = zip(x.split([120, 40, 40]), (2 * x[:, 0] + 5).split([120, 40, 40]))
    return dict(zip(["train", "val", "test"], (TensorDataset(*part) for part in parts)))


class Line(nn.Linear):
    def __init__(self, inputs, outputs, **options):
        super().__init__(inputs, outputs, json.loads(Path("options.json").read_text())["bias"])
        self.scale = options.get("steepness", 1)

    def forward(self, x):
        return self.scale * super().forward(x)[:, 0]


def build(params, input_shape, outputs):
    return Line(input_shape[0], outputs, **params)


def loss(outputs, targets):
    return (outputs - targets).abs()


def metrics(outputs, targets):
    errors = abs(outputs - targets)
    return {"worst_error": errors.max(), "close": (errors < 0.5).float().mean()}
"""
SWEEP = {
    "data": {"source": "own.py:load"},
    "model": "own.py:build",
    "loss": "own.py:loss",
    "metrics": "own.py:metrics",
    "params": {"lr": 0.1, "max_epochs": 30, "schedule": "cosine", "weight_decay": [0, 3]},
    "search": {"metric": "worst_error"},
    "compare": {"seeds": 3},
}


def write(folder, old="", new=""):
    (folder := folder / "project").mkdir()
    assert old in PROJECT
    (folder / "own.py").write_text(PROJECT.replace(old, new) if old else PROJECT)
    (folder / "options.json").write_text('{"bias": true}')
    (folder / "rows.csv").write_text("never opened by the model")
    (folder / "line.yaml").write_text(json.dumps(SWEEP))
    return folder / "line.yaml"


def test_the_text_example_gives_a_verdict_and_predicts_items_in_every_form(tmp_path):
    file = example("text", tmp_path)
    result = run_in_process(file, tmp_path / "home", overrides=SMALL, report=True)
    assert result.best.test["accuracy"] > 0.9 and len(result.effects) == 3
    assert any("own layers head.0" in note for note in result.to_dict()["notes"])
    (file.parent / "questions.csv").unlink()
    pd.DataFrame({"text": QUESTIONS, "id": range(6)}).to_csv(tmp_path / "new.csv", index=False)
    expected = result.predict(QUESTIONS)
    assert expected["prediction"].tolist() == [*OPENINGS]
    assert result.predict([(text, 3) for text in QUESTIONS]).equals(expected)
    assert result.predict(tmp_path / "new.csv", keep="id").drop(columns="id").equals(expected)
    with pytest.raises(BadInput, match="collate function"):
        result.export(tmp_path / "out", format="onnx")


@pytest.mark.slow
def test_the_fine_tuning_example_stores_only_what_it_trains(tmp_path, monkeypatch):
    monkeypatch.setenv("ENCODER", tiny_encoder(tmp_path / "encoder"))
    sets = ["compare.seeds=2", "params.lr=0.02", "params.max_epochs=12", "params.dropout=0.05"]
    result = run_in_process(example("finetune", tmp_path), tmp_path / "home", overrides=sets)
    assert result.best.test["accuracy"] > 0.6 and result.effects["arm"][0] == "mixout"
    assert "trains stacked" in result.to_dict()["notes"][0]
    stored = safetensors.torch.load_file(
        tmp_path / "home/sweeps/finetune/model/weights.safetensors"
    )
    assert any(".layer.1." in name for name in stored)
    assert not any(".layer.0." in name or "word_embeddings" in name for name in stored)
    assert (result.predict(QUESTIONS)["prediction"] == [*OPENINGS]).mean() > 0.5


def test_own_loss_and_metrics_steer_the_sweep_and_the_export_needs_nothing_of_this_machine(
    tmp_path,
):
    import mlflow.pyfunc

    result = run_in_process(file := write(tmp_path), tmp_path / "home")
    test, effect = result.best.test, result.effects.iloc[0]
    assert test["loss"] == pytest.approx(test["mae"]) and test["mae"] < test["worst_error"] < 0.1
    assert test["close"] == 1 and (effect["arm"], effect["verdict"]) == ("weight_decay", "hurts")
    result.export(out := tmp_path / "out")
    shutil.rmtree(file.parent)
    files = [each for each in out.rglob("*") if each.is_file()]
    assert [each.name for each in files if "project" in each.parts] == ["options.json"]
    assert not [each for each in files if str(tmp_path.parents[1]).encode() in each.read_bytes()]
    assert "/tmp" not in (out / "MLmodel").read_text()
    x = np.eye(3, dtype=np.float32)
    served = mlflow.pyfunc.load_model(str(out)).predict(x)["prediction"]
    assert served.tolist() == pytest.approx([7, 5, 5], abs=0.1)
    assert result.predict(torch.from_numpy(x))["prediction"].tolist() == served.tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("targets).abs()\n", "targets).abs().mean()\n", r"(?s)loss: .*returns one number.*line 28"),
        ("(outputs - targets).abs()\n", "outputs[:, None] - targets\n", r"the shape \[5, 5\]"),
        ("targets).abs()\n", "targets).abs().detach()\n", "loss: its result has no gradient"),
        ("[:, 0]\n\n", ".repeat(1, 2)\n\n", r"(?s)model: .*returns \[3, 2\].*line 20"),
        (
            "torch.randn(200, 3)",
            "torch.randn(200, 3) + y",
            r"(?s)data.source: .*line 10.*NameError",
        ),
        ('"val"', '"other"', "data.source: it returns the keys train, other, test"),
        ("TensorDataset(*part)", "TensorDataset(*part, part[1])", "a batch is 3 values"),
        ("TensorDataset(*part)", "torch.utils.data.DataLoader(part[0])", "makes the DataLoader"),
        ('return {"worst', 'return 1, {"worst', "metrics: .*must return a dictionary of numbers"),
    ],
)
def test_a_mistake_in_the_users_code_is_found_before_training(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        make_plan(read_request(write(tmp_path, old, new)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("params.steepnes=2", "params.steepnes: .* Did you mean 'steepness'"),
        ("params.weight_decy=[0, 1]", "Did you mean 'weight_decay'"),
        ("params.pca=2", "params.pca: .* needs a file of rows"),
        ("data.folds=3", "data.folds: needs a file of rows"),
        ("keep=blend", "keep: needs a file of rows"),
        ("search.metric=close", "search.direction: missing"),
        ("data.classes=1", r"data.classes: 1 is not allowed"),
        ("data.source=wine", "loss: needs `data.source: FILE.py:FUNCTION`"),
    ],
)
def test_a_key_that_cannot_apply_is_refused_by_name(tmp_path, change, message):
    with pytest.raises(BadInput, match=message):
        make_plan(read_request(write(tmp_path), sets=[change]))


def test_noise_on_tokens_is_refused_by_name(tmp_path):
    with pytest.raises(BadInput, match=r"params\.input_noise: .* not tokens"):
        make_plan(read_request(example("text", tmp_path), sets=["params.input_noise=0.1"]))


def test_a_built_in_network_trains_on_a_dataset_of_floats(tmp_path):
    sets = ["model=mlp", "loss=null", "metrics=null", "search.metric=loss", "compare=false"]
    result = run_in_process(write(tmp_path), tmp_path / "home", overrides=sets)
    assert result.best.test["r2"] > 0.95
    assert result.predict(np.zeros((1, 3)))["prediction"][0] == pytest.approx(5, abs=0.5)
