"""Lets the gains of one sweep share what they know of the seeds' luck.

Within a budget each gain has only a few seeds, whose own variance is so uncertain that no interval
could exclude zero. It therefore borrows from the other gains, as in a moderated t-test (Smyth,
2004). A weak method differs from the baseline by far less noise than a strong one, so their mean
would be too low for the strong ones. Each variance moves towards the largest instead.
"""

from collections.abc import Sequence
from dataclasses import replace

from sweeps.verdict.estimates import Estimate, satterthwaite

# The other gains add at most so many degrees of freedom, since all share the baseline's runs.
_MOST_BORROWED = 8
# The largest variance weighs as much as a gain's own does with so many degrees of freedom.
_WEIGHT = 2
# One unstable arm may not widen all other intervals without limit.
_MOST_TIMES_NEXT = 10


def moderated(estimate: Estimate, others: Sequence[Estimate]) -> Estimate | None:
    """Return None if neither its own seeds nor the `others` show a variance."""
    lenders = [other for other in others if other.seed_freedom and not other.is_exact]
    if estimate.is_exact or not lenders:
        return estimate if estimate.seed_freedom else None
    own = estimate.one_seed
    *_, next_largest, largest = sorted([own, *(other.one_seed for other in lenders)])
    if next_largest:
        largest = max(min(largest, _MOST_TIMES_NEXT * next_largest), own)
    variance = (_WEIGHT * largest + estimate.seed_freedom * own) / (_WEIGHT + estimate.seed_freedom)
    borrowed = min(sum(other.seed_freedom for other in lenders), _MOST_BORROWED)
    freedom = borrowed + estimate.seed_freedom
    parts = {**estimate.parts, "seeds": variance / estimate.seeds}
    shares = [(parts["seeds"], freedom), (parts.get("test rows", 0), estimate.row_freedom)]
    also = {}
    for metric, beside in estimate.also.items():
        if found := moderated(beside, [x.also[metric] for x in others if metric in x.also]):
            also[metric] = found
    return replace(estimate, parts=parts, freedom=satterthwaite(shares), also=also)
