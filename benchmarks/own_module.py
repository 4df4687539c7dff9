"""A sweep of the MLP as a user's module: beside the built-in one, and with tanh for ReLU.

Both are plain chains of layers, so their steps are compiled. One with ELU goes through `vmap`.

    python benchmarks/own_module.py SWEEP.yaml [--trials 192] [--repeats 3]

Times are of whole processes. The sweep file must give `width` and `depth`.
"""

import argparse
import statistics
from pathlib import Path

from torch import nn


def build(params, input_shape, outputs, activation=nn.ReLU):
    layers, inputs = [], input_shape[0]
    for _ in range(params["depth"]):
        layers += [nn.Linear(inputs, params["width"]), activation()]
        inputs = params["width"]
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


def build_tanh(params, input_shape, outputs):
    return build(params, input_shape, outputs, nn.Tanh)


def build_elu(params, input_shape, outputs):
    return build(params, input_shape, outputs, nn.ELU)


def main() -> None:
    from processes import REGSWEEP, measure

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--trials", type=int, default=192)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    own = f"model={Path(__file__).resolve()}:build"
    ways = {"built in": [], "as a module": [own]}
    ways |= {f"with {name}": [f"{own}_{name}"] for name in ("tanh", "elu")}
    for name, sets in ways.items():
        flags = [f"--set={text}" for text in (f"search.trials={options.trials}", *sets)]
        runs = [measure([REGSWEEP, "run", options.sweep, *flags]) for _ in range(options.repeats)]
        seconds = sorted(run.seconds for run in runs)
        print(
            f"{name:14} {statistics.median(seconds):6.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f})"
        )


if __name__ == "__main__":
    main()
