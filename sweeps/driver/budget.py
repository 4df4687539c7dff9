"""How much a start of a sweep may run: its trials, its seeds and its time."""

import math
from collections import Counter

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import FreshRun, Status
from sweeps.records.spec import CompareSpec, SweepSpec


def is_enough(stored: Snapshot, spec: SweepSpec) -> bool:
    """Say whether the sweep has finished and nothing more is asked of it."""
    status = stored.status
    if status.state != "finished" or _concludes_again(status, spec.compare):
        return False
    if has_more_time(status, spec):
        return False
    if status.allotment:
        then = status.start.spec.search
        is_raised = (spec.budget.trainings or 0) > status.allotment.trainings
        is_uncapped = bool(status.start.spec.budget.trainings and not spec.budget.trainings)
        counts = Counter((trial.split, trial.arm) for trial in stored.trials)
        has_more_trials = (spec.search.trials or 0) > (then.trials or min(counts.values()))
        return not (is_raised or has_more_trials or (is_uncapped and spec.search.is_sized))
    if stored.header.design.shared_trials and not spec.search.is_sized:
        return True
    if status.search.shared:
        return False
    asked, done = spec.search.per_arm or math.inf, status.search.budget or math.inf
    return asked <= done or stays_cut(status, spec)


def has_more_time(status: Status, spec: SweepSpec) -> bool:
    """Say whether a sweep that `budget.time` has cut is given more time now."""
    asked, given = spec.budget.time or math.inf, status.start.spec.budget.time or math.inf
    return status.spending.is_cut and asked > given


def _concludes_again(status: Status, compare: CompareSpec | None) -> bool:
    before = status.start.spec.compare
    if not (compare and before and status.start.seeds):
        return False
    has_more_seeds = (compare.seeds or 0) > max(status.start.seeds, before.seeds or 0)
    return compare.renew or has_more_seeds or compare.margin != before.margin


def stays_cut(status: Status, spec: SweepSpec) -> bool:
    """Say whether a sweep that its time limit has cut is given no more time now."""
    asked, given = spec.search.time_limit or math.inf, status.start.spec.search.time_limit or 0
    return status.search.is_cut and asked <= given


def cover_asked(spec: SweepSpec, stored: Snapshot) -> SweepSpec:
    """Raise the budgets to cover what has been asked already, so that the arms stay equal."""
    counts = Counter((trial.split, trial.arm) for trial in stored.trials)
    asked = stored.status.search.budget if stays_cut(stored.status, spec) else spec.search.per_arm
    # Within a budget, the arms have never been equal.
    trials = asked if stored.status.allotment else asked and max(asked, *counts.values(), 0)
    if stored.header.design.shared_trials and not stored.status.allotment:
        # Nor have they after one search for all. Without a size, it goes on as it last did.
        trials = asked if spec.search.is_sized else stored.status.search.budget
    compare = spec.compare
    repeats = [run.repeats[-1] + 1 for run in stored.runs if isinstance(run, FreshRun)]
    if compare and repeats and not stored.status.allotment:
        # The runs may have further seeds, which fill the ensembles.
        begun = min(max(repeats), stored.status.start.seeds)
        if begun > (compare.seeds or stored.header.design.seeding.default):
            compare = compare.model_copy(update={"seeds": begun})
    search = spec.search.model_copy(update={"trials": trials})
    return spec.model_copy(update={"search": search, "compare": compare})
