"""Each advice is tested by running its command: the warning goes, or the score improves."""

import numpy as np
import pandas as pd
import pytest

from sweeps.api.in_process import run_in_process
from tests.small_sweeps import follow, write_sweep
from tests.tables import customers

SMALL = {"width": 16, "max_epochs": 10, "lr": 0.01}
BOWL = "def train(params, seed):\n    return (params['x'] - 1.5) ** 2\n"
CLIFF = "def train(params, seed):\n    return params['x'] if params['x'] < 3 else float('nan')\n"
# Some seeds make the loss 16 times as curved, which SGD survives only at a lower rate.
STEEP = """
import torch

class Steep(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.register_buffer("slope", torch.where(torch.rand(1) < 0.3, 4.0, 1.0))

    def forward(self, x):
        return self.slope * super().forward(0 * x[:, :1])

def build(params, input_shape, outputs):
    return torch.nn.Sequential(Steep())
"""


def plain(params, data="wine", **more):
    return {"data": data, "params": SMALL | params, "compare": False, "search": {}} | more


def of_function(code, x):
    return {"code": code, "params": {"x": x}, "search": {"trials": 20}}


def table(**more):
    return plain({}, {"source": "t.csv", "target": "churn"} | more)


CASES = {
    "edge of a list": (plain({"lr": [1e-4, 3e-4, 1e-3]}), "edge of its range"),
    "edge of a range": (of_function(BOWL, {"min": 0.2, "max": 1.2}), "edge of its range"),
    "cut short": (plain({"max_epochs": 4}, "digits"), "still improving"),
    "nothing learned": (plain({"lr": 1e-8}, "digits", search={"trials": 6}), "ignores its inputs"),
    "diverged": (plain({"lr": [0.01, 1e20, 1e30], "optimizer": "sgd"}), "trials diverged"),
    "a function diverged": (of_function(CLIFF, {"min": 1, "max": 20}), "trials diverged"),
    "every winner diverged on the same seeds": (
        {
            "code": STEEP,
            "model": "own.py:build",
            "data": "diabetes",
            "params": {"optimizer": "sgd", "lr": 0.5, "max_epochs": 10, "batch_size": 16}
            | {"weight_decay": [1e-4]},
            "search": {},
            "compare": {"seeds": 10},
        },
        "on some fresh seeds",
    ),
    "not refitted": (
        plain(
            {
                "refit": "epochs",
                "patience": [None, 1],
                "lr": 0.2,
                "schedule": "cosine",
                "max_epochs": 30,
            },
            "digits",
        ),
        "not refitted",
    ),
    "beyond a limit": (
        plain({}, search={"metric": ["loss", "prediction_cost"], "within": {"prediction_cost": 5}}),
        "search.within",
    ),
    "nothing pruned": (
        plain({"lr": [0.001, 0.01, 0.03]}, search={"prune": {"after": 20}}),
        "stopped no trial",
    ),
    "overconfident": (
        plain({"max_epochs": 100, "lr": 0.05}, {"source": "apart.csv", "target": "y"}),
        "most confident",
    ),
    "few test rows": (
        {
            "data": {"source": "many.csv", "target": "churn", "split": {"test": 0.005}},
            "params": SMALL | {"batch_size": 256, "max_epochs": 4, "dropout": [0.2]},
            "compare": {"seeds": 10},
        },
        "too few rows",
    ),
    "a leak": (table(), "alone predicts"),
    "a sentinel": (table(drop=["leak"]), "sentinel"),
    "an identifier": (table(drop=["leak"]), "identifier"),
    "imbalance": (table(target="rare"), "imbalanced"),
    "a long tail": (table(target="wealth"), "long tail"),
    "merged labels": (table(), "read as numbers"),
}


@pytest.fixture(autouse=True)
def tables(tmp_path):
    rows, source = customers(), np.random.default_rng(0)
    rows.assign(
        leak=rows.churn == "Yes",
        spend=rows.spend.fillna(-999),
        patient_id=rows.index // 3,
        rare=np.where(rows.age > 53, "old", "young"),
        wealth=np.exp(source.normal(0, 1.5, len(rows))),
        version=[f"1.{n % 40}" for n in rows.index],
    ).to_csv(tmp_path / "t.csv", index=False)
    customers(4000).to_csv(tmp_path / "many.csv", index=False)
    x = source.normal(size=(200, 2)) + 8 * (y := np.arange(200) % 2)[:, None]
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}).to_csv(tmp_path / "apart.csv", index=False)


def run(folder, sweep):
    file = write_sweep(folder, "networks" if "data" in sweep else "function", **sweep)
    return run_in_process(file, folder / "home")


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_following_it_ends_the_warning_or_improves_the_score(case, tmp_path):
    sweep, words = CASES[case]
    before = run(tmp_path, sweep)
    (warning,) = [text for text in before.warnings if words in text]
    after = follow(warning, tmp_path / "home")
    improved = case in ("edge of a list", "cut short") and after.best.value < before.best.value
    assert after.name != before.name
    assert improved or not [text for text in after.warnings if words in text]


def test_a_patience_that_never_stops_is_not_at_an_edge(tmp_path):
    result = run(tmp_path, plain({"max_epochs": 25, "patience": [1, 2, 30], "lr": 0.1}, "digits"))
    assert result.best.params["patience"] == 30
    assert not [text for text in result.warnings if "edge" in text]


@pytest.mark.parametrize(
    ("metric", "weights", "remedy"),
    [
        ("auc", {"class_weight": "auto"}, None),
        ("auc", {}, None),
        ("loss", {"class_weight": "auto"}, "--set search.metric=balanced_accuracy"),
    ],
)
def test_imbalance_is_not_advised_what_the_sweep_does_already(metric, weights, remedy, tmp_path):
    data = {"source": "t.csv", "target": "rare"}
    result = run(tmp_path, plain(weights, data, search={"metric": metric}))
    advised = [text.partition(" --set")[2] for text in result.warnings if "imbalanced" in text]
    assert [f"--set{text}" for text in advised] == ([remedy] if remedy else [])
