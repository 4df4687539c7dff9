"""Do a whole sweep's intervals hold together, how wide are they, and what do they find?

    python benchmarks/calibration.py TABLE.csv --target COLUMN --rows N [--group C | --time C]

Each repeat draws N rows and runs a small sweep on them: search, finals, twins and verdict. The
truth of a gain comes from training the two winners on 24 further seeds, on the same training rows,
and scoring them on the rest of the table. `input_noise` is a placebo, so its truth is zero.
With --group, whole groups are drawn. With --time, the truth is the rest of the test period.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from regmodels import Data, Recipe, Rows, fit
from sweeps.api.in_process import run_in_process
from sweeps.data.encoding import SplitEncoder
from sweeps.data.loading import open_source
from sweeps.data.reading.sources import locate
from sweeps.data.splitting import choose_rotations, choose_split
from sweeps.spec.request import read_request

PLACEBO = "input_noise"
PARAMS = {
    "width": 32,
    "batch_size": 128,
    "max_epochs": 40,
    "schedule": "cosine",
    "lr": {"min": 0.003, "max": 0.1, "log": True},
    "weight_decay": {"min": 0.01, "max": 3, "log": True},
    "dropout": {"min": 0.05, "max": 0.5},
    "patience": [5],
    PLACEBO: {"min": 1e-10, "max": 1e-9, "log": True},
}
TRIALS = 8
TRUTH_SEEDS = 24


def draw(table: pd.DataFrame, rows: int, group: str | None, seed: int) -> pd.Series:
    """Mark the rows of one sample."""
    units = table[group] if group else table.index.to_series()
    sizes = units.value_counts().sort_index().sample(frac=1, random_state=seed)
    return units.isin(sizes.index[sizes.cumsum() - sizes < rows])


def encoder_of(sweep: dict, file: Path) -> tuple:
    request = read_request(sweep | {"data": sweep["data"] | {"source": str(file)}})
    spec = request.spec.data
    return SplitEncoder(*open_source(spec, locate(spec, request.paths))), spec


def true_losses(sweep: dict, whole: Path, winners: dict[str, dict]) -> dict[str, float]:
    """Score each winner on the rest. `whole` has the sample's rows first, and then the rest."""
    sample, spec = encoder_of(sweep, Path(sweep["data"]["source"]))
    split = choose_split(sample.keys, spec, sweep["seed"])
    folds = [split, *choose_rotations(split, sample.keys, spec, sweep["seed"])]
    encoder, _ = encoder_of(sweep, whole)
    rest = np.arange(len(sample.keys.strata), len(encoder.keys.strata))
    if (times := encoder.keys.times) is not None:
        rest = rest[times[rest] >= times[split.test].min()]
    losses = []
    for number, indices in enumerate(folds):
        fold = encoder.encode(replace(indices, test=rest))[0]
        parts = [Rows(*map(torch.from_numpy, (p.x, p.y))) for p in (fold.train, fold.validation)]
        seeds = range(number, TRUTH_SEEDS, len(folds))
        recipes = [Recipe(params, seed) for seed in seeds for params in winners.values()]
        x, even = torch.from_numpy(fold.test.x), np.full((1, len(rest)), 1 / len(rest))
        for fitted in fit(Data(*parts, fold.task.classes), recipes):
            outputs = fitted.model.predict(x).numpy().astype(float)
            losses.append(fold.task.metrics["loss"].compute(outputs, fold.test.y, even)[0])
    return dict(zip(winners, np.reshape(losses, (-1, len(winners))).mean(0), strict=True))


def repeat(table: pd.DataFrame, options: argparse.Namespace, seed: int, folder: Path) -> list[dict]:
    chosen = draw(table, options.rows, options.group, seed)
    table[chosen].to_csv(sample := folder / "sample.csv", index=False)
    pd.concat([table[chosen], table[~chosen]]).to_csv(whole := folder / "whole.csv", index=False)
    split = {"group": options.group, "time": options.time}
    sweep = {
        "data": {"source": str(sample), "target": options.target, "split": split},
        "params": PARAMS,
        "search": {"trials": TRIALS},
        "seed": seed,
    }
    result = run_in_process(sweep, folder / "home").to_dict()
    arms = [result["baseline"], *result["effects"]]
    losses = true_losses(sweep, whole, {e["arm"]: e["params"] for e in arms if e["arm"] != PLACEBO})
    return [
        {
            "seed": seed,
            "arm": effect["arm"],
            "verdict": effect["verdict"],
            "low": effect["interval"][0],
            "high": effect["interval"][1],
            "truth": losses["baseline"] - losses.get(effect["arm"], losses["baseline"]),
            "loss": losses["baseline"],
        }
        for effect in result["effects"]
    ]


def summarize(effects: pd.DataFrame) -> dict:
    held = effects.truth.between(effects.low, effects.high)
    right = np.where(effects.truth > 0, effects.verdict == "helps", effects.verdict == "hurts")
    placebo, large = effects.arm == PLACEBO, effects.truth.abs() >= 0.05 * effects.loss
    return {
        "sweeps": effects.seed.nunique(),
        "all intervals hold": held.groupby(effects.seed).all().mean(),
        "the placebo raises an alarm": (effects.verdict[placebo] != "unclear").mean(),
        "gains of 5% or more": int(large.sum()),
        "of which found": right[large].mean(),
        "median half-width, as a share of the loss": (
            (effects.high - effects.low) / 2 / effects.loss
        )[~placebo].median(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--target", required=True)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--group")
    parser.add_argument("--time")
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args()

    table, effects = pd.read_csv(options.table), []
    for seed in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            effects += (own := repeat(table, options, seed, Path(folder)))
        print(json.dumps(own), flush=True)
    print(json.dumps(summarize(pd.DataFrame(effects))))


if __name__ == "__main__":
    main()
