"""Builds the proposer of a sweep's trials."""

import functools

from sweeps.records import Status
from sweeps.search.draws import SharedDraws
from sweeps.search.waves import Proposer, Waves
from sweeps.stages.base import Context
from sweeps.stages.prices import Prices


def proposer_for(context: Context, status: Status, prices: Prices) -> Proposer:
    """Choose between one search for all arms and a search in each."""
    header, allotment, search = context.ledger.header, status.allotment, context.search
    design = header.design
    spaces = context.spaces
    if allotment:
        spaces = {arm.name: spaces[arm.name] for arm in design.searched_arms}
        if allotment.per_arm is None:
            # It imports scikit-learn's Gaussian process, which other sweeps need not wait for.
            from sweeps.search.joint import JointSearch

            price = functools.partial(prices.alone, purpose="search")
            dearest = {arm: price(prices.dearest(space)) for arm, space in spaces.items()}
            is_hurried = bool(context.meter.limit)
            return JointSearch(header, spaces, context.first, allotment, price, dearest, is_hurried)
        search = search.model_copy(update={"trials": status.search.budget})
    return Waves(
        spaces,
        search,
        header.goals,
        context.seed,
        design.splits,
        context.first,
        design.earlier,
        SharedDraws.of(design, context.seed) if design.compares else None,
        bool(status.packing and status.packing.small_waves),
        design.reuse.carried if design.reuse else (),
    )
