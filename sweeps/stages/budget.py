"""How much a start of a sweep may run: its trials, its seeds and its time."""

import math
import time
from collections import Counter

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Status
from sweeps.spec.schema import SweepSpec


def is_enough(status: Status, spec: SweepSpec) -> bool:
    """The sweep has finished, and no larger budget is asked for."""
    asked, done = spec.search.budget or math.inf, status.budget or math.inf
    more_seeds = spec.compare is not None and 0 < status.seeds < spec.compare.seeds
    return (
        status.state == "finished" and not more_seeds and (asked <= done or stays_cut(status, spec))
    )


def stays_cut(status: Status, spec: SweepSpec) -> bool:
    """Only more time takes a sweep past the count at which its time limit cut it."""
    return status.cut and (spec.search.time_limit or math.inf) <= (status.time_limit or 0)


def settled(spec: SweepSpec, stored: Snapshot) -> SweepSpec:
    """`spec` with budgets that cover what has been asked already, so that the arms stay equal."""
    counts = Counter((trial.split, trial.arm) for trial in stored.trials)
    asked = stored.status.budget if stays_cut(stored.status, spec) else spec.search.budget
    trials = asked and max(asked, *counts.values(), 0)
    compare = spec.compare
    if compare and (repeats := [run.repeat + 1 for run in stored.confirmations]):
        compare = compare.model_copy(update={"seeds": max(compare.seeds, *repeats)})
    search = spec.search.model_copy(update={"trials": trials})
    return spec.model_copy(update={"search": search, "compare": compare})


class Clock:
    """The time that a search has taken over all its starts, and its pace in this one."""

    def __init__(self, limit: float | None, spent: float) -> None:
        self._limit, self._zero = limit or math.inf, time.monotonic() - spent
        self._first_result: float | None = None
        self._since_first, self._pace = 0, 0.0

    @property
    def spent(self) -> float:
        return time.monotonic() - self._zero

    def note(self, trials: int) -> None:
        """The pace counts from the first result, which leaves out the start of the workers."""
        if self._first_result is None:
            self._first_result = self.spent
        else:
            self._since_first += trials
            self._pace = (self.spent - self._first_result) / self._since_first

    def has_time_for(self, trials: int) -> bool:
        return self.spent + self._pace * trials < self._limit
