"""MNIST's test error for an MLP with none, L2, max-norm, dropout, and dropout with max-norm.

    python benchmarks/studies/mnist_mlp.py DATA [PLOT.png]

Each way is a sweep of two trials, of which 3,000 validation images choose one.
"""

import sys
import time
from pathlib import Path

from intervals import over_rows, wilson
from matplotlib.figure import Figure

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
# Srivastava et al., 2014, table 9, whose dropout comes with L2.
PUBLISHED = {"l2": 1.62, "max-norm": 1.35, "dropout": 1.25, "dropout-max-norm": 1.05}


def plot(errors: dict[str, float], file: str) -> None:
    axes = Figure((6.4, 2.6), layout="constrained").subplots()
    spans = [[100 * abs(end - x) for end in wilson(x, TEST_ROWS)] for x in errors.values()]
    percents, names = [100 * x for x in errors.values()], list(errors)
    axes.errorbar(percents, names, xerr=list(zip(*spans, strict=True)), fmt="o", label="measured")
    axes.plot(list(PUBLISHED.values()), list(PUBLISHED), "D", label="published")
    axes.set(
        xlabel="MNIST test error in percent, with 95% intervals", ylim=(len(names) - 0.5, -0.5)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    axes.figure.savefig(file, dpi=110)


def main(folder: str, picture: str | None = None) -> None:
    errors = {}
    for way, params in WAYS.items():
        sweep = {
            "data": {"source": Path(folder, "mnist"), "split": {"validation": 0.05}},
            "params": NETWORK | params,
            "search": {"sampler": "grid", "metric": "accuracy"},
            "compare": False,
        }
        start, best = time.perf_counter(), sweeps.run(sweep, name=f"mnist-{way}").best
        errors[way] = 1 - best.test["accuracy"]
        print(
            f"{way}, at { ({key: best.params[key] for key in params}) }: "
            f"validation error {1 - best.value:.2%}, "
            f"test error {over_rows(errors[way], TEST_ROWS)}, "
            f"{time.perf_counter() - start:.0f} s",
            flush=True,
        )
    if picture:
        plot(errors, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
