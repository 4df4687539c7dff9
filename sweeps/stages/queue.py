"""The packs of one stage that have been asked for and have not returned."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from regmodels import Recipe
from sweeps.backends.packs import Purpose
from sweeps.records import Run, Trial
from sweeps.stages.packing import Cut
from sweeps.stages.prices import Prices

# The place of a record that needed no training.
NO_PACK = {"pack": -1, "trainings": 0}

Records = Sequence[Trial | Run]


class PackQueue:
    """Holds packs as lists of record numbers. A pack that was interrupted runs again whole."""

    def __init__(
        self,
        records: Records,
        cut: Cut,
        prices: Prices,
        free: Callable[[Recipe], set[Hashable]],
        after: Records = (),
    ) -> None:
        """New packs are numbered after those of `records`, and those of `after`.

        `free` lists the members of a recipe that need no training.
        """
        self._free = free
        self._cut = cut
        self._prices = prices
        self._paid: set[Hashable] = set()
        packs: dict[int, list[int]] = defaultdict(list)
        for record in records:
            if record.state == "pending":
                packs[record.pack].append(record.number)
        self.ready = deque(packs[number] for number in sorted(packs))
        self.pending = sum(map(len, self.ready))  # The records that are ready or running.
        self._numbers = itertools.count(max((r.pack for r in (*records, *after)), default=-1) + 1)

    def note_paid(self, recipes: Iterable[tuple[int, Recipe]], purpose: Purpose) -> None:
        """Note the recipes of the records that earlier starts have paid for, by their numbers."""
        if self._prices.remembers:
            trained = (self._prices.trained(number, x, purpose) for number, x in recipes)
            self._prices.in_pack(trained, purpose, self._paid)

    def price(self, recipes: Sequence[Recipe], purpose: Purpose) -> int:
        """Count the trainings that these recipes would take, if they were added together."""
        packs = ([recipes[index] for index in indices] for indices in self._cut(recipes))
        paid = self._paid.union(*map(self._free, recipes))
        return sum(sum(self._prices.in_pack(pack, purpose, paid)) for pack in packs)

    def add(self, recipes: Mapping[int, Recipe], purpose: Purpose) -> dict[int, dict[str, int]]:
        """Queue the records with these numbers, and return the `pack` and `trainings` of each."""
        self._paid.update(*map(self._free, recipes.values()))
        places = {}
        numbers = [*recipes]
        for indices in self._cut([*recipes.values()]):
            pack = [numbers[index] for index in indices]
            self.ready.append(pack)
            pack_number = next(self._numbers)
            trained = (self._prices.trained(number, recipes[number], purpose) for number in pack)
            charges = self._prices.in_pack(trained, purpose, self._paid)
            for number, trainings in zip(pack, charges, strict=True):
                places[number] = {"pack": pack_number, "trainings": trainings}
        self.pending += len(recipes)
        return places

    def put_first(self, rank: Callable[[int], int]) -> None:
        """Order the ready packs by the lowest rank of their records."""
        self.ready = deque(sorted(self.ready, key=lambda pack: min(map(rank, pack))))

    def withdraw(self, is_needed: Callable[[int], bool]) -> list[int]:
        """Take out the ready packs that have no needed record, and return their records."""
        kept: deque[list[int]] = deque()
        withdrawn = []
        for pack in self.ready:
            if any(map(is_needed, pack)):
                kept.append(pack)
            else:
                withdrawn += pack
        self.ready = kept
        self.pending -= len(withdrawn)
        return withdrawn
