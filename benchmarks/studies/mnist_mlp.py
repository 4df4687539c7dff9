"""MNIST's test error for an MLP with none, L2, max-norm, dropout, and dropout with max-norm.

    python benchmarks/studies/mnist_mlp.py DATA

Each way is a sweep of two trials, of which 3,000 validation images choose one.
"""

import sys
import time
from pathlib import Path

from intervals import over_rows

import sweeps

TEST_ROWS = 10_000
NETWORK = {
    "width": 800,
    "batch_size": 200,
    "max_epochs": 50,
    "lr": 0.001,
    "schedule": "cosine",
    "precision": "bfloat16",
}
DROPOUT = {"input_dropout": 0.2, "dropout": [0.25, 0.5]}
WAYS = {
    "none": {"lr": [0.001, 0.003]},
    "l2": {"l2": [1e-5, 1e-4]},
    "max-norm": {"max_norm": [1, 2]},
    "dropout": DROPOUT,
    "dropout-max-norm": DROPOUT | {"max_norm": 2},
}


def main(folder: str) -> None:
    for way, params in WAYS.items():
        sweep = {
            "data": {"source": Path(folder, "mnist"), "split": {"validation": 0.05}},
            "params": NETWORK | params,
            "search": {"sampler": "grid", "metric": "accuracy"},
            "compare": False,
        }
        start, best = time.perf_counter(), sweeps.run(sweep, name=f"mnist-{way}").best
        print(
            f"{way}, at { ({key: best.params[key] for key in params}) }: "
            f"validation error {1 - best.value:.2%}, "
            f"test error {over_rows(1 - best.test['accuracy'], TEST_ROWS)}, "
            f"{time.perf_counter() - start:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
