"""How long an epoch over a `Dataset` takes, loaded in this process, in others, and as chosen.

    python benchmarks/loading.py [--processes 1] [--batches 100]

An item costs so many microseconds of Python. A step sleeps, as the host does while a GPU computes,
or multiplies matrices on all of the trial's CPUs, which are one more than the processes.
"""

import argparse
import time

import torch

from regmodels.prefetching import in_other_processes, load_batches

BATCH = 32
STEP_SECONDS = 0.01
REPEATS = 3


def loader(item_seconds: float):
    def load(number: int) -> torch.Tensor:
        end = time.thread_time() + BATCH * item_seconds
        while time.thread_time() < end:
            pass
        return torch.zeros(BATCH, 3, 32, 32)

    return load


def multiplying_step():
    """Return a step of as many products as take `STEP_SECONDS` with nothing beside them."""
    matrix = torch.randn(256, 256)
    count = round(100 * STEP_SECONDS / least_seconds(lambda: range(100), lambda: matrix @ matrix))
    return lambda: [matrix @ matrix for _ in range(count)]


def least_seconds(batches, step) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        for _ in batches():
            step()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(load, step, batches: int, processes: int, on_gpu: bool = False) -> list[float]:
    ways = [
        lambda: load_batches(load, batches, 0, on_gpu),
        lambda: in_other_processes(load, range(batches), processes, pins=False),
        lambda: load_batches(load, batches, processes, on_gpu),
    ]
    return [least_seconds(way, step) for way in ways]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--batches", type=int, default=60)
    options = parser.parse_args()
    torch.set_num_threads(options.processes + 1)

    _, start, _ = compare(loader(0), lambda: None, 1, 1)
    _, many, _ = compare(loader(0), lambda: None, 201, 1)
    print(f"A process costs {1e3 * start:.0f} ms, and a batch {1e3 * (many - start) / 200:.1f} ms")

    print("step        item    this process  others  as chosen")
    steps = {"sleeps": lambda: time.sleep(STEP_SECONDS), "multiplies": multiplying_step()}
    for name, step in steps.items():
        for microseconds in (0, 300, 1000):
            load = loader(microseconds / 1e6)
            alone, helped, chosen = compare(
                load, step, options.batches, options.processes, on_gpu=name == "sleeps"
            )
            print(f"{name:10} {microseconds:4} µs {alone:10.2f} s {helped:6.2f} s {chosen:7.2f} s")


if __name__ == "__main__":
    main()
