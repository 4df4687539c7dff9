"""What the driver sends to a worker, and what comes back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from regmodels import Recipe
from regmodels.training.halving import Halving
from sweeps.records import Outcome
from sweeps.system.files import Payload
from sweeps.verdict.scores import Predictions

# An outcome keeps at most this many points of each curve.
CURVE_POINTS = 40
# A pack may fill this share of its worker's GPU memory. The estimate of a member's memory holds
# within a factor of two, and the data needs room too.
GPU_MEMORY_SHARE = 1 / 4

Purpose = Literal["search", "final", "confirm", "keep", "blend", "retrain"]
# The files that a pack may send: its checkpoint, and zip files of what a script has written and of
# what it has logged to MLflow.
CHECKPOINT = "checkpoint.npz"
FILES = "files.zip"
ARTIFACTS = "artifacts.zip"
_PIECE_BYTES = 32 << 20


@dataclass(frozen=True)
class Piece:
    """A part of a file, which travels in pieces so that no process holds a copy of it all."""

    start: int
    content: bytes = field(repr=False)
    is_last: bool
    file: str = CHECKPOINT


@dataclass(frozen=True)
class Interim:
    """What a long pack sends while it runs."""

    outcomes: Mapping[int, Outcome]  # Pending ones with their curves so far, by place in the pack.
    piece: Piece | None = None


def _unheard(interim: Interim) -> None:
    """Nobody follows this pack."""


@dataclass(frozen=True)
class Pack:
    """The recipes that one worker trains together.

    A pack to `confirm` returns predictions for the scored rows. One to `search` or `keep` returns
    the weights of its best recipe, unless it cross-validates. One to `blend` or `retrain` has one
    recipe, and returns its models, with their out-of-fold predictions if they train over folds.
    """

    numbers: list[int]  # The numbers of its trials or confirmations.
    recipes: list[Recipe]
    purpose: Purpose = "search"
    split: int = 0
    fold: int = 0  # Which of the split's scored folds is held out.
    charges: Sequence[int] = ()  # The trainings that each recipe adds to the bill.
    deaths: int = 0  # How many workers have died while they had it.
    halving: Halving | None = None  # It has judged nothing yet, so a worker takes a copy.
    saved: bytes | None = field(default=None, repr=False)  # Its latest checkpoint.
    save_every: float = math.inf  # In seconds.
    tell: Callable[[Interim], None] = _unheard  # The executor sets it where the pack runs.
    learner: str | None = None  # A blend fits this in place of networks, with the recipe's seed.
    epochs: float | None = None  # To `retrain`, networks train on all rows for so long.
    # These are for one run of a script or a function, which several trials may share.
    key: str | None = None
    part: str = ""  # Its name, if it is not the first run of its ensemble.
    shelf: str | None = None  # Where its folder waits for the next attempt, if it is interrupted.

    @property
    def label(self) -> str:
        others = f" and {len(self.numbers) - 1} more" if len(self.numbers) > 1 else ""
        others += f" ({self.part})" if self.part else ""
        return f"{'trial' if self.purpose == 'search' else 'run'} {self.numbers[0]}{others}"

    @property
    def trainings(self) -> int:
        return sum(self.charges)

    def halves(self) -> list["Pack"]:
        middle = len(self.numbers) // 2
        return [self._part(slice(middle)), self._part(slice(middle, None))]

    def _part(self, part: slice) -> "Pack":
        halving = self.halving and replace(self.halving, groups=self.halving.groups[part])
        return replace(
            self,
            numbers=self.numbers[part],
            recipes=self.recipes[part],
            charges=self.charges[part],
            halving=halving,
            saved=None,
        )


# Tune formats each result for a debug message, which would take 5% of a short sweep.
@dataclass(frozen=True, repr=False)
class PackResult:
    outcomes: list[Outcome]
    predictions: Sequence[Predictions | None]  # For the test rows, one for each outcome.
    weights: Payload | None = None  # The best recipe's as safetensors, or a zip file of its files.
    payloads: Sequence[bytes | None] = ()  # For each run of a script, what its `Reader` needs.
    worker: str | None = None  # Where it ran.
    is_hopeless: bool = False  # It failed in a way in which every trial would.
    read: Sequence[str] = ()  # What its trials read outside their copy of the project.
    changed_input: str | None = None  # A declared input that is no longer what it was.


@dataclass(frozen=True)
class Trained:
    """One run of a script or a function. It has no payload if it failed or was pruned."""

    outcome: Outcome
    payload: bytes | None = field(repr=False)


def send_file(pack: Pack, name: str, file: Path) -> None:
    size = file.stat().st_size
    with file.open("rb") as opened:
        for start in range(0, size, _PIECE_BYTES):
            is_last = start + _PIECE_BYTES >= size
            pack.tell(Interim({}, Piece(start, opened.read(_PIECE_BYTES), is_last, name)))


def with_rungs(outcome: Outcome, halving: Halving, recipe: int) -> Outcome:
    """Add the scores that pruning saw, and mark the outcome if the recipe was pruned."""
    pruned = {"state": "pruned", "scores": {}} if recipe in halving.pruned else {}
    return outcome.model_copy(update={"rungs": halving.scores.get(recipe, []), **pruned})
