"""A small project whose Dataset and module read files in every way that regsweep must notice."""

import json

import pandas as pd
import safetensors.torch
import torch

OWN = """\
import json
import random
import sys
from pathlib import Path

import pyarrow.parquet
import safetensors.torch
import torch
from torch import nn

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "lib"))
import helper


class Rows(torch.utils.data.Dataset):
    def __init__(self):
        table = pyarrow.parquet.read_table(str(HERE / "rows.parquet")).to_pandas()
        self.x = torch.tensor(table.to_numpy(), dtype=torch.float32)

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        x = self.x[index]
        return x, float(index % 7)


def load():
    return {"train": Rows()}


class Network(nn.Module):
    def __init__(self, params, inputs, outputs):
        super().__init__()
        self.body = nn.Linear(3, 3, bias=False).requires_grad_(False)
        file = HERE / f"{params['backbone']}.safetensors"
        self.body.load_state_dict(safetensors.torch.load_file(file))
        self.head = nn.Linear(3, outputs)
        self.norm = nn.LayerNorm(params["size"])
        self.shift = helper.SHIFT

    def forward(self, x):
        scale = json.loads(Path("vocab.json").read_text())["scale"]
        return self.head(self.body(x[:, :3]) * scale + self.shift)


def build(params, input_shape, outputs):
    return Network(params, input_shape[0], outputs)
"""
SWEEP = {
    "name": "own",
    "data": {"source": "own.py:load", "task": "regression"},
    "model": "own.py:build",
    "params": {"backbone": "a", "size": 2, "lr": 0.1, "max_epochs": 1},
    "compare": False,
}


def write_project(folder, *replacements, files=None):
    """Write the project beside a folder `lib`, and return its sweep file."""
    project, code = folder / "project", OWN
    project.mkdir(parents=True)
    (folder / "lib").mkdir()
    for old, new in replacements:
        assert old in code
        code = code.replace(old, new)
    texts = {"own.py": code, "vocab.json": '{"scale": 2}', "../lib/helper.py": "SHIFT = 1\n"}
    for name, text in (texts | {"sweep.yaml": json.dumps(SWEEP)} | (files or {})).items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    write_rows(project)
    write_weights(project / "a.safetensors")
    write_weights(project / "b.safetensors", first=3)
    return project / "sweep.yaml"


def write_rows(project, change=0.0):
    x = torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
    x[101, 1] += change
    pd.DataFrame(x.numpy(), columns=[*"abc"]).to_parquet(project / "rows.parquet")


def write_weights(file, first=1.0):
    weight = torch.eye(3)
    weight[0, 0] = first
    safetensors.torch.save_file({"weight": weight}, file)


def before_build(*lines):
    """Return the replacement that makes `build` begin with these lines."""
    return "    return Network(", "".join(f"    {line}\n" for line in lines) + "    return Network("


# Nothing shows regsweep that this file is opened, as with a library that is all C.
UNSEEN_WEIGHTS = (
    "safetensors.torch.load_file(file)",
    "safetensors.torch.load(pyarrow.OSFile(str(file)).read())",
)
