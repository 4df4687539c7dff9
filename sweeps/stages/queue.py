"""The packs of one stage that have been asked for and have not returned."""

import itertools
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from regmodels import Recipe
from sweeps.records import Run, Trial
from sweeps.stages.packing import Cut

# The pack of a record that needed no training.
NO_PACK = -1

Records = Sequence[Trial | Run]


class PackQueue:
    """Holds packs as lists of record numbers. A pack that was interrupted runs again whole."""

    def __init__(self, records: Records, cut: Cut, after: Records = ()) -> None:
        """New packs are numbered after those of `records`, and those of `after`."""
        self._cut = cut
        packs: dict[int, list[int]] = defaultdict(list)
        for record in records:
            if record.state == "pending":
                packs[record.pack].append(record.number)
        self.ready = deque(packs[number] for number in sorted(packs))
        self.pending = sum(map(len, self.ready))  # The records that are ready or running.
        self._numbers = itertools.count(max((r.pack for r in (*records, *after)), default=-1) + 1)

    def add(self, recipes: Mapping[int, Recipe]) -> dict[int, int]:
        """Queue the records with these numbers and recipes, and return the pack of each."""
        packs, numbers = dict[int, int](), [*recipes]
        for indices in self._cut([*recipes.values()]):
            pack = [numbers[index] for index in indices]
            self.ready.append(pack)
            packs |= dict.fromkeys(pack, next(self._numbers))
        self.pending += len(recipes)
        return packs
