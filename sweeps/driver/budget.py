"""How much a start of a sweep may run: its trials, its seeds and its time."""

import math
from collections import Counter

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Status
from sweeps.spec.schema import SweepSpec


def is_enough(status: Status, spec: SweepSpec) -> bool:
    """Say whether the sweep has finished and no larger budget is asked for."""
    asked, done = spec.search.budget or math.inf, status.budget or math.inf
    more_seeds = spec.compare is not None and 0 < status.seeds < spec.compare.seeds
    return (
        status.state == "finished" and not more_seeds and (asked <= done or stays_cut(status, spec))
    )


def stays_cut(status: Status, spec: SweepSpec) -> bool:
    """Say whether a sweep that its time limit has cut is given no more time now."""
    return status.cut and (spec.search.time_limit or math.inf) <= (status.time_limit or 0)


def cover_asked(spec: SweepSpec, stored: Snapshot) -> SweepSpec:
    """Raise the budgets to cover what has been asked already, so that the arms stay equal."""
    counts = Counter((trial.split, trial.arm) for trial in stored.trials)
    asked = stored.status.budget if stays_cut(stored.status, spec) else spec.search.budget
    trials = asked and max(asked, *counts.values(), 0)
    compare = spec.compare
    if compare and (repeats := [run.repeat + 1 for run in stored.confirmations]):
        compare = compare.model_copy(update={"seeds": max(compare.seeds, *repeats)})
    search = spec.search.model_copy(update={"trials": trials})
    return spec.model_copy(update={"search": search, "compare": compare})
