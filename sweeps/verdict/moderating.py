"""Lets the gains of one sweep share what they know of the seeds' luck.

Within a budget each gain has only a few seeds, whose own variance is so uncertain that no interval
could exclude zero. The gains' variances are therefore averaged, as in a moderated t-test (Smyth,
2004). A gain that is noisier than the others keeps its own.
"""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from sweeps.verdict.estimates import Estimate, satterthwaite

# The other gains count as at most so many degrees of freedom. They all share the baseline's runs,
# and the arms need not be equally noisy.
_MOST_BORROWED = 8
# One unstable arm may not widen all other intervals without limit.
_MOST_TIMES_MEDIAN = 5


def moderated(estimate: Estimate, others: Sequence[Estimate]) -> Estimate | None:
    """Return None if neither its own seeds nor the `others` show a variance."""
    lenders = [other for other in others if other.seed_freedom and not other.is_exact]
    if estimate.is_exact or not lenders:
        return estimate if estimate.seed_freedom else None
    variances = [other.one_seed for other in lenders]
    most = _MOST_TIMES_MEDIAN * statistics.median(variances)
    shared = statistics.fmean(min(variance, most) for variance in variances)
    borrowed = min(sum(other.seed_freedom for other in lenders), _MOST_BORROWED)
    freedom = borrowed + estimate.seed_freedom
    mean = (borrowed * shared + estimate.seed_freedom * estimate.one_seed) / freedom
    parts = {**estimate.parts, "seeds": max(mean, estimate.one_seed) / estimate.seeds}
    shares = [(parts["seeds"], freedom), (parts.get("test rows", 0), estimate.row_freedom)]
    also = {}
    for metric, beside in estimate.also.items():
        if found := moderated(beside, [x.also[metric] for x in others if metric in x.also]):
            also[metric] = found
    return replace(estimate, parts=parts, freedom=satterthwaite(shares), also=also)
