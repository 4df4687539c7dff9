"""How much a start of a sweep may run: its trials, its seeds and its time."""

import math
from collections import Counter

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import FreshRun, Status
from sweeps.records.spec import CompareSpec, SweepSpec


def is_enough(status: Status, spec: SweepSpec) -> bool:
    """Say whether the sweep has finished and nothing more is asked of it."""
    asked, done = spec.search.budget or math.inf, status.search.budget or math.inf
    has_trials = asked <= done or stays_cut(status, spec)
    return status.state == "finished" and has_trials and not _concludes_again(status, spec.compare)


def _concludes_again(status: Status, compare: CompareSpec | None) -> bool:
    before = status.start.spec.compare
    if not (compare and before and status.start.seeds):
        return False
    has_more_seeds = (compare.seeds or 0) > status.start.seeds
    return compare.renew or has_more_seeds or compare.margin != before.margin


def stays_cut(status: Status, spec: SweepSpec) -> bool:
    """Say whether a sweep that its time limit has cut is given no more time now."""
    asked, given = spec.search.time_limit or math.inf, status.start.spec.search.time_limit or 0
    return status.search.is_cut and asked <= given


def cover_asked(spec: SweepSpec, stored: Snapshot) -> SweepSpec:
    """Raise the budgets to cover what has been asked already, so that the arms stay equal."""
    counts = Counter((trial.split, trial.arm) for trial in stored.trials)
    asked = stored.status.search.budget if stays_cut(stored.status, spec) else spec.search.budget
    trials = asked and max(asked, *counts.values(), 0)
    compare = spec.compare
    repeats = [run.repeats[-1] + 1 for run in stored.runs if isinstance(run, FreshRun)]
    if compare and repeats:
        # The runs may have further seeds, which fill the ensembles.
        begun = min(max(repeats), stored.status.start.seeds)
        if begun > (compare.seeds or stored.header.design.seeding.default):
            compare = compare.model_copy(update={"seeds": begun})
    search = spec.search.model_copy(update={"trials": trials})
    return spec.model_copy(update={"search": search, "compare": compare})
