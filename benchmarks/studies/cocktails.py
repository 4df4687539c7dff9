"""Balanced accuracy of a cocktail of regularizers on four tables, beside gradient boosting.

    python benchmarks/studies/cocktails.py DATA [credit-g vehicle car phoneme]

Each table is split 60/20/20 five times. Both models end up trained on the first two parts.
"""

import sys
import time
from pathlib import Path

import arff
import numpy as np
import pandas as pd
from intervals import over_splits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

import sweeps

SPLITS = 5
SWEEP = {
    "params": {
        "depth": 3,
        "width": 64,
        "batch_size": 128,
        "max_epochs": 105,
        "schedule": "cosine",
        "class_weight": "balanced",
        "lr": {"min": 0.004, "max": 0.03, "log": True},
        "weight_decay": {"min": 0.01, "max": 3, "log": True},
        "dropout": {"min": 0.02, "max": 0.3, "or": 0},
        "input_noise": {"min": 0.01, "max": 0.6, "log": True, "or": 0},
        "ensemble_size": 4,
        # One evaluation, at the end: the refit then runs all epochs too.
        "patience": 1,
        "eval_every": 1_000_000,
        "refit": "epochs",
    },
    "search": {"trials": 32, "metric": "balanced_accuracy"},
    "compare": False,
    "resources": {"pack_size": 16},
}


def read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name == "phoneme":
        table = pd.read_csv(folder / "phoneme.csv", header=None).add_prefix("c")
    else:
        content = arff.loads((folder / f"{name}.arff").read_text())
        table = pd.DataFrame(content["data"], columns=[key for key, _ in content["attributes"]])
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return table.iloc[:, :-1], table.iloc[:, -1]


def one_split(name: str, x: pd.DataFrame, y: pd.Series, seed: int) -> tuple[float, float]:
    x, test_x, y, test_y = train_test_split(x, y, test_size=0.2, stratify=y, random_state=seed)
    data = {"source": (x, y), "test_source": (test_x, test_y), "split": {"validation": 0.25}}
    result = sweeps.run(SWEEP | {"name": f"{name}-{seed}", "data": data, "seed": seed})
    trees = HistGradientBoostingClassifier(class_weight="balanced", random_state=seed).fit(x, y)
    theirs = balanced_accuracy_score(test_y, trees.predict(test_x))
    return 100 * result.best.test["balanced_accuracy"], 100 * theirs


def text(scores: np.ndarray) -> str:
    return f"{over_splits(scores[:, 0], 1)}; gradient boosting {over_splits(scores[:, 1], 1)}"


def main(folder: str, *names: str) -> None:
    scores = []
    for name in names or ("credit-g", "vehicle", "car", "phoneme"):
        table, start = read(Path(folder, "tabular"), name), time.perf_counter()
        scores.append(np.array([one_split(name, *table, seed) for seed in range(SPLITS)]))
        seconds = (time.perf_counter() - start) / SPLITS
        print(f"{name}: {text(scores[-1])}; {seconds:.0f} s a split", flush=True)
    print(f"mean: {text(np.mean(scores, 0))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
