"""Each method's time for a training step, against a plain step. Needs only torch and numpy.

    OMP_NUM_THREADS=1 python benchmarks/method_costs.py [DEVICE]

A stack of 16 networks of 64-64-64-10 takes batches of 32 images of 8 × 8, on one thread. Each
figure is the fastest of several runs, and takes in an evaluation at the end. Methods that only add
trainings or change prediction have no step of their own, and are left out.
"""

import sys
import time

import torch

from regmodels import Data, Recipe, Rows, fit
from regmodels.catalogue import SETTINGS, keys_of
from regmodels.settings import Params, Role, Span

MEMBERS, STEPS, RUNS = 16, 60, 3
NEEDED = {"batch_size": 32, "depth": 2, "skip": "residual", "tie_to": "other"}


def seconds(data: Data, params: Params, model: str, device: str) -> float:
    recipes = [Recipe({**params, "max_epochs": 1}, seed) for seed in range(MEMBERS)]
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        fit(data, recipes, model, device)
        times.append(time.perf_counter() - start)
    return min(times)


def main(device: str = "cpu") -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = Rows(
        torch.rand(32 * STEPS, 1, 8, 8), torch.randint(10, (32 * STEPS,)), torch.rand(32 * STEPS, 1)
    )
    other = {f"layer{n}.weight": torch.zeros(1, 64, units) for n, units in enumerate((64, 64, 10))}
    data = Data(
        rows, Rows(rows.x[:8], rows.y[:8]), 10, auxiliary_classes=(0,), references={"other": other}
    )
    data = data.to(torch.device(device))
    for key, setting in SETTINGS.items():
        if not setting.has_off or setting.role is Role.READOUT or setting.search is None:
            continue
        span, model = setting.search, "mlp" if key in keys_of("mlp") else "cnn"
        value = setting.kind((span.low + span.high) / 2) if isinstance(span, Span) else span[-1]
        needed = {need.key: NEEDED[need.key] for need in setting.needs}
        plain, on = (seconds(data, needed | more, model, device) for more in ({}, {key: value}))
        print(f"{key:22} {on / plain:5.1f}× of {plain / STEPS / MEMBERS * 1e6:.0f} µs", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
