"""Do a whole sweep's intervals hold, what do they find, and how good is its advice?

    python benchmarks/calibration.py TABLE.csv --target COLUMN --rows N [--group C | --time C]

Each repeat draws N rows and runs a small sweep on them: search, finals, twins and verdict. The
truth of a gain comes from training the two winners on 48 further seeds, on the same training rows,
and scoring them on the rest of the table. `input_lasso` is a placebo, so its truth is zero.
Where a truth lies near an end of its interval, its own noise would decide, so it gets 288 seeds.
With --group, whole groups are drawn. With --time, the truth is the rest of the test period.
With --splits, it is the mean over the splits, each with its own winners.
"""

import argparse
import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from regmodels import Data, Recipe, Rows, fit
from regmodels.randomness import derive
from regmodels.training.steppers.compiled import compiled_steps
from sweeps.api.in_process import run_in_process
from sweeps.data.encoding import SplitEncoder
from sweeps.data.loading import open_source
from sweeps.data.reading.sources import locate
from sweeps.data.splitting import SplitIndices, choose_rotations, choose_split
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import MARGIN
from sweeps.spec.request import read_request
from sweeps.verdict.scores import Truth

PLACEBO = "input_lasso"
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
TRUTH_SEEDS = 48
SEEDS_IF_NEAR = 288
NEAR = 0.7  # Of the way from a gain to an end of its interval.
BANDS = [0, 0.2, 0.5, 0.8, 1]


def draw(table: pd.DataFrame, rows: int, group: str | None, seed: int) -> pd.Series:
    """Mark the rows of one sample."""
    units = table[group] if group else table.index.to_series()
    sizes = units.value_counts().sort_index().sample(frac=1, random_state=seed)
    return units.isin(sizes.index[sizes.cumsum() - sizes < rows])


def encoder_of(sweep: dict, file: Path) -> tuple:
    request = read_request(sweep | {"data": sweep["data"] | {"source": str(file)}})
    spec = request.spec.data
    return SplitEncoder(*open_source(spec, locate(spec, request.paths))), spec


def folds_by_split(sweep: dict) -> list[list[SplitIndices]]:
    """Divide the sample's rows as the sweep does."""
    sample, spec = encoder_of(sweep, Path(sweep["data"]["source"]))
    seed = sweep["seed"]
    first = choose_split(sample.keys, spec, seed)
    if sweep["compare"]["splits"] == 1:
        return [[first, *choose_rotations(first, sample.keys, spec, seed)]]
    seeds = [derive(seed, "split", n) % 2**32 for n in range(1, sweep["compare"]["splits"])]
    return [[first], *([choose_split(sample.keys, spec, each)] for each in seeds)]


def true_losses(
    whole: SplitEncoder, folds: list[SplitIndices], winners: dict[str, dict], seeds: int
) -> pd.Series:
    """Score each winner on the rest. `whole` has the sample's rows first, and then the rest."""
    first = folds[0]
    sampled = len(first.train) + len(first.validation) + len(first.test)
    rest = np.arange(sampled, len(whole.keys.strata))
    if (times := whole.keys.times) is not None:
        rest = rest[times[rest] >= times[first.test].min()]
    losses = []
    for number, indices in enumerate(folds):
        fold = whole.encode(replace(indices, test=rest))[0]
        parts = [Rows(*map(torch.from_numpy, (p.x, p.y))) for p in (fold.train, fold.validation)]
        # One large ensemble holds all runs of a winner, since it predicts in a single pass.
        sizes = [params.get("ensemble_size", 1) for params in winners.values()]
        recipes = [
            Recipe(params | {"ensemble_size": size * math.ceil(seeds / len(folds) / size)}, number)
            for params, size in zip(winners.values(), sizes, strict=True)
        ]
        with compiled_steps(True):
            fits = fit(Data(*parts, fold.task.classes), recipes)
        x = torch.from_numpy(fold.test.x)
        truth = Truth(fold.task, fold.test.y)
        of_fold = []
        for fitted, size in zip(fits, sizes, strict=True):
            runs = fitted.model.member_predictions(x).split(size)
            of_fold.append(np.mean([truth.loss(fold.task.average(run).numpy()) for run in runs]))
        losses.append(of_fold)
    return pd.Series(np.mean(losses, 0), index=[*winners])


