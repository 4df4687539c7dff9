"""The time to set up and collect one network of a pack. Needs only torch and numpy.

    OMP_NUM_THREADS=1 python -m benchmarks.setting_up [--members 1024]

The networks are those of `stacking.py`, with 16 settings for each seed. They are tiny and take one
step on two rows, so nearly all of the time is the Python that a GPU would wait for. The last two
lines have a seed for each network, and then settings for each.
"""

import argparse
import time

import torch

from regmodels import Data, Recipe, Rows, fit

FIXED = {"width": 2, "depth": 2, "batch_size": 2, "max_epochs": 1, "patience": 1}


def recipes_of(members: int, settings: int) -> list[Recipe]:
    strengths = [{"lr": 1e-3 * (1 + n / members), "weight_decay": 0.1} for n in range(settings)]
    return [
        Recipe(FIXED | {"dropout": 0.3} | strengths[n % settings], seed=n // settings)
        for n in range(members)
    ]


def seconds(data: Data, recipes: list[Recipe]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        fit(data, recipes)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=1024)
    members = parser.parse_args().members
    torch.set_num_threads(1)
    rows = Rows(torch.randn(2, 2), torch.arange(2))
    for settings in (16, 1, members):
        each = seconds(Data(rows, rows, 2), recipes_of(members, settings)) / members
        print(f"{settings:5} settings on {members // settings:5} seeds: {each * 1e3:.3f} ms each")


if __name__ == "__main__":
    main()
