"""Settles what one start of a sweep may spend: its whole bill, or a budget that is divided."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from sweeps.driver.allotting import Planner
from sweeps.driver.bill import Costs
from sweeps.driver.budget import has_more_time
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Allotment, Bill
from sweeps.records.spec import SweepSpec


@dataclass(frozen=True)
class Terms:
    """What one start of a sweep may spend."""

    bill: Bill
    allotment: Allotment | None = None


def terms_of(
    spec: SweepSpec,
    costs: Costs,
    trials: Mapping[str, float],
    seeds: int,
    stored: Snapshot | None = None,
) -> Terms:
    """Settle the terms. `trials` and `seeds` are what the sweep would run with no budget.

    Raises BadKey if the budget is too small for a result.
    """
    shared = None if spec.search.is_sized else costs.header.design.shared_trials
    whole = costs.of_one_search(shared, seeds) if shared else costs.whole(trials, seeds)
    before = stored.status.allotment if stored else None
    if stored and before and stored.status.bill and _goes_on(spec, stored):
        return Terms(stored.status.bill, before)
    if stored and stored.status.bill and not before and _asks_the_same(spec, stored):
        return Terms(stored.status.bill)
    if stored and whole.search is not None:
        # What an earlier start has spent on finals and fresh seeds may be of no use now.
        earlier = sum(run.charge for run in stored.runs)
        search = whole.search if shared else _search_bill(costs, trials, stored)
        whole = whole.model_copy(update={"search": search + earlier})
    planner = Planner(spec, costs, stored)
    trainings = planner.budget(whole)
    if trainings is None:
        return Terms(whole)
    allotment = planner.allotment(trainings)
    confirm = allotment.trainings - allotment.search - allotment.blend
    return Terms(Bill(search=allotment.search, confirm=confirm, blend=allotment.blend), allotment)


def _search_bill(costs: Costs, trials: Mapping[str, float], stored: Snapshot) -> int:
    """Add the trials that each arm still lacks to those that have been asked for."""
    counts = Counter((trial.split, trial.arm) for trial in stored.trials)
    total = sum(trial.charge for trial in stored.trials)
    for split in range(costs.header.design.splits):
        for arm, count in trials.items():
            total += int(max(count - counts[split, arm], 0)) * costs.trial(arm)
    return total


def _goes_on(spec: SweepSpec, stored: Snapshot) -> bool:
    """Say whether a sweep within a budget is asked for nothing new."""
    status = stored.status
    assert status.allotment
    asked = spec.budget.trainings
    if spec.sizes != status.start.spec.sizes or has_more_time(status, spec):
        return False
    if (asked or 0) > status.allotment.trainings:
        return False
    # The sweep file still has the first budget, after that has been raised by the sweep's name.
    is_as_before = asked in (status.allotment.trainings, stored.header.spec.budget.trainings)
    return is_as_before or status.state == "finished"


def _asks_the_same(spec: SweepSpec, stored: Snapshot) -> bool:
    then = stored.status.start.spec
    seeds = spec.compare.seeds if spec.compare else None
    searching = stored.status.search
    is_as_long = spec.search.per_arm == searching.budget
    return (
        (not spec.search.is_sized if searching.shared else is_as_long)
        and spec.search.time_limit == then.search.time_limit
        and (seeds or 0) <= stored.status.start.seeds
        and spec.budget == then.budget
    )
