"""Eight trials on larger data, by regsweep's search and by a plain loop: one core, no start-up.

    OMP_NUM_THREADS=1 python benchmarks/other_data.py ADULT_FILE MNIST_FOLDER

No trial stops early or shares a training, so both do the same work.
"""

import sys
import time

import plain
import torch
from in_process import searched
from torch.nn import functional as F

from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request

GRID = {
    "weight_decay": [0, 0.1],
    "dropout": [0.1, 0.2, 0.3, 0.5],
    "lr": 1e-3,
    "patience": 100,
    "depth": 2,
}


def compare(name: str, data: dict, params: dict) -> None:
    model = "cnn" if "channels" in params else "mlp"
    sweep = {"data": data, "model": model, "params": GRID | params, "search": {"sampler": "grid"}}
    plan = make_plan(request := read_request(sweep | {"compare": False}))
    ended, split = list(searched(request)), plan.prepared.trainer.source.main
    rows, held_out = (
        (torch.tensor(p.x), torch.tensor(p.y)) for p in (split.train, split.validation)
    )
    classes = plan.prepared.problem.classes
    plain.train(ended[0][1].params | {"max_epochs": 1}, held_out, held_out, classes)  # warms up
    start = time.perf_counter()
    outputs = [plain.train(trial.params, rows, held_out, classes)[0] for _, trial in ended]
    ours, theirs = ended[-1][0], time.perf_counter() - start
    print(
        f"{name:10} {ours:5.1f} s against {theirs:5.1f} s, {theirs / ours:.1f} times as fast; best "
        f"loss {min(trial.value for _, trial in ended):.4f} against "
        f"{min(F.nll_loss(each, held_out[1]) for each in outputs):.4f}",
        flush=True,
    )


def main(adult: str, mnist: str) -> None:
    table = {"source": adult, "header": False, "target": "c14"}
    compare("Adult", table, {"width": 64, "batch_size": 256, "max_epochs": 20})
    compare("MNIST MLP", {"source": mnist}, {"width": 256, "batch_size": 128, "max_epochs": 2})
    few = {"source": mnist, "train_rows": 5000, "split": {"validation": 0.03}}
    compare("MNIST CNN", few, {"channels": 16, "batch_size": 64, "max_epochs": 3})


if __name__ == "__main__":
    main(*sys.argv[1:])
