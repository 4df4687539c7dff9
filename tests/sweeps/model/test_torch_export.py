"""The user's own `build` loads an export strictly, and then predicts as the kept model does."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from sweeps import BadInput, DataWarning
from sweeps.api.in_process import run_in_process
from sweeps.model.card import Card
from tests.exports import loaded

MODULE = """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, inputs, units, outputs):
        super().__init__()
        self.pretrained = nn.Linear(inputs, units).requires_grad_(False)
        source = torch.Generator().manual_seed(5)
        for x in self.pretrained.parameters():
            x.copy_(torch.randn(x.shape, generator=source))
        self.random = nn.Linear(units, units).requires_grad_(False)
        self.norm = nn.BatchNorm1d(units)
        self.first = nn.Linear(units, units)
        self.tied = nn.Linear(units, units)
        self.tied.weight = self.first.weight
        self.lazy = nn.LazyLinear(units + 1)
        self.act = nn.ReLU()
        self.head = nn.Linear(units + 1, outputs)
        self.register_buffer("shift", torch.randn(units))

    def forward(self, x):
        h = self.norm(self.random(self.pretrained(x))) + self.shift
        return self.head(self.act(self.lazy(self.tied(self.first(h).tanh()))))


def build(params, input_shape, outputs):
    return Net(input_shape[0], params["units"], outputs)
"""
PARAMS = {"units": 4, "max_epochs": 2, "lr": 0.03}


def table():
    source = np.random.default_rng(0)
    a, b = source.normal(size=(2, 90))
    inputs = {"a": a, "b": b, "kind": source.choice(["x", "y"], 90)}
    targets = {"class": np.digitize(a, [-0.5, 0.5]), "price": np.exp(a), "size": 5 + b + a}
    return pd.DataFrame(inputs | targets | {"is_high": a > 0, "is_wide": b > 0})


def swept(folder, data, params=None, code=MODULE, **changes):
    rows = table()
    targets = np.atleast_1d(data["target"]).tolist()
    rows[["a", "b", "kind", *targets]].to_csv(folder / "rows.csv", index=False)
    (folder / "own.py").write_text(code)
    sweep = {
        "data": {"source": "rows.csv", **data},
        "model": "own.py:build",
        "params": PARAMS | (params or {}),
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep | changes))
    return run_in_process(folder / "sweep.yaml", folder / "home")


def encoded(rows, about):
    """Follow the README, for columns without gaps, dates or far values."""
    parts = []
    for column in about["inputs"]["columns"]:
        values = rows[column["name"]]
        if column["kind"] == "number":
            parts.append((values - column["centre"]) / column["scale"])
        else:
            parts += [values == level for level in column["levels"]]
    return torch.tensor(np.stack(parts, 1), dtype=torch.float32)


SLOW = pytest.mark.slow
CASES = [
    ({"target": "class"}, {"ensemble_size": 2, "weight_averaging": 0.5}, "blend"),
    ({"target": "price", "log_target": True}, {"boosting": 1, "snapshots": 2}, "best"),
    pytest.param({"target": ["is_high", "is_wide"]}, {}, "blend", marks=SLOW),
    pytest.param({"target": ["price", "size"]}, {"dropout": 0.2}, "blend", marks=SLOW),
]


@pytest.mark.parametrize(("data", "params", "keep"), CASES)
def test_the_readmes_code_predicts_as_the_kept_model_does(tmp_path, data, params, keep):
    result = swept(tmp_path, data, params, keep=keep)
    result.export(tmp_path / "export", format="torch")
    names = loaded(tmp_path / "export", tmp_path / "own.py")
    networks = [network for _, own in names["members"] for network in own]
    assert len(networks) == len(list((tmp_path / "export").glob("*.safetensors"))) > 1
    assert all(network.norm.num_batches_tracked > 0 for network in networks)
    assert names["about"]["caveats"] == []

    rows = table()[:20]
    _, columns = Card.load(tmp_path / "home/sweeps" / result.name / "model").target.numeric_output
    predicted = names["predict"](encoded(rows, names["about"]))
    assert predicted.numpy() == pytest.approx(result.predict(rows)[columns].to_numpy(), abs=1e-4)


def test_whatever_makes_the_module_predict_otherwise_is_said(tmp_path):
    code = MODULE.replace("torch.randn(units))", "torch.randn(units), persistent=False)")
    params = {"k_sparse": 2, "dropout": 0.2, "dropout_inference": "mc_arithmetic"}
    result = swept(tmp_path, {"target": "class"}, params, code)
    with pytest.warns(DataWarning) as caught:
        result.export(tmp_path / "export", format="torch")
    caveats = json.loads((tmp_path / "export/model.json").read_text())["caveats"]
    assert caveats == [str(warning.message) for warning in caught]
    for name, caveat in zip(["k_sparse", "dropout_inference", "shift"], caveats, strict=True):
        assert f"`{name}`" in caveat and caveat in (tmp_path / "export/README.md").read_text()

    with pytest.raises(BadInput, match="exists and is left as it is"):
        result.export(tmp_path, format="torch")


def test_a_built_in_network_is_refused_and_nothing_is_written(tmp_path):
    sweep = {"data": "wine", "params": {"max_epochs": 1, "embedding": "none", "l1": 1e-4}}
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
    result = run_in_process(tmp_path / "sweep.yaml", tmp_path / "home")
    with pytest.raises(BadInput, match="trained the built-in mlp"):
        result.export(tmp_path / "export", format="torch")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "sweep.yaml"]
