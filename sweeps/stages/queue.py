"""The packs of one stage that have been asked for and have not returned."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from regmodels import Recipe
from sweeps.records import Confirmation, Trial
from sweeps.stages.packing import cut

Capacity = Callable[[Recipe], int]
Records = Sequence[Trial | Confirmation]


class PackQueue:
    """Holds packs as lists of record numbers. A pack that was interrupted runs again whole."""

    def __init__(self, records: Records, capacity: Capacity, after: Records = ()) -> None:
        """New packs are numbered after those of `records`, and those of `after`."""
        self._capacity = capacity
        packs: dict[int, list[int]] = defaultdict(list)
        for record in records:
            if record.state == "pending":
                packs[record.pack].append(record.number)
        self.ready = deque(packs[number] for number in sorted(packs))
        self.pending = sum(map(len, self.ready))  # The records that are ready or running.
        self._numbers = itertools.count(max((r.pack for r in (*records, *after)), default=-1) + 1)

    def add(self, recipes: Sequence[Recipe], first: int) -> list[int]:
        """Queue the records numbered from `first`, and return the pack of each."""
        packs = [0] * len(recipes)
        for indices in cut(recipes, self._capacity):
            number = next(self._numbers)
            self.ready.append([first + index for index in indices])
            for index in indices:
                packs[index] = number
        self.pending += len(recipes)
        return packs
