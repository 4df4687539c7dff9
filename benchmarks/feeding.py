"""How many workers one driver keeps busy with one arm, measured with simulated workers.

    python benchmarks/feeding.py [--sampler tpe] [--workers 256] [--wave 16384] [--trials 100000]

The search, the packing and the ledger are real, and their time is measured. A worker takes 10 s of
simulated time, give or take a fifth, for a pack of 64 trials, and its result is pickled as Ray
would. Tune's own time for each pack, as `scaling.py` measures it, is charged to the driver. The
figure leaves out the first and the last fifth of the trials, while the waves grow and drain.
"""

import argparse
import heapq
import itertools
import pickle
import random
import tempfile
import time
from pathlib import Path

from sweeps.backends.packs import CURVE_POINTS, Pack, PackResult
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.driver.sweep import stage_context
from sweeps.ledger.home import Home
from sweeps.records import Curves, Outcome
from sweeps.report.progress import Progress
from sweeps.spec.request import read_request
from sweeps.stages.meter import Meter
from sweeps.stages.search import Search
from sweeps.system.environment import collect_rarely

SECONDS_FOR_A_PACK, TUNE_SECONDS = 10, 0.014


def result_of(pack: Pack) -> bytes:
    points = [round(random.random(), 5) for _ in range(CURVE_POINTS)]
    outcomes = [
        Outcome(
            state="complete",
            scores=dict.fromkeys(("loss", "accuracy", "auc"), (each.params["dropout"] - 0.3) ** 2),
            curves=Curves(epochs=points, train_loss=points, validation_loss=points, kept_epoch=1),
        )
        for each in pack.recipes
    ]
    return pickle.dumps(PackResult(outcomes, [None] * len(outcomes)))


def busy_workers(search: Search, workers: int, trials: int) -> tuple[float, float]:
    """Return the mean number of busy workers, and the driver's seconds for each trial."""
    now, spent, running, order, ends = 0.0, 0.0, [], itertools.count(), []

    def timed(work):
        nonlocal now, spent
        start, found = time.perf_counter(), work()
        now, spent = (x + time.perf_counter() - start for x in (now, spent))
        return found

    while not search.finished:
        while len(running) < workers and (pack := timed(search.next_pack)):
            timed(lambda pack=pack: pickle.dumps(pack))
            now, spent = now + TUNE_SECONDS, spent + TUNE_SECONDS
            end = now + SECONDS_FOR_A_PACK * random.uniform(0.8, 1.2)
            heapq.heappush(running, (end, next(order), pack))
        if running:
            end, _, pack = heapq.heappop(running)
            now, sent = max(now, end), result_of(pack)
            timed(lambda pack=pack, sent=sent: search.record(pack, pickle.loads(sent)))
            ends.append(now)
    middle = ends[len(ends) // 5 : -len(ends) // 5]
    return len(middle) * SECONDS_FOR_A_PACK / (middle[-1] - middle[0]), spent / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sampler", default="tpe")
    for name, default in (("workers", 256), ("wave", 16384), ("trials", 100_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    collect_rarely()
    sets = [f"search.{key}={vars(options)[key]}" for key in ("sampler", "wave", "trials")]
    file = Path(__file__).with_name("tpe.yaml")
    plan = make_plan(request := read_request(file, sets=[*sets, "resources.pack_size=64"]))
    with (
        tempfile.TemporaryDirectory() as home,
        opened(request, plan, Home.find(home).sweep("benchmark"), None) as (plan, ledger),
    ):
        progress = Progress(quiet=True)
        context = stage_context(plan, ledger, plan.workers, progress, Meter(ledger, progress))
        search = Search(context)
        busy, each = busy_workers(search, options.workers, options.trials)
    print(
        f"{busy:.0f} of {options.workers} workers busy; {1e3 * each:.2f} ms of the driver a trial"
    )


if __name__ == "__main__":
    main()
