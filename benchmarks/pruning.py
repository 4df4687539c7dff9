"""What pruning saves of a search's training, and what it does to the best loss.

    OMP_NUM_THREADS=1 python benchmarks/pruning.py SWEEP.yaml [--trials 128] [--seeds 10]

Each seed has its own split, weights and points. Each search has one core, and no start-up.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from in_process import searched

from sweeps.spec.request import read_request


def one_search(sweep: str, sets: list[str]) -> tuple[float, float, float]:
    ended = list(searched(read_request(sweep, sets=sets)))
    best = min(trial.value for _, trial in ended if trial.value is not None)
    return sum(trial.outcome.epochs for _, trial in ended), ended[-1][0], best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    parser.add_argument("--trials", type=int, default=128)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--prune", default="true", help="the value of search.prune")
    options = parser.parse_args()
    found = []
    with ProcessPoolExecutor() as pool:
        for prune in ("false", options.prune):
            sets = [f"search.trials={options.trials}", f"search.prune={prune}"]
            jobs = [
                pool.submit(one_search, options.sweep, [*sets, f"seed={seed}"])
                for seed in range(options.seeds)
            ]
            found.append(np.array([job.result() for job in jobs]))
            epochs, seconds, best = found[-1].T
            print(
                f"prune: {prune:5} {epochs.mean():7,.0f} epochs, {seconds.mean():5.1f} s, best "
                f"loss {best.mean():.4f}, with a deviation of {best.std(ddof=1):.4f} over seeds"
            )
    left, change = found[1][:, 0].sum() / found[0][:, 0].sum(), found[1][:, 2] - found[0][:, 2]
    print(
        f"Pruning leaves {left:.0%} of the epochs, and changes the best loss by "
        f"{change.mean():+.4f} ± {change.std(ddof=1) / len(change) ** 0.5:.4f} (standard error)."
    )


if __name__ == "__main__":
    main()