def write_sample(table: pd.DataFrame, options: argparse.Namespace, seed: int, folder: Path) -> dict:
    """Write one sample and the whole table, and return the sample's sweep."""
    chosen = draw(table, options.rows, options.group, seed)
    table[chosen].to_csv(folder / "sample.csv", index=False)
    pd.concat([table[chosen], table[~chosen]]).to_csv(folder / "whole.csv", index=False)
    split = {"group": options.group, "time": options.time}
    ensembles = {"ensemble_size": [1, options.ensemble]} if options.ensemble else {}
    return {
        "name": "sample",
        "data": {"source": str(folder / "sample.csv"), "target": options.target, "split": split},
        "params": PARAMS | ensembles,
        "search": {} if options.one_search else {"trials": TRIALS},
        "compare": {"splits": options.splits},
        "seed": seed,
    }


def truth_of(sweep: dict, folder: Path, seeds: int = TRUTH_SEEDS) -> pd.Series:
    """Return the true loss of each arm's winner in the finished sweep."""
    stored = read_sweep(Home(folder / "home").sweep(sweep["name"]))
    whole, _ = encoder_of(sweep, folder / "whole.csv")
    splits = folds_by_split(sweep)
    losses = []
    for number, folds in enumerate(splits):
        entries = stored.status.choices[number].winners
        winners = {arm: entry.params for arm, entry in entries.items() if arm != PLACEBO}
        losses.append(true_losses(whole, folds, winners, seeds // len(splits)))
    return pd.DataFrame(losses).mean()


def judged(effects: list[dict], losses: pd.Series, seed: int) -> list[dict]:
    baseline = losses["baseline"]
    return [
        {
            "seed": seed,
            **{key: effect[key] for key in ("arm", "verdict", "gain", "chance", "use")},
            "low": effect["interval"][0],
            "high": effect["interval"][1],
            "truth": baseline - losses.get(effect["arm"], baseline),
            "loss": baseline,
        }
        for effect in effects
    ]


def is_near_an_end(effect: dict) -> bool:
    low, high = (effect["gain"] + NEAR * (effect[end] - effect["gain"]) for end in ("low", "high"))
    return effect["arm"] != PLACEBO and not low <= effect["truth"] <= high


def summarize(effects: pd.DataFrame) -> dict:
    held = effects.truth.between(effects.low, effects.high)
    right = np.where(effects.truth > 0, effects.verdict == "helps", effects.verdict == "hurts")
    share = effects.truth / effects.loss
    placebo, large = effects.arm == PLACEBO, share.abs() >= 0.05
    methods = ~placebo & (effects.arm != "all")
    given_away = share.clip(lower=0) - share * effects.use
    bands = effects.assign(came_true=share > MARGIN).groupby(
        pd.cut(effects.chance, BANDS, include_lowest=True), observed=True
    )
    half_widths = (effects.high - effects.low) / 2 / effects.loss
    return {
        "sweeps": effects.seed.nunique(),
        "all intervals hold": held.groupby(effects.seed).all().mean(),
        "the placebo raises an alarm": (effects.verdict[placebo] != "unclear").mean(),
        "the placebo is advised": effects.use[placebo].mean(),
        "gains of 5% or more": int(large.sum()),
        "of which found": right[large].mean(),
        "median half-width, as a share of the loss": half_widths[~placebo].median(),
        "loss given away for each method": given_away[methods].mean(),
        "bands of chance: gains, mean chance, share that came true": [
            [len(band), round(band.chance.mean(), 3), round(band.came_true.mean(), 3)]
            for _, band in bands
        ],
    }


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--target", required=True)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--group")
    parser.add_argument("--time")
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--ensemble", type=int, help="also compare an ensemble of this size")
    parser.add_argument("--one-search", action="store_true", help="for all arms, as by default")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    return parser


def main() -> None:
    options = parser().parse_args()
    table, effects = pd.read_csv(options.table), []
    for seed in range(options.first_seed, options.first_seed + options.repeats):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            sweep = write_sample(table, options, seed, folder)
            result = run_in_process(sweep, folder / "home").to_dict()
            own = judged(result["effects"], truth_of(sweep, folder), seed)
            if any(map(is_near_an_end, own)):
                own = judged(result["effects"], truth_of(sweep, folder, SEEDS_IF_NEAR), seed)
        effects += own
        print(json.dumps(own), flush=True)
    print(json.dumps(summarize(pd.DataFrame(effects))))


if __name__ == "__main__":
    main()
