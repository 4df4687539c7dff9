"""What a sweep may spend, how it divides that among its stages, and what it has spent."""

from collections.abc import Sequence

from sweeps.records.runs import BlendRun, Run
from sweeps.records.values import Record


class Bill(Record):
    """The most trainings of each stage. The search has no limit if only its time ends it."""

    search: int | None
    finals: int = 0
    confirm: int = 0  # With the training that gives the model or the files to keep.
    blend: int = 0

    @property
    def total(self) -> int | None:
        if self.search is None:
            return None
        return self.search + self.finals + self.confirm + self.blend


class Allotment(Record):
    """How a budget is divided that is too small for a whole search and finals in every arm."""

    trainings: int  # For the whole sweep, over all its starts.
    search: int  # Of those, the most for all trials.
    seeds: int  # The fresh seeds that this leaves room for. Any that are left over add more.
    twins: int  # The most winners whose other settings may differ from the baseline's.
    blend: int = 0  # What is held back for the blend.
    per_arm: int | None = None  # Each arm's trials. It is None if one search serves all arms.
    window: int = 8  # The trials of that one search that may train at once.
    look: int = 1  # This counts the verdicts whose results have steered the spending, and itself.
    runs_before: int = 0  # The runs that the ledger had when this was settled.
    settled: list[str] = []  # The arms whose verdict needs no further seeds.

    def looks(self, runs: int) -> int:
        """Count the looks, given the ledger's `runs`. A raise that added no run is none."""
        return self.look if runs > self.runs_before else max(self.look - 1, 1)

    def blend_left(self, runs: Sequence[Run]) -> int:
        """Count what is still held back for the blend, which may have begun."""
        since = runs[self.runs_before :]
        return max(self.blend - sum(run.charge for run in since if isinstance(run, BlendRun)), 0)


class Spending(Record):
    """What no trial's record shows."""

    seconds: float = 0.0  # Over all starts.
    running: int = 0  # The trainings that have been handed out and have not returned.
    repeated: int = 0  # Those that were begun again after a kill. They are not charged.
    is_cut: bool = False  # `budget.time` has ended a stage early.
    is_search_cut: bool = False
