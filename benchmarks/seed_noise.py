"""How much a grid's best and median validation loss move with the training seed alone.

    python benchmarks/seed_noise.py GRID.yaml [SEEDS]

The split stays fixed. Two tuners draw different weights, so a gap between them that is within this
spread says nothing about either.
"""

import sys

import numpy as np
import torch

from regmodels import Recipe
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from sweeps.spec.space import Space


def main(path: str, seeds: str = "10") -> None:
    torch.set_num_threads(1)
    plan = make_plan(read_request(path))
    space, losses = Space(plan.prepared.axes), []
    with plan.hand_over().worker("cpu") as train:
        for seed in range(int(seeds)):
            recipes = [Recipe(space.params(point), seed) for point in space.grid()]
            outcomes = train(Pack(list(range(len(recipes))), recipes)).outcomes
            losses.append([outcome.scores["loss"] for outcome in outcomes])
    for name, values in (("best", np.min(losses, 1)), ("median", np.median(losses, 1))):
        print(f"{name}: {values.mean():.4f} ± {values.std(ddof=1):.4f}, of {values.round(4)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
