"""Do the 95% intervals hold 95 times in 100, and how often do they find a real effect?

    python benchmarks/calibration.py DATA [--target COLUMN] [--set KEY=VALUE]...

Each arm is trained on many seeds and scored on a large pool of held-out rows; the mean gain over
all of them is the truth. A repeat then draws a sweep's worth of seeds and test rows from these,
with replacement, and calls the product's analysis. Null arms are one setting on different seeds.
"""

import argparse

import numpy as np
import torch

from regmodels import Data, Recipe, Rows, fit
from sweeps.analysis.effects import gains
from sweeps.analysis.scores import Truth
from sweeps.data.arrays import Split
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request

BASELINE = {"batch_size": 64, "max_epochs": 30, "lr": 0.003}
ARMS = {
    "baseline": {},
    "weight_decay": {"weight_decay": 1.0},
    "dropout": {"dropout": 0.3},
    "patience": {"patience": 5},
    "ensemble_size": {"ensemble_size": 4},
    "all": {"weight_decay": 1.0, "dropout": 0.3, "patience": 5, "ensemble_size": 4},
}
PAIRS = [(arm, "baseline") for arm in ARMS if arm != "baseline"]
POOL_SEEDS = 60
POOL_ROWS = 30_000
POOL = ["data.split.test=0.85", "data.split.validation=0.03", "data.train_rows=1000"]
CASES = [(10, 200), (10, 1000), (3, 200)]  # seeds and test rows


def train_pool(dataset: Split) -> dict[str, np.ndarray]:
    """Each arm's outputs [seeds, rows, outputs]."""
    parts = [
        Rows(torch.from_numpy(p.x), torch.from_numpy(p.y))
        for p in (dataset.train, dataset.validation)
    ]
    data, pool = (
        Data(*parts, dataset.task.classes),
        torch.from_numpy(dataset.test.x[:POOL_ROWS]),
    )
    return {
        arm: np.stack(
            [
                fitted.model.predict(pool).numpy()
                for first in range(0, POOL_SEEDS, 10)
                for fitted in fit(data, [Recipe(BASELINE | params, first + n) for n in range(10)])
            ]
        )
        for arm, params in ARMS.items()
    }


def study(
    pool: dict[str, np.ndarray], truth: Truth, name: str, seeds: int, rows: int, repeats: int
) -> str:
    metric, source = truth.task.metrics[name], np.random.default_rng(0)
    even, sign = (
        np.full((1, len(truth.y)), 1 / len(truth.y)),
        1 if metric.direction == "max" else -1,
    )
    scores = {
        arm: np.mean([metric.compute(each.astype(float), truth.y, even) for each in outputs])
        for arm, outputs in pool.items()
    }
    true = np.array([sign * (scores[arm] - scores[other]) for arm, other in PAIRS])

    held, announced, found = 0, 0, np.zeros(len(PAIRS))
    for repeat in range(repeats):
        test = source.integers(len(truth.y), size=rows)
        sample = Truth(truth.task, truth.y[test])
        shared, *own = source.integers(POOL_SEEDS, size=(1 + len(ARMS), seeds))
        real = {arm: dict(enumerate(pool[arm][shared[:, None], test])) for arm in ARMS}
        null = {
            arm: dict(enumerate(pool["baseline"][drawn[:, None], test]))
            for arm, drawn in zip(ARMS, own, strict=True)
        }
        low, high = np.array([g.interval for g in gains(real, PAIRS, sample, metric, repeat)]).T
        held += ((low <= true) & (true <= high)).all()
        found += np.where(true > 0, low > 0, high < 0)
        announced += any(g.verdict != "unclear" for g in gains(null, PAIRS, sample, metric, repeat))
    power = ", ".join(
        f"{arm} {gain:+.4f}: {share:.0%}"
        for (arm, _), gain, share in zip(PAIRS, true, found / repeats, strict=True)
    )
    return (
        f"{name}, {seeds} seeds, {rows} test rows: all intervals hold {held / repeats:.1%}; "
        f"null arms announce {announced / repeats:.1%}; power {power}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--target")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--metrics", nargs="+", default=["loss", "accuracy"])
    parser.add_argument("--repeats", type=int, default=1000)
    options = parser.parse_args()

    dataset = make_plan(
        read_request(options.data, options.target, sets=POOL + options.set)
    ).trainer.dataset.main
    truth = Truth(dataset.task, dataset.test.y[:POOL_ROWS])
    pool = train_pool(dataset)
    for name in options.metrics:
        for seeds, rows in CASES:
            print(study(pool, truth, name, seeds, rows, options.repeats), flush=True)


if __name__ == "__main__":
    main()
