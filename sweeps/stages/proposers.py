"""Builds the proposer of a sweep's trials."""

import functools
from collections.abc import Mapping, Sequence

from sweeps.records import ENSEMBLE_SIZE, READOUTS, Allotment, Header, Params, Status
from sweeps.records.spec import SearchSpec
from sweeps.search.draws import SharedDraws
from sweeps.search.room import Room, RoomInTrainings, RoomInTrials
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
    if status.has_no_finals:
        spaces = {arm.name: spaces[arm.name] for arm in design.searched_arms}
    if status.search.shared:
        reads_off = ENSEMBLE_SIZE in design.methods
        return _joint(header, spaces, first, RoomInTrials(status.search.shared), reads_off)
    if allotment:
        if allotment.per_arm is None:
            room = _in_trainings(header, allotment)
            reads_off = header.spec.trains_itself and not design.methods.keys().isdisjoint(READOUTS)
            is_hurried = bool(status.start.spec.budget.time)
            return _joint(header, spaces, first, room, reads_off, is_hurried)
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


def _in_trainings(header: Header, allotment: Allotment) -> Room:
    prices = Prices.of(header)
    price = functools.partial(prices.alone, purpose="search")
    return RoomInTrainings(allotment.search, allotment.window, price, prices.dearest)


def _joint(
    header: Header,
    spaces: Mapping[str, Space],
    first: Sequence[Params],
    room: Room,
    reads_off: bool,
    is_hurried: bool = False,
) -> Proposer:
    # These import scikit-learn's Gaussian process, which other sweeps need not wait for.
    from sweeps.search.joint import JointSearch
    from sweeps.search.reading_off import ReadingOff

    def search(spaces: Mapping[str, Space], room: Room) -> Proposer:
        return JointSearch(header, spaces, first, room, is_hurried)

    if reads_off:
        return ReadingOff(header, spaces, room, search, is_hurried)
    return search(spaces, room)
