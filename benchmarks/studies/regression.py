"""Test RMSE on the 20 standard splits, with one hidden layer of 50 units.

    python benchmarks/studies/regression.py DATA [concrete energy yacht] [--default]

Each split is a sweep of its own, tuned on a fifth of its training part and then refitted.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from intervals import over_splits

import sweeps

ROWS_SEEN = 1_000_000  # about, in each training
SWEEP = {
    "params": {
        "depth": 1,
        "width": 50,
        "batch_size": 128,
        "schedule": "cosine",
        "lr": [0.03, 0.1],
        "weight_decay": [0.001, 0.01, 0.05],
        "dropout": [0, 0.01],
        "ensemble_size": 4,
        "patience": 20,
        "eval_every": 100,
        "refit": "epochs",
    },
    "search": {"sampler": "grid", "metric": "rmse"},
    "compare": False,
    "resources": {"pack_size": 24},
}


# The default network and blend, for comparison. They are not the paper's network.
DEFAULT = {"search": {"trials": 8, "metric": "rmse"}, "compare": False}


def study(folder: Path, name: str, default: bool) -> None:
    table, start, scores = pd.read_csv(folder / f"{name}.csv"), time.perf_counter(), []
    for split, rows in enumerate(json.loads((folder / f"{name}-test-rows.json").read_text())):
        data = {"source": table.drop(rows), "test_source": table.loc[rows], "target": "y"}
        sweep = {"name": f"{name}-{split}-{default}", "data": data, "seed": split}
        epochs = [] if default else [f"params.max_epochs={ROWS_SEEN // len(table)}"]
        result = sweeps.run(sweep | (DEFAULT if default else SWEEP), overrides=epochs)
        scores.append(result.best.test["rmse"])
    print(f"{name}: {over_splits(scores, 2)} in {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    folder, *names = (word for word in sys.argv[1:] if word != "--default")
    for name in names or ("concrete", "energy", "yacht"):
        study(Path(folder, "regression"), name, "--default" in sys.argv)
