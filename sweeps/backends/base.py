"""The interface between a backend and the rest of regsweep. Importing it loads no torch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from regmodels import Recipe
    from regmodels.settings import Problem
    from sweeps.backends.packs import Pack, PackResult
    from sweeps.records import (
        Axis,
        BlendPlan,
        Conclusion,
        Confirmation,
        Goal,
        Header,
        Params,
        Project,
        ScoredRows,
        Subject,
    )
    from sweeps.records.spec import SweepSpec
    from sweeps.spec.request import Request
    from sweeps.verdict.advice import Findings
    from sweeps.verdict.estimates import Estimate
    from sweeps.verdict.scores import Predictions

# A key of the sweep file, whether it is at fault, and what to tell the user if it is.
Conflict = tuple[str, object, str]


@dataclass(frozen=True)
class Description:
    """How the terminal, the report and MLflow speak of one sweep."""

    source: str  # The data's file, or the function.
    summary: str  # One line that says what the sweep trains.
    purpose: str  # A shorter one, for MLflow.
    searched: str  # What to call a trial's value, such as "validation loss".
    tested: str  # What to call the score that the verdict rests on.
    caveat: str  # It says what the verdict's intervals leave out, if anything.
    score_labels: tuple[str, str]  # The labels of the best trial's first and final scores.
    score_prefixes: tuple[str, str]  # What the names of those scores start with in MLflow.
    reference: str  # What to call the prediction that ignores the inputs.
    keeps_model: bool
    counts_costs: bool
    method_template: str  # The report's account of the method, in the folder of the backends.


class Backend(Protocol):
    """One kind of training. Only `check_params` and `prepare` may import heavy libraries."""

    name: str  # As ledgers store it.
    key: str  # The key of the sweep file that chooses this backend.
    worker_modules: Sequence[str]  # What its workers will import.

    def conflicts(self, spec: SweepSpec) -> Iterator[Conflict]:
        """List the keys that do not go with this backend."""

    def describe(self, header: Header) -> Description: ...

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        """Resolve the params as far as is possible without the data and the user's code."""

    def prepare(self, request: Request, recorded: Header | None) -> Trainer:
        """Read the data and try the user's code. Raises BadInput if the sweep could not run.

        A sweep that resumes keeps its `recorded` axes, whatever the defaults have become.
        """


class Trainer(Protocol):
    """A backend that is ready for one sweep. It lives in the driver."""

    subject: Subject
    project: Project | None  # What trials get a copy of. The driver puts its snapshot here.
    axes: dict[str, Axis]
    goals: list[Goal]
    notes: list[str]
    problem: Problem | None  # None if all keys are the user's own.
    divergence: str  # What it means when every trial diverges, and what to do.
    blender: Blender | None  # None if the recommended trial is kept.
    least_memory: tuple[int, str]  # The bytes that its largest trial needs, and that trial's sizes.
    scored_folds: int  # The fresh seeds take turns at scoring this many folds.
    packs_by_seed: bool  # Only members with the same seed gain from sharing a pack.
    workers_per_gpu: int  # The most that suit one under `gpus: auto`.

    def pack_capacity(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        """Return how many members like those of `recipe` to put into one pack."""

    def is_compiled(self, recipe: Recipe) -> bool:
        """Say whether a CPU trains one such member as quickly alone as in a large pack."""

    def member_seconds(self, recipe: Recipe) -> float | None:
        """Estimate one member's training on a nominal core, or return None if nothing is known."""

    def hand_over(self) -> Workload:
        """Return what the workers need, and let go of what only they need. Call it once."""

    def work_ahead(self) -> None:
        """Begin in the background those parts of the conclusion that need no results."""

    def retrains_to_keep(self, params: Params) -> bool:
        """Say whether the model to keep must be trained again, since the search's will not do."""

    def scored_rows(self, seeds: int) -> ScoredRows | None:
        """Count the rows that so many fresh seeds score, or return None if they are not known."""

    def score(
        self, run: Confirmation, predictions: Predictions | None, split: int, fold: int
    ) -> tuple[Confirmation, bytes | None]:
        """Add the test scores to a run that has ended, and return what `differences` will need."""

    def differences(
        self,
        runs: Mapping[str, Sequence[Confirmation]],
        pairs: Sequence[tuple[str, str]],
        split: int,
        payload: Callable[[int], bytes],
    ) -> list[Estimate | None]:
        """Measure each pair's first settings against its second, from their complete `runs`.

        A pair with fewer than two seeds in common has no estimate.
        """

    def keep(
        self,
        found: Findings,
        weights: Callable[[], bytes],
        payload: Callable[[int], bytes],
        folder: Path,
    ) -> Conclusion:
        """Write the model into `folder`, if there is one, and score it.

        `weights` gives those of the recommended trial.
        """

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        """Give the warnings that apply to the finished sweep."""


class Blender(Protocol):
    @property
    def plan(self) -> BlendPlan: ...

    def picks(self, runs: Sequence[Confirmation], payload: Callable[[int], bytes]) -> list[int]:
        """Choose among complete candidates, and return how often each is picked."""


class Workload(Protocol):
    """What all packs of a sweep share. It is sent to each worker once."""

    def worker(
        self, device: str, gpus: float = 1
    ) -> AbstractContextManager[Callable[[Pack], PackResult]]:
        """Return a function that trains a pack. It touches neither the ledger nor MLflow.

        `gpus` is below 1 if the worker shares its GPU with others.
        """
