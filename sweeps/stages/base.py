"""The interface between a stage and the loop that runs it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from regmodels import Recipe
from sweeps.backends.base import Prepared
from sweeps.backends.packs import Pack, PackResult
from sweeps.ledger.database import Ledger
from sweeps.records import Params
from sweeps.records.spec import SearchSpec
from sweeps.report.progress import Progress
from sweeps.spec.space import Space
from sweeps.stages.meter import Meter
from sweeps.stages.packing import Cut
from sweeps.stages.reusable import Reusable


@dataclass(frozen=True)
class Context:
    """What a stage is made from. All that earlier stages and starts have done is in the ledger."""

    ledger: Ledger
    prepared: Prepared
    search: SearchSpec
    spaces: Mapping[str, Space]  # By the name of the arm.
    first: Sequence[Params]  # The points to try before any sampler's.
    seed: int
    cut: Cut  # It divides recipes into packs.
    progress: Progress
    reusable: Reusable
    meter: Meter
    # It finds a zip file of what a script's trial has written, if that is at hand.
    files_of: Callable[[Recipe], Path | None] = lambda recipe: None
    # It lists the members of a script's trial that an earlier sweep has paid for.
    reusable_members: Callable[[Recipe], set[Hashable]] = lambda recipe: set()


class Stage(Protocol):
    """Decides what to train next. It is made once every stage before it has finished.

    A stage writes each piece of work to the ledger before it hands it out, and again when it
    returns. So a new one on the same ledger hands out exactly the packs that have not returned.
    """

    @property
    def finished(self) -> bool:
        """Nothing is running, and nothing more will be handed out."""

    def next_pack(self) -> Pack | None:
        """Hand out a pack, or None if there is none until a running one returns."""

    def record(self, pack: Pack, result: PackResult) -> None: ...
