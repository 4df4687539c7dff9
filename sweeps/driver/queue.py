"""The packs of one stage that have been asked for and have not returned."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from regmodels import Recipe
from sweeps.execution.packing import cut
from sweeps.records import Confirmation, Trial

Capacity = Callable[[Recipe], int]


class PackQueue:
    """Records are known by their numbers. A pack that was interrupted runs again whole."""

    def __init__(self, records: Sequence[Trial | Confirmation], capacity: Capacity) -> None:
        self._capacity = capacity
        self.pending: dict[int, list[int]] = defaultdict(list)
        for record in records:
            if record.state == "pending":
                self.pending[record.pack].append(record.number)
        self.ready = deque(sorted(self.pending))
        self._numbers = itertools.count(max((record.pack for record in records), default=-1) + 1)

    def __len__(self) -> int:
        """The records that are pending."""
        return sum(map(len, self.pending.values()))

    def add(self, recipes: Sequence[Recipe], first: int) -> list[int]:
        """Queue the records numbered from `first`, and return the pack of each."""
        packs = [0] * len(recipes)
        for indices in cut(recipes, self._capacity):
            number = next(self._numbers)
            self.pending[number] = [first + index for index in indices]
            self.ready.append(number)
            for index in indices:
                packs[index] = number
        return packs
