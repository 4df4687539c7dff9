"""How far one search for all arms may go: a budget's trainings, or else a number of trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from sweeps.records import Params, Trial
from sweeps.spec.space import Space


class Room(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def window(self) -> int:
        """The trials that may train at once."""

    @property
    def together(self) -> int:
        """The trials that are proposed at once, so that they can share a pack."""

    def price(self, params: Params) -> int:
        """Say how much of the room a new trial takes."""

    def most_for(self, space: Space) -> int:
        """Give the highest price of a trial in this space."""

    def taken_by(self, trial: Trial) -> int: ...

    def holding_back(self, trainings: int) -> Self:
        """Return the room that leaves so many trainings for trials that are read off."""

    def can_pay(self, trials: Sequence[Trial], trainings: int) -> bool:
        """Say whether trials that are read off may take so many more trainings."""


@dataclass(frozen=True)
class RoomInTrainings:
    """A reused trial costs nothing, and none waits in a queue, since each may take an hour."""

    size: int
    window: int
    price: Callable[[Params], int]
    dearest: Callable[[Space], Params]
    together: int = 1

    def most_for(self, space: Space) -> int:
        return self.price(self.dearest(space))

    def taken_by(self, trial: Trial) -> int:
        return trial.charge

    def holding_back(self, trainings: int) -> Self:
        return replace(self, size=self.size - trainings)

    def can_pay(self, trials: Sequence[Trial], trainings: int) -> bool:
        return sum(map(self.taken_by, trials)) + trainings <= self.size


@dataclass(frozen=True)
class RoomInTrials:
    """Reused trials count too, so a sweep that repeats another trains nothing."""

    size: int
    window: int = 16
    together: int = 8

    def price(self, params: Params) -> int:
        return 1

    def most_for(self, space: Space) -> int:
        return 1

    def taken_by(self, trial: Trial) -> int:
        return int(not trial.is_read_off)

    def holding_back(self, trainings: int) -> Self:
        return self

    def can_pay(self, trials: Sequence[Trial], trainings: int) -> bool:
        return True
