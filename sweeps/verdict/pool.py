"""The fresh seeds, as one pool that single networks and ensembles both draw on.

An ensemble of k is made of the networks of k fresh seeds that score the same fold. Whatever it is
compared with trains on those seeds too, so their luck cancels. A twin that differs from it only
in having no ensemble is its own members, and costs nothing.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from regmodels.recipe import members_of
from sweeps.records import Design, Params
from sweeps.spec.space import recipe_of


@dataclass(frozen=True)
class Pool:
    """Seed n scores the fold n % `folds`. Seeds are added until they fill the largest ensemble."""

    design: Design
    seeds: int
    folds: int
    largest: int

    @classmethod
    def of(cls, design: Design, seeds: int, folds: int, compared: Iterable[Params]) -> "Pool":
        largest = max((_size(design, params) for params in compared), default=1)
        return cls(design, seeds, max(folds, 1), largest)

    def runs(self, params: Params) -> list[tuple[int, ...]]:
        """List the fresh seeds of each run of these params."""
        return self.groups(_size(self.design, params))

    def groups(self, size: int) -> list[tuple[int, ...]]:
        runs = []
        for fold in range(min(self.folds, self.seeds)):
            asked = len(range(fold, self.seeds, self.folds))
            count = math.ceil(asked / self.largest) * self.largest
            for first in range(0, count, size):
                places = range(first, first + size)
                runs.append(tuple(fold + place * self.folds for place in places))
        return sorted(runs)


def _size(design: Design, params: Params) -> int:
    """Count the fresh seeds that one run takes."""
    return len(members_of(recipe_of(params, design.axes, 0))) if design.seeding.pools else 1
