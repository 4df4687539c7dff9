"""An MLP memorizes 5,000 MNIST images whose labels are drawn at random.

    OMP_NUM_THREADS=1 python benchmarks/studies/random_labels.py DATA

It trains through `regmodels`, since a sweep does not score its training rows.
"""

import gzip
import sys
import time
from pathlib import Path

import torch
from intervals import over_rows

from regmodels import Data, Recipe, Rows, fit

ROWS = 5000
PARAMS = {"width": 512, "batch_size": 100, "max_epochs": 100, "lr": 1e-3, "schedule": "cosine"}


def read(folder: Path, part: str) -> Rows:
    x, y = (
        torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8)
        for path in sorted(folder.glob(f"{part}-*.gz"))
    )
    return Rows(x[16:].view(-1, 784) / 255, y[8:].long())


def main(folder: str) -> None:
    start = time.perf_counter()
    train, test = (read(Path(folder, "mnist"), part) for part in ("train", "t10k"))
    labels = torch.randint(10, [ROWS], generator=torch.Generator().manual_seed(0))
    seen, unseen = Rows(train.x[:ROWS], labels), Rows(train.x[-1000:], train.y[-1000:])
    (trained,) = fit(Data(seen, unseen, classes=10), [Recipe(PARAMS)])
    for name, rows in (("training", seen), ("test", test)):
        right = trained.model.predict(rows.x).argmax(1) == rows.y
        print(f"{name} accuracy: {over_rows(right.double().mean().item(), len(rows))}")
    print(f"{time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    main(*sys.argv[1:])
