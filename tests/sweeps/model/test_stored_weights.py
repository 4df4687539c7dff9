"""Weights as each release stored them, for every kind of model and of state that one can have.

A tensor's name comes from the names of a method's class and fields, so renaming them fails here.
"""

import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from torch import nn

from regmodels import UserModel, restore

FILES = sorted((Path(__file__).parents[2] / "stored").glob("*/weights/*.safetensors"))


def build(arguments, input_shape, outputs):
    layers = nn.Flatten(), nn.Linear(64, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, outputs)
    return nn.Sequential(*layers)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parts[-3]}-{file.stem}")
def test_stored_weights_predict_what_they_did(file):
    with safe_open(file, "pt") as stored:
        tensors, card = {k: stored.get_tensor(k) for k in stored.keys()}, stored.metadata()  # noqa: SIM118
    x, then = tensors.pop("rows"), tensors.pop("predicted")
    kind = UserModel(build) if card["model"] == "module" else card["model"]
    model = restore(kind, json.loads(card["params"]), (1, 8, 8), 3, tensors)
    torch.testing.assert_close(model.predict(x), then, atol=1e-4, rtol=1e-4)
