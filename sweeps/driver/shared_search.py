"""Decides whether a new sweep of networks has one search for all its arms, and how long that is."""

from sweeps.records import ENSEMBLE_SIZE, Design
from sweeps.records.spec import SearchSpec, SweepSpec

TRIALS_FOR_AN_ARM = 16
# In a longer search each arm learns enough by itself, and waves are far quicker to propose.
MOST_JOINT = 1000


def shared_trials(spec: SweepSpec, design: Design) -> int | None:
    """Count the trials of that search, or return None if each arm has a search of its own.

    The ensembles that are made of its best trials are not counted.
    """
    search, compare = spec.search, spec.compare
    if spec.trains_itself or not (compare and design.compares and design.seeding.pools):
        return None
    # Only an arm's own sampler can follow these.
    is_steered = search.warm_start or search.within or search.prune or len(search.metric) > 1
    is_sized = search.is_sized or search.wave != SearchSpec().wave
    has_budget = spec.budget.trainings or spec.budget.time
    if is_steered or is_sized or has_budget or compare.leave_one_out or design.splits > 1:
        return None
    searched = [arm for arm in design.searched_arms if arm.method != ENSEMBLE_SIZE]
    trials = TRIALS_FOR_AN_ARM * len(searched)
    return trials if trials <= MOST_JOINT else None
