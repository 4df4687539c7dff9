"""The best value that TPE in waves finds, beside sequential Optuna TPE and random search.

    OMP_NUM_THREADS=1 python benchmarks/search_quality.py [--trials 100] [--seeds 20]

Waves have their default sizes: those for a function, and on the real sweep those for its step.
Each search has one core, and no start-up. Equal time is the time that the waves took. On the real
sweep, sequential TPE trains one network at a time, while waves and random search train stacks.
"""

import argparse
import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna
from in_process import on_one_core, searched

from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from sweeps.records import Goal, Outcome, Trial
from sweeps.records.spec import FUNCTION_WAVE, SearchSpec
from sweeps.search.waves import Waves
from sweeps.spec.params import resolve
from sweeps.spec.request import Request, read_request
from sweeps.spec.space import Space, recipe_of

Results = Iterator[tuple[float, float]]  # seconds since the start, and a value

_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def branin(x: np.ndarray) -> float:
    valley = x[1] - 5.1 / (4 * math.pi**2) * x[0] ** 2 + 5 / math.pi * x[0] - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10


def hartmann(x: np.ndarray) -> float:
    return -_DEPTHS @ np.exp(-(_WIDTHS * (x - _CENTRES) ** 2).sum(1))


def rosenbrock(x: np.ndarray) -> float:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


FUNCTIONS = {
    "branin": (branin, [(-5, 10), (0, 15)]),
    "hartmann": (hartmann, [(0, 1)] * 6),
    "rosenbrock": (rosenbrock, [(-2, 2)] * 4),
}
REAL = {
    "lr": {"min": 1e-4, "max": 0.1, "log": True},
    "weight_decay": {"min": 1e-4, "max": 10, "log": True},
    "dropout": {"min": 0, "max": 0.8},
    "input_dropout": {"min": 0, "max": 0.6},
    "label_smoothing": {"min": 0, "max": 0.3},
}
FIXED = {"batch_size": 64, "max_epochs": 50, "patience": 10}


def sequential(ranges: dict, score: Callable[[dict], float], seed: int) -> Results:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    axes = {
        key: optuna.distributions.FloatDistribution(r["min"], r["max"], r.get("log", False))
        for key, r in ranges.items()
    }
    start = time.perf_counter()
    while True:
        study.tell(trial := study.ask(axes), value := score(trial.params))
        yield time.perf_counter() - start, value


def in_waves(
    ranges: dict, score: Callable[[dict], float], sampler: str, trials: int, seed: int
) -> Results:
    search, goals = (
        SearchSpec(sampler=sampler, trials=trials, wave=FUNCTION_WAVE),
        [Goal(metric="value", direction="min")],
    )
    waves, done = Waves({"all": Space(resolve(None, ranges, {}))}, search, goals, seed), []
    start, complete = time.perf_counter(), Outcome(state="complete")
    while proposals := waves.ask(done):
        for p in proposals:
            done.append(
                Trial(
                    number=len(done),
                    pack=0,
                    asked=0,
                    value=score(p.params),
                    outcome=complete,
                    **vars(p),
                )
            )
            yield time.perf_counter() - start, done[-1].value


def on_function(name: str, trials: int, seed: int) -> list[Results]:
    function, bounds = FUNCTIONS[name]
    ranges = {f"x{n}": {"min": low, "max": high} for n, (low, high) in enumerate(bounds)}

    def score(params: dict) -> float:
        return float(function(np.array([params[key] for key in ranges])))

    return [
        in_waves(ranges, score, "tpe", trials, seed),
        sequential(ranges, score, seed),
        in_waves(ranges, score, "random", 10**6, seed),
    ]


def on_digits(trials: int, seed: int) -> list[Results]:
    def request(sampler: str, budget: int) -> Request:
        data, search = (
            {"source": "digits", "train_rows": 300},
            {"sampler": sampler, "trials": budget},
        )
        sweep = {
            "data": data,
            "params": REAL | FIXED,
            "search": search,
            "compare": False,
            "seed": seed,
        }
        return read_request(sweep)

    def values(of: Request) -> Results:
        return ((seconds, trial.value or math.inf) for seconds, trial in searched(of))

    on_one_core()
    ours = request("tpe", trials)
    plan = make_plan(ours)
    # A built-in network's worker holds nothing that must be closed.
    train = contextlib.ExitStack().enter_context(plan.hand_over().worker("cpu"))

    def alone(params: dict) -> float:
        pack = Pack([0], [recipe_of(params | FIXED, plan.prepared.axes, seed)])
        return train(pack).outcomes[0].scores.get("loss", math.inf)

    alone(dict.fromkeys(REAL, 0.01))  # warms up
    return [values(ours), sequential(REAL, alone, seed), values(request("random", 10**6))]


def one_seed(name: str, trials: int, seed: int) -> list[tuple[float, float, int]]:
    """For each search: its best at equal trials, its best at equal time, and its trials by then."""
    ours, *others = on_digits(trials, seed) if name == "digits" else on_function(name, trials, seed)
    runs = [list(ours)]
    limit = runs[0][-1][0]
    for results in others:
        first = list(itertools.islice(results, trials))
        runs.append([*first, *itertools.takewhile(lambda result: result[0] <= limit, results)])
    in_time = [[value for seconds, value in run if seconds <= limit] for run in runs]
    return [
        (min(value for _, value in run[:trials]), min(timely), len(timely))
        for run, timely in zip(runs, in_time, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", default=[*FUNCTIONS, "digits"])
    options = parser.parse_args()
    print("Means over seeds, with their standard errors. Differences from waves are paired.")
    with ProcessPoolExecutor() as pool:
        for name in options.only:
            jobs = [pool.submit(one_seed, name, options.trials, s) for s in range(options.seeds)]
            found = np.array([job.result() for job in jobs])
            for place, search in enumerate(("waves", "sequential TPE", "random")):
                own = found[:, place]
                cells = [
                    f"{_mean(own[:, n])} (from waves {_mean(own[:, n] - found[:, 0, n])})"
                    for n in (0, 1)
                ]
                print(
                    f"{name:10} {search:14} equal trials {cells[0]}, equal time {cells[1]}, "
                    f"by then {own[:, 2].mean():.0f} trials",
                    flush=True,
                )


def _mean(values: np.ndarray) -> str:
    return f"{values.mean():.4f} ± {values.std(ddof=1) / len(values) ** 0.5:.4f}"


if __name__ == "__main__":
    main()
