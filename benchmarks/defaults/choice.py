"""Candidates for the default network, ranges and budget. It scores no test row.

    OMP_NUM_THREADS=1 python benchmarks/defaults/choice.py DATA

On each table, each network trains at the same 16 points of ranges wider than the defaults. The best
trial on a random half of the validation rows is scored on the other half, 200 times over.
"""

import sys
import time

import numpy as np
import pandas as pd
import torch
from scipy.stats import qmc
from tables import TABLES, plan_of

from regmodels import Data, Recipe, Rows, fit

NETWORKS = {  # with a factor on the default epochs
    "2 × 64, constant": ({"schedule": "constant"}, 1),
    "2 × 64": ({}, 1),
    "2 × 64, twice the epochs": ({}, 2),
    "3 × 64": ({"depth": 3}, 1),
    "2 × 128": ({"width": 128}, 1),
}
POINTS = [
    {
        "lr": float(3e-4 * (0.1 / 3e-4) ** a),
        "weight_decay": float(1e-4 * (30 / 1e-4) ** b),
        "dropout": float(max(c - 0.3, 0)),
        "patience": patience,
    }
    for a, b, c in qmc.Sobol(3, seed=1).random(16)
    for patience in (None, 3, 10, 30)
]
SEARCHES = {"no stopping": slice(0, None, 4), "16": slice(16), "32": slice(32), "64": slice(64)}
# Where a loss is all but zero, its ratios are noise.
SOLVED = 0.01


def row_losses(data: Data, params: list[dict]) -> np.ndarray:
    """[trials, validation rows]."""
    x, y = data.validation.x, data.validation.y
    outputs = torch.stack([each.model.predict(x) for each in fit(data, [*map(Recipe, params)])])
    return (-outputs[:, range(len(y)), y] if data.classes else (outputs[..., 0] - y) ** 2).numpy()


def held_out(losses: np.ndarray) -> float:
    halves = np.random.default_rng(0).random((200, losses.shape[1])) < 0.5
    return np.mean([losses[losses[:, half].mean(1).argmin(), ~half].mean() for half in halves])


def one_table(folder: str, file: str) -> pd.DataFrame:
    plan, found = plan_of(folder, file), {}
    split = plan.prepared.trainer.source.main
    parts = (Rows(torch.tensor(p.x), torch.tensor(p.y)) for p in (split.train, split.validation))
    data = Data(*parts, plan.prepared.problem.classes)
    batch_size, epochs = (plan.prepared.axes[key].values[0] for key in ("batch_size", "max_epochs"))
    for name, (network, factor) in NETWORKS.items():
        fixed = {"schedule": "cosine", "batch_size": batch_size, "max_epochs": epochs * factor}
        start = time.process_time()
        losses = row_losses(data, [fixed | network | point for point in POINTS])
        found[name] = {search: held_out(losses[part]) for search, part in SEARCHES.items()}
        found[name] |= {"seconds": time.process_time() - start} | POINTS[losses.mean(1).argmin()]
    scores = pd.DataFrame(found).T.astype(float)
    unit = scores.loc["2 × 64", "32"]
    scores[list(SEARCHES)] /= np.nan if data.classes and unit < SOLVED else unit
    return scores


def main(folder: str) -> None:
    torch.set_flush_denormal(True)
    scores = pd.concat({file: one_table(folder, file) for file in TABLES}, names=["table", "net"])
    means = np.exp(np.log(scores[list(SEARCHES)]).groupby("net", sort=False).mean())
    print(f"Loss by trials, as a geometric mean over {scores['32'].count() // len(means)} tables:")
    print(means.assign(seconds=scores.seconds.groupby("net").sum()).round(2).to_string())
    print("\nThe best point of 2 × 64:")
    print(scores.xs("2 × 64", level="net")[list(POINTS[0])].to_string(float_format="%.2g"))


if __name__ == "__main__":
    main(*sys.argv[1:])
