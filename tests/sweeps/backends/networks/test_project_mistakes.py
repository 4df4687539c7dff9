"""Ordinary habits of a project either give the right result, or are refused with their cause."""

import json
import os
import subprocess
import sys

import pytest

from sweeps import BadInput, SweepFailed
from sweeps.api.in_process import run_in_process
from sweeps.backends.networks.trainer import NetworksTrainer
from sweeps.driver.plan import make_plan
from sweeps.executors.ray_tune.settings import WORKER_VARIABLES
from sweeps.spec.request import read_request
from tests.projects import example, tiny_encoder

WORDS = """\
import random

import torch
from torch import nn

NAMES = "ant bee cat dog eel fox gnu hen".split()
VOCABULARY = {word: 1 + n for n, word in enumerate(sorted(set(NAMES)))}


def rows(count):
    classes = [random.randrange(2) for _ in range(count)]
    return [(" ".join(random.choices(NAMES[y::2], k=random.randint(1, 6))), y) for y in classes]


def load():
    return {"train": rows(100), "validation": rows(70), "test": rows(70)}


def collate(items):
    pass
    tokens = [torch.tensor([VOCABULARY[word] for word in text.split()]) for text, _ in items]
    return nn.utils.rnn.pad_sequence(tokens, True), torch.tensor([y for _, y in items])


def build(params, input_shape, outputs):
    return nn.EmbeddingBag(9, outputs, padding_idx=0)
"""
LINE = """\
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset


class Rows(TensorDataset):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x, y


def load():
    x = torch.randn(100, 3)
    return {"train": Rows(x, x[:, 0])}


def build(params, input_shape, outputs):
    return nn.Linear(3, outputs)


def loss(o, t):
    return (o[:, 0] - t) ** 2


def metrics(o, t):
    return {"error": (o[:, 0] - t).abs().mean()}
"""
TEXTS = ["ant", "bee dog fox", "cat eel", "hen dog dog bee", "gnu ant cat eel ant", "fox"]
CLASSES = [0, 1, 0, 1, 0, 1]


def write(folder, code):
    sweep = {"data": {"source": "own.py:load"}, "model": "own.py:build", "compare": False}
    sweep["params"] = {"lr": 0.2, "max_epochs": 8}
    if "def collate" in code:
        sweep["data"]["collate"] = "own.py:collate"
    if "def loss" in code:
        sweep |= {"loss": "own.py:loss", "metrics": "own.py:metrics"}
    (folder / "own.py").write_text(code)
    (folder / "own.yaml").write_text(json.dumps(sweep))
    return folder / "own.yaml"


def check(folder, code):
    return make_plan(read_request(write(folder, code)))


@pytest.mark.parametrize(
    "step",
    [
        "items.sort(key=lambda item: -len(item[0]))",
        "random.shuffle(items)",
        "items = sorted(items, key=lambda item: (item[1], len(item[0]) // 8))",
        "items = [(text, [0, 1][y]) for text, y in reversed(items)]",
    ],
)
def test_a_collate_function_may_reorder_its_rows(tmp_path, step):
    result = run_in_process(write(tmp_path, WORDS.replace("pass", step)), tmp_path / "home")
    assert result.best.test["accuracy"] == 1
    assert result.predict(TEXTS)["prediction"].tolist() == CLASSES
    assert result.predict([(text, 1) for text in TEXTS])["prediction"].tolist() == CLASSES


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("items = [x for x in items if len(x[0]) < 20]", "Leave rows out in the dataset"),
        ("items = [(random.choice(x.split()), y) for x, y in items]", "would be augmented too"),
    ],
)
def test_a_collate_function_that_drops_or_augments_rows_is_refused(tmp_path, step, message):
    with pytest.raises(BadInput, match=f"data.collate: .*{message}"):
        check(tmp_path, WORDS.replace("pass", step))


@pytest.mark.parametrize("noise", ["torch.randn(3)", "float(np.random.default_rng().random())"])
def test_held_out_rows_are_not_drawn_from_rows_that_are_augmented(tmp_path, noise):
    code = LINE.replace("return x, y", f"return x + {noise}, y")
    with pytest.raises(BadInput, match=r'augmented too.*"validation": '):
        check(tmp_path, code)
    plain = "TensorDataset(x, x[:, 0])"
    check(tmp_path, code.replace('{"train"', f'{{"val": {plain}, "test": {plain}, "train"'))


