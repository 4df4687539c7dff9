"""Do the intervals hold where a user's own training gives its predictions for fixed rows?

    python benchmarks/calibration_of_scripts.py TABLE.csv --target COLUMN

Each repeat draws training, validation and test rows, and sweeps `small_network.py` with all four
regularizers. Patience and ensembles are read off. The truth of a gain comes from training the two
winners on 96 further seeds, on the same rows, and scoring them on up to 10,000 other rows.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import small_network
from calibration import judged, summarize

from sweeps.api.in_process import run_in_process

ROWS = {"train": 320, "validation": 200, "test": 400, "rest": 10_000}
TRUTH_SEEDS = 96
PARAMS = {
    "lr": {"min": 0.003, "max": 0.1, "log": True},
    "weight_decay": "auto",
    "dropout": "auto",
    "patience": "auto",
    "ensemble_size": "auto",
}


def draw(table: pd.DataFrame, target: str, seed: int) -> dict:
    shuffled = table.sample(frac=1, random_state=seed)
    x = shuffled.drop(columns=target).select_dtypes("number")
    x = ((x - x.mean()) / x.std()).fillna(0).clip(-4, 4).to_numpy("f")
    y = shuffled[target]
    classes = y.nunique() if y.nunique() <= 20 else 0
    y = y.factorize(sort=True)[0] if classes else ((y - y.mean()) / y.std()).to_numpy("f")
    rows = {"classes": classes}
    start = 0
    for part, count in ROWS.items():
        rows[f"{part}_x"], rows[f"{part}_y"] = x[start : start + count], y[start : start + count]
        start += count
    return rows


def predictions(rows: dict, weights: list[np.ndarray], part: str) -> np.ndarray:
    found = small_network.outputs(weights, rows[f"{part}_x"]).astype(float)
    return small_network.probabilities(found) if rows["classes"] else found


def losses(rows: dict, predicted: np.ndarray, part: str) -> np.ndarray:
    y = rows[f"{part}_y"]
    if rows["classes"]:
        return -np.log(predicted[:, np.arange(len(y)), y]).mean(1)
    return ((predicted[..., 0] - y) ** 2).mean(1)


def true_loss(rows: dict, params: dict, seed: int) -> float:
    """Stop each network early and average them in ensembles, with no help from regsweep."""
    settings = [params[key] for key in ("lr", "weight_decay", "dropout")]
    patience = params["patience"]
    lowest = np.full(TRUTH_SEEDS, np.inf)
    waited = np.zeros(TRUTH_SEEDS)
    kept = None
    for weights in small_network.epochs(rows, *settings, seed, TRUTH_SEEDS):
        kept = kept or [w.copy() for w in weights]
        is_kept = np.ones(TRUTH_SEEDS, bool)
        if patience:
            loss = losses(rows, predictions(rows, weights, "validation"), "validation")
            is_kept = (loss < lowest) & (waited < patience)
            lowest = np.where(is_kept, loss, lowest)
            waited = np.where(is_kept, 0, waited + 1)
        for best, now in zip(kept, weights, strict=True):
            best[is_kept] = now[is_kept]
    each = predictions(rows, kept, "rest")
    ensembles = each.reshape(-1, params["ensemble_size"], *each.shape[1:]).mean(1)
    return float(losses(rows, ensembles, "rest").mean())


def one_sweep(table: pd.DataFrame, options: argparse.Namespace, seed: int, folder: Path) -> list:
    rows = draw(table, options.target, seed)
    np.savez(folder / "rows.npz", **{key: x for key, x in rows.items() if "rest" not in key})
    shutil.copy(small_network.__file__, folder)
    sweep = {
        "objective": f"{folder}/small_network.py:train",
        "params": PARAMS,
        "search": {"metric": "val_loss"},
        "budget": {"trainings": options.trainings},
        "seed": seed,
    }
    result = run_in_process(sweep, folder / "home").to_dict()
    arms = [result["baseline"], *result["effects"]]
    truth = pd.Series({arm["arm"]: true_loss(rows, arm["params"], 10**6 + seed) for arm in arms})
    return judged(result["effects"], truth, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--target", required=True)
    parser.add_argument("--trainings", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    table, effects = pd.read_csv(options.table), []
    for seed in range(options.first_seed, options.first_seed + options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            own = one_sweep(table, options, seed, Path(folder))
        effects += own
        print(json.dumps(own), flush=True)
    summary = summarize(pd.DataFrame(effects))
    print(json.dumps({key: x for key, x in summary.items() if "placebo" not in key}))


if __name__ == "__main__":
    main()
