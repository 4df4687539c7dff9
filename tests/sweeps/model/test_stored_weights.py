"""Weights as each release stored them, for every kind of model and of state that one can have.

A tensor's name comes from the names of a method's class and fields, so renaming them fails here.
"""

import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from torch import nn

from regmodels import Data, Recipe, Rows, UserModel, fit, restore
from sweeps.model.migrations import with_stored_frozen_weights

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


def test_frozen_weights_that_format_1_stored_are_used_in_place_of_those_that_are_built():
    def pretrained(value):
        def build(arguments, input_shape, outputs):
            body = nn.Linear(5, 4, bias=False).requires_grad_(False)
            nn.init.constant_(body.weight, value)
            return nn.Sequential(body, nn.ReLU(), nn.Linear(4, outputs))

        return UserModel(build)

    x = torch.rand(30, 5)
    rows = Rows(x, torch.arange(30) % 3)
    recipe = Recipe({"max_epochs": 2, "ensemble_size": 2})
    trained = fit(Data(rows, rows, 3), [recipe], pretrained(0.5))[0].model
    tensors = trained.tensors | {"module.0.weight": torch.full((2, 4, 5), 0.5)}
    del tensors["frozen.fingerprint"]
    model = with_stored_frozen_weights(pretrained(9.0), (5,), 3, tensors)
    restored = restore(model, trained.params, (5,), 3, tensors)
    torch.testing.assert_close(restored.predict(x), trained.predict(x))
