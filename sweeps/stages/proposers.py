"""Builds the proposer of a sweep's trials."""

import functools
from collections.abc import Mapping, Sequence

from sweeps.records import READOUTS, Allotment, Header, Params, Status
from sweeps.records.spec import SearchSpec
from sweeps.search.draws import SharedDraws
from sweeps.search.waves import Proposer, Waves
from sweeps.spec.space import Space
from sweeps.stages.prices import Prices


def proposer_for(
    header: Header,
    spaces: Mapping[str, Space],
    first: Sequence[Params],
    search: SearchSpec,
    status: Status,
) -> Proposer:
    """Choose between one search for all arms and a search in each."""
    design, allotment, seed = header.design, status.allotment, header.spec.seed
    if allotment:
        spaces = {arm.name: spaces[arm.name] for arm in design.searched_arms}
        if allotment.per_arm is None:
            return _joint(header, spaces, first, allotment, bool(status.start.spec.budget.time))
        search = search.model_copy(update={"trials": status.search.budget})
    return Waves(
        spaces,
        search,
        header.goals,
        seed,
        design.splits,
        first,
        design.earlier,
        SharedDraws.of(design, seed) if design.compares else None,
        bool(status.packing and status.packing.small_waves),
        design.reuse.carried if design.reuse else (),
    )


def _joint(
    header: Header,
    spaces: Mapping[str, Space],
    first: Sequence[Params],
    allotment: Allotment,
    is_hurried: bool,
) -> Proposer:
    # These import scikit-learn's Gaussian process, which other sweeps need not wait for.
    from sweeps.search.joint import JointSearch
    from sweeps.search.reading_off import ReadingOff

    prices = Prices.of(header)
    price = functools.partial(prices.alone, purpose="search")

    def search(spaces: Mapping[str, Space], allotment: Allotment) -> Proposer:
        dearest = {arm: price(prices.dearest(space)) for arm, space in spaces.items()}
        return JointSearch(header, spaces, first, allotment, price, dearest, is_hurried)

    if prices.remembers and not header.design.methods.keys().isdisjoint(READOUTS):
        return ReadingOff(header, spaces, allotment, search, is_hurried)
    return search(spaces, allotment)
