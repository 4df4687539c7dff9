"""Networks trained as one against the same networks one at a time. Needs only torch and numpy.

    OMP_NUM_THREADS=1 python -m benchmarks.stacking [--device cuda] [--precision bfloat16]

On one core or one GPU, with random rows of the size of the digits table, and no early stopping.
The first line is the grid's 128 networks.
"""

import argparse
import time
from collections.abc import Callable, Iterator

import torch

from benchmarks import plain
from regmodels import Data, Recipe, Rows, fit
from regmodels.models.products import multiply

ROWS, HELD_OUT, INPUTS, CLASSES, BATCH = 1077, 360, 64, 10, 32
SHAPES = {  # width and members
    "cpu": [(64, 128), (64, 8), (64, 1), (32, 128), (128, 16), (256, 8), (1024, 1)],
    "cuda": [(64, 128), (64, 1), (64, 1024), (64, 4096), (256, 512), (1024, 32)],
}
SIDES = {"cpu": 2048, "cuda": 8192}  # of the product that gives the peak


def seconds(work: Callable[[], object], device: str) -> float:
    """The quicker of two runs, since the first may set things up."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def one_shape(
    width: int, members: int, device: str, precision: str, epochs: int, peak: float
) -> str:
    x = torch.randn(ROWS + HELD_OUT, INPUTS, device=device)
    rows, held_out = zip(x.split(ROWS), x[:, :CLASSES].argmax(1).split(ROWS), strict=True)
    fixed = {"width": width, "depth": 2, "batch_size": BATCH, "lr": 1e-3}
    params = [
        fixed | {"max_epochs": epochs, "patience": epochs, "weight_decay": decay, "dropout": rate}
        for decay in (0, 0.01, 0.1, 1)
        for rate in (0.1, 0.3, 0.5, 0)
    ]
    recipes = [Recipe(params[n % 16] | {"precision": precision}, n // 16) for n in range(members)]
    data, steps = Data(Rows(*rows), Rows(*held_out), CLASSES), epochs * -(-ROWS // BATCH)
    stacked = seconds(lambda: fit(data, recipes, device=device), device) / members / steps
    alone = seconds(lambda: [plain.train(p, rows, held_out, CLASSES) for p in params[:4]], device)
    alone /= 4 * steps
    # Each weight is used forward and twice backward, but the inputs need no gradient.
    weights = width * (INPUTS + width + CLASSES)
    operations = 2 * epochs * (ROWS * (3 * weights - width * INPUTS) + HELD_OUT * weights) / steps
    return (
        f"width {width:4}, {members:4} members: {stacked * 1e6:7.1f} µs a step against "
        f"{alone * 1e6:6.0f} alone, {alone / stacked:5.1f} times as fast, "
        f"{operations / stacked / peak:4.0%} of the peak"
    )


def lines(device: str, precision: str, epochs: int) -> Iterator[str]:
    square = torch.randn(1, side := SIDES[device], side, device=device)
    peak = 2 * side**3 / seconds(lambda: multiply(square, square), device)
    yield f"The peak, in one large product of float32: {peak / 1e9:,.0f} GFLOP/s"
    for width, members in SHAPES[device]:
        yield one_shape(width, members, device, precision, epochs, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", choices=SHAPES, default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for line in lines(options.device, options.precision, options.epochs):
        print(line, flush=True)


if __name__ == "__main__":
    main()
