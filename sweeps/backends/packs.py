"""What the driver sends to a worker, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from regmodels import Recipe
from regmodels.training.halving import Halving
from sweeps.backends.networks.outcomes import Predicted
from sweeps.records import Outcome


@dataclass(frozen=True)
class Pack:
    """A search returns its best weights, unless it cross-validates."""

    numbers: list[int]  # of its trials or confirmations
    recipes: list[Recipe]
    purpose: Literal["search", "confirm", "keep"] = "search"
    split: int = 0
    deaths: int = 0  # of the workers that had it
    halving: Halving | None = None  # that has judged nothing yet

    def halves(self) -> list["Pack"]:
        middle = len(self.numbers) // 2
        return [self._part(slice(middle)), self._part(slice(middle, None))]

    def _part(self, part: slice) -> "Pack":
        halving = self.halving and replace(self.halving, groups=self.halving.groups[part])
        return replace(
            self, numbers=self.numbers[part], recipes=self.recipes[part], halving=halving
        )


@dataclass(frozen=True)
class PackResult:
    outcomes: list[Outcome]
    weights: bytes | None = None  # of the best recipe, as safetensors
    test_outputs: Sequence[Predicted | None] = ()
    worker: str | None = None  # where it ran

    @staticmethod
    def failure(reason: str) -> "PackResult":
        """Of a pack of one."""
        return PackResult([Outcome(state="failed", error=reason)], test_outputs=[None])
