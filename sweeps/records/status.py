"""What changes about a sweep from one start to the next, and while it runs."""

import time
from typing import Literal

from sweeps.records.budget import Allotment, Bill, Spending
from sweeps.records.choice import Choice
from sweeps.records.conclusion import Conclusion
from sweeps.records.spec import StoredSpec
from sweeps.records.values import CurvePoint, Record

SweepState = Literal["running", "finished", "interrupted", "failed"]


class Start(Record):
    """What the latest start was asked to do."""

    spec: StoredSpec
    seeds: int  # `compare.seeds`, or 0 if there is nothing to compare.
    command: str  # The command that reproduces the sweep.
    folder: str | None = None  # Where its relative paths started.
    folder_from_home: str = ".."  # The same, which still holds if both have moved together.
    tracking_uri: str | None = None  # Without credentials. None is the embedded store.
    register_as: str | None = None


class Searching(Record):
    """How far the search may go, and what it has settled."""

    budget: int | None  # Trials for each arm. None is the whole grid, or all there is time for.
    planned: int | None  # The most trials that all arms together will run.
    shared: int | None = None  # The trials of the one search that serves all arms by default.
    seconds: float = 0.0  # Spent so far, over all starts.
    is_cut: bool = False  # The time limit has set the budget.
    score: CurvePoint | None = None  # `search.score`, or what the first trials have settled.


class Packing(Record):
    """How packs are cut. This is settled before the first, since it affects the rounding."""

    memory: int  # The bytes for one pack.
    on_gpu: bool = False
    small_waves: bool = False  # A sampler that learns starts with small waves.


class Status(Record):
    state: SweepState
    changed: float
    start: Start
    search: Searching
    packing: Packing | None = None
    bill: Bill | None = None
    allotment: Allotment | None = None
    spending: Spending = Spending()
    choices: dict[int, Choice] = {}  # For each split, once the search has led to any.
    looks: int = 0  # How often a conclusion has been drawn from the test rows.
    error: str | None = None
    conclusion: Conclusion | None = None

    @property
    def most_trainings(self) -> int | None:
        return self.bill.total if self.bill else None

    @property
    def has_no_finals(self) -> bool:
        """Say whether a model of the score chooses the winners in their place."""
        return bool(self.allotment or self.search.shared)

    def now(self, **changes: object) -> "Status":
        """Return a copy with these changes, stamped with the present time."""
        return self.model_copy(update={"changed": time.time(), **changes})
