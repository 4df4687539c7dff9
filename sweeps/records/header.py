"""The two records of a whole sweep: what is settled at its first start, and what changes."""

import time
from typing import Literal

from pydantic import JsonValue

from sweeps.records.conclusion import Conclusion
from sweeps.records.design import MARGIN, Design, Goal
from sweeps.records.subject import Subject
from sweeps.records.values import CurvePoint, Record

SweepState = Literal["running", "finished", "interrupted", "failed"]


class Header(Record):
    """What is settled when a sweep first starts. Only its code may change, until it has a result.

    Ranking reads `goals`, the search and the comparison read `design`, and the backend reads
    `subject`. The other fields identify the sweep and say how to repeat it.
    """

    id: str
    name: str
    created: float
    spec: dict[str, JsonValue]  # The sweep file, after --set.
    versions: dict[str, str]
    notes: list[str] = []  # Sentences on how it trains and searches.
    goals: list[Goal]
    design: Design
    subject: Subject

    @property
    def goal(self) -> Goal:
        """The first goal, which gives a trial its value."""
        return self.goals[0]

    @property
    def judged(self) -> Goal:
        """The goal that gives an arm its gain."""
        return self.design.judged or self.goal


class Status(Record):
    state: SweepState
    changed: float
    budget: int | None  # Trials for each arm. None is the whole grid, or all there is time for.
    time_limit: float | None = None
    searched: float = 0.0  # In seconds, over all starts.
    cut: bool = False  # The time limit has set the budget.
    seeds: int  # `compare.seeds`, or 0 without a comparison.
    margin: float = MARGIN  # `compare.margin`
    planned: int | None  # The most trials that all arms together will run.
    command: str  # The command that reproduces the sweep.
    spec: dict[str, JsonValue] = {}  # The sweep file of the latest start. Format 1 has none.
    folder: str | None = None  # Where its relative paths started.
    folder_from_home: str = ".."  # The same, which still holds if both have moved together.
    # These three are settled before the first pack is cut.
    pack_bytes: int | None = None  # The memory for a pack.
    on_gpu: bool = False  # Packs are cut for a GPU.
    small_waves: bool = False  # A sampler that learns starts with small waves.
    score: CurvePoint | None = None  # `search.score`, or what the first trials have settled.
    looks: int = 0  # How often a conclusion has been drawn from the test rows.
    tracking_uri: str | None = None  # Without credentials. None is the embedded store.
    register_as: str | None = None
    error: str | None = None
    conclusion: Conclusion | None = None

    def now(self, **changes: object) -> "Status":
        """Return a copy with these changes, stamped with the present time."""
        return self.model_copy(update={"changed": time.time(), **changes})
