"""Points that are drawn without a model. In a comparison, the arms share their other settings."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import QMCSampler, RandomSampler

from regmodels.randomness import derive
from sweeps.records import Axis, Design, Point
from sweeps.search.studies import asks, distributions, quietly
from sweeps.spec.space import Space


class Draws(Protocol):
    def points(self, space: Space, sampler: str) -> Iterator[Point]:
        """Give a fixed sequence of points, without end."""

    def fillers(self, space: Space) -> Iterator[Point]:
        """Give random points, for the keys that an entry of `search.first` leaves out."""


@dataclass(frozen=True)
class IndependentDraws:
    """The draws of a search that is compared with no other."""

    seed: int

    def points(self, space: Space, sampler: str) -> Iterator[Point]:
        return asks(_study(sampler, self.seed), distributions(space))

    def fillers(self, space: Space) -> Iterator[Point]:
        source = random.Random(derive(self.seed, "first"))
        while True:
            yield space.draw(source)


@dataclass(frozen=True)
class SharedDraws:
    """One sequence in a unit cube, which every arm reads with the `others` on the same axes."""

    seed: int
    others: Sequence[str]  # The swept keys that belong to no method.
    dimensions: int
    # Where one model serves all arms, they take turns at the sequence and do not repeat it.
    start: int = 0
    step: int = 1

    @classmethod
    def of(cls, design: Design, seed: int) -> "SharedDraws":
        swept = [key for key, axis in design.axes.items() if axis.swept]
        others = [k for k in swept if k not in design.methods and not design.axes[k].companion_of]
        return cls(derive(seed, "shared draws"), others, len(swept))

    def points(self, space: Space, sampler: str) -> Iterator[Point]:
        # The first dimensions of a Sobol sequence are the most even, so an arm's keys come next.
        keys = [*self.others, *(key for key in space.varied if key not in self.others)]
        names = [str(place) for place in range(max(self.dimensions, len(keys)))]
        cube: dict[str, BaseDistribution] = dict.fromkeys(names, FloatDistribution(0, 1))
        for drawn in itertools.islice(
            asks(_study(sampler, self.seed), cube), self.start, None, self.step
        ):
            yield {
                key: _coordinate(axis, drawn[str(keys.index(key))])
                for key, axis in space.varied.items()
            }

    def fillers(self, space: Space) -> Iterator[Point]:
        sources = {key: random.Random(derive(self.seed, "first", key)) for key in space.varied}
        while True:
            yield {k: _coordinate(axis, sources[k].random()) for k, axis in space.varied.items()}


def _coordinate(axis: Axis, share: float) -> float:
    if axis.low is not None:
        return share
    return min(int(share * len(axis.values)), len(axis.values) - 1)


def _study(name: str, seed: int) -> optuna.Study:
    seed %= 2**32
    with quietly():
        if name == "random":
            return optuna.create_study(sampler=RandomSampler(seed))
        sobol = QMCSampler(scramble=True, seed=seed, warn_independent_sampling=False)
        return optuna.create_study(sampler=sobol)
