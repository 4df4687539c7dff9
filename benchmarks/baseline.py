"""A sweep file run by Optuna and plain PyTorch, one process for each core, with no tracking.

    python benchmarks/baseline.py SWEEP.yaml

It borrows regsweep's reading of the file and the data, so that both have the same rows.
"""

import functools
import json
import math
import multiprocessing
import os
import statistics
import sys
from concurrent import futures

import optuna
import plain
import torch
from torch.nn import functional as F

from sweeps.driver.plan import Plan, make_plan
from sweeps.search.studies import distributions
from sweeps.spec.request import read_request
from sweeps.spec.space import Space


@functools.cache
def plan_of(path: str) -> Plan:
    return make_plan(read_request(path))


def loss_of(path: str, params: dict) -> float:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    prepared = plan_of(path).prepared
    split = prepared.trainer.source.main
    rows, held_out = (
        (torch.tensor(part.x), torch.tensor(part.y)) for part in (split.train, split.validation)
    )
    members = [
        plain.train(params, rows, held_out, prepared.problem.classes)[0]
        for _ in range(params["ensemble_size"])
    ]
    mean = torch.stack(members).logsumexp(0) - math.log(len(members))
    return F.nll_loss(mean, held_out[1]).item()


def main(path: str) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    plan, cores, running = plan_of(path), os.cpu_count(), {}
    space, total = Space(plan.prepared.axes), sum(plan.trials.values())
    grid = space.grid() if plan.spec.search.sampler == "grid" else None
    study, axes = (
        optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)),
        distributions(space),
    )
    with futures.ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
        for _ in range(int(total)):
            trial = study.ask({} if grid else axes)
            params = space.params(next(grid) if grid else trial.params)
            running[pool.submit(loss_of, path, params)] = trial
            if len(running) == cores:
                job = next(futures.as_completed(running))
                study.tell(running.pop(job), job.result())
    losses = [t.value for t in study.trials if t.value is not None]
    losses += [job.result() for job in running]
    print(json.dumps({"best_val_loss": min(losses), "median_val_loss": statistics.median(losses)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