@pytest.mark.parametrize(
    ("key", "formula"),
    [
        ("loss", "((o - t) ** 2).mean(1)"),
        ("loss", "F.mse_loss(o, t, reduction='none').mean(0)"),
        ("loss", "(o[:, 0] - t) ** 2 + (o - t.type_as(o)).abs().mean(1)"),
        ("metrics", "{'error': (o - t).abs().mean()}"),
        ("metrics", "{'error': F.l1_loss(o, t)}"),
        ("metrics", "{'hits': (o.argmax(1, keepdim=True) == t).float().mean()}"),
        ("metrics", "{'error': np.abs(o.numpy() - t.numpy()).mean()}"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using a target size")
def test_outputs_that_broadcast_against_the_targets_are_refused(tmp_path, key, formula):
    with pytest.raises(BadInput, match=rf"{key}: .* broadcasts \[\d+, 1\] against"):
        check(tmp_path, f"{LINE}\ndef {key}(o, t):\n    return {formula}\n")


@pytest.mark.parametrize(
    ("key", "formula"),
    [
        ("loss", "F.softplus((o - o[:, 0]) * (t - t[:, None]).sign()).mean(1)"),
        ("loss", "F.mse_loss(o, t.view_as(o), reduction='none')"),
        ("metrics", "{'bias': o.mean() - t.mean(), 'error': (o - t[:, None]).abs().mean()}"),
    ],
)
def test_rankings_and_matched_shapes_are_no_broadcasting(tmp_path, key, formula):
    check(tmp_path, f"{LINE}\ndef {key}(o, t):\n    return {formula}\n")


def test_a_file_that_parses_arguments_on_import_sees_none(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["regsweep", "run", "own.yaml"])
    code = f"import argparse\nargparse.ArgumentParser().parse_args()\n{WORDS}"
    result = run_in_process(write(tmp_path, code), tmp_path / "home")
    assert result.predict(TEXTS)["prediction"].tolist() == CLASSES
    assert sys.argv == ["regsweep", "run", "own.yaml"]


def test_a_model_refuses_to_predict_where_its_words_have_other_numbers(tmp_path, monkeypatch):
    code = "import os\n" + WORDS.replace("set(NAMES))", "NAMES, reverse='OTHER' in os.environ)")
    result = run_in_process(write(tmp_path, code), tmp_path / "home")
    assert result.predict(TEXTS)["prediction"].tolist() == CLASSES
    monkeypatch.setenv("OTHER", "1")
    with pytest.raises(BadInput, match=r"probe rows.*PYTHONHASHSEED=0"):
        result.predict(TEXTS)


def test_a_worker_refuses_to_train_where_the_words_have_other_numbers(tmp_path, monkeypatch):
    def hand_over(trainer, project, plain=NetworksTrainer.hand_over):
        monkeypatch.setenv("OTHER", "1")
        return plain(trainer, project)

    monkeypatch.setattr(NetworksTrainer, "hand_over", hand_over)
    code = "import os\n" + WORDS.replace("set(NAMES))", "NAMES, reverse='OTHER' in os.environ)")
    with pytest.raises(SweepFailed, match=r"held-out rows here differ.*set\(\)"):
        run_in_process(write(tmp_path, code), tmp_path / "home")


def test_the_command_has_the_hash_seed_of_the_workers(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import atexit\natexit.register(print, hash('a'))")
    path = os.pathsep.join([str(tmp_path), *sys.path])

    def last_word(words, variables):
        variables = os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "7"} | variables
        return subprocess.check_output([sys.executable, *words], env=variables).split()[-1]

    assert last_word(["-m", "sweeps", "--help"], {}) == last_word(["-c", ""], WORKER_VARIABLES)


@pytest.mark.filterwarnings("ignore:.gradient_checkpointing_enable")
@pytest.mark.slow
def test_hugging_faces_checkpointing_and_bfloat16_fine_tune_as_plain_float32(tmp_path, monkeypatch):
    monkeypatch.setenv("ENCODER", tiny_encoder(tmp_path / "encoder"))
    scores = []
    for step in ("model.bfloat16().float()", "model.bfloat16().gradient_checkpointing_enable()"):
        file = example("finetune", tmp_path / str(len(scores)))
        code = file.parent / "project.py"
        code.write_text(code.read_text().replace("return model", f"{step}\n    return model"))
        sets = ["compare=false", "params={lr: 0.02, max_epochs: 2, dropout: 0.05}"]
        scores.append(run_in_process(file, file.parents[1] / "home", overrides=sets).best.test)
    assert scores[0] == scores[1]
