"""Chooses how a comparison of networks spends its fresh seeds."""

import random
import statistics

from sweeps.backends.networks.stacking import NetworksStacking
from sweeps.records import USUAL_SEEDS, Seeding
from sweeps.spec.space import Space, recipe_of

# That is eight on each of four folds, which also fills the largest of the default ensembles.
_SEEDS_IF_CHEAP = 32
_CHEAP_SECONDS = 1.0
_SAMPLE = 8


def seeding_for(stacking: NetworksStacking, attack: float | None) -> Seeding:
    """Take more seeds where a network is cheap.

    An attack is made on a whole ensemble, so its members cannot stand for single networks.
    """
    if attack:
        return Seeding()
    return Seeding(default=_SEEDS_IF_CHEAP if _is_cheap(stacking) else USUAL_SEEDS, pools=True)


def _is_cheap(stacking: NetworksStacking) -> bool:
    axes = stacking.model.axes
    space = Space(axes)
    source = random.Random(0)
    seconds = []
    for _ in range(_SAMPLE):
        estimate = stacking.member_seconds(recipe_of(space.params(space.draw(source)), axes, 0))
        if estimate is None:
            return False
        seconds.append(estimate)
    return statistics.fmean(seconds) * stacking.spec.splits <= _CHEAP_SECONDS
