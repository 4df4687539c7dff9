"""The interface between a backend and the rest of regsweep. Importing it loads no torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sweeps.records import Seeding

if TYPE_CHECKING:
    from regmodels import Recipe
    from regmodels.settings import Problem
    from sweeps.backends.packs import Pack, PackResult, Trained
    from sweeps.records import (
        Axis,
        BlendPlan,
        Conclusion,
        CurvePoint,
        Goal,
        Header,
        Outcome,
        Project,
        Subject,
    )
    from sweeps.records.spec import SweepSpec
    from sweeps.spec.request import Request
    from sweeps.system.files import Payload
    from sweeps.verdict.advice import Findings
    from sweeps.verdict.scorer import Payloads, Scorer
    from sweeps.verdict.scores import Predictions, Truth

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
    divergence: str  # What it means when every trial diverges, and what to do.
    keeps_model: bool
    counts_costs: bool
    method_template: str  # The report's account of the method, in the folder of the backends.


class Backend(Protocol):
    """One kind of training. Only `check_params` and `prepare` may import heavy libraries."""

    name: str  # As ledgers store it.
    key: str  # The key of the sweep file that chooses this backend.

    def worker_modules(self, spec: SweepSpec) -> Sequence[str]:
        """Name what its workers will import."""

    def conflicts(self, spec: SweepSpec) -> Iterator[Conflict]:
        """List the keys that do not go with this backend."""

    def describe(self, header: Header) -> Description: ...

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        """Resolve the params as far as is possible without the data and the user's code."""

    def prepare(self, request: Request, recorded: Header | None) -> Prepared:
        """Read the data and try the user's code. Raises BadInput if the sweep could not run.

        A sweep that resumes keeps its `recorded` axes, whatever the defaults have become.
        """


@dataclass(frozen=True)
class Prepared:
    """What a backend has found out about one sweep, and the objects that carry it out."""

    subject: Subject
    axes: dict[str, Axis]
    goals: list[Goal]
    trainer: Trainer
    scorer: Scorer
    workers_per_gpu: int  # The most that suit one under `gpus: auto`.
    loads_batches: bool = False  # Other processes may load them, on a worker's further CPUs.
    notes: list[str] = field(default_factory=list)
    problem: Problem | None = None  # Without one, all keys are the user's own.
    stacking: Stacking | None = None  # Without it, each trial is a pack of its own.
    reader: Reader | None = None  # Without it, a worker returns the results of whole trials.
    blend: BlendPlan | None = None  # Without one, the recommended trial is kept.
    blend_truth: Truth | None = None  # The rows that a blend's candidates predict.
    learner_seconds: float = 0.0  # An estimate for those that are no networks, on one core.
    seeding: Seeding = field(default_factory=Seeding)
    # It begins in the background those parts of the conclusion that need no results.
    work_ahead: Callable[[], None] | None = None
    # It writes the lines that show a script's command for one run.
    show_command: Callable[[Recipe], Iterable[str]] | None = None


class Trainer(Protocol):
    """Gives the workers their work, and keeps what they have made. It lives in the driver."""

    def hand_over(self, project: Project | None) -> Workload:
        """Return what the workers need, and let go of what only they need. Call it once.

        `project` is the snapshot, for a sweep that has one.
        """

    def keep(
        self, found: Findings, weights: Callable[[], Payload], payloads: Payloads, folder: Path
    ) -> Conclusion:
        """Write the model or the files of the recommended trial, and score what is kept.

        `folder` is the model's, and `weights` reads what the ledger holds of that trial.
        """

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        """Give the warnings that apply to the finished sweep."""


class Stacking(Protocol):
    """What it costs to train many networks as one."""

    @property
    def by_seed(self) -> bool:
        """Whether only members with the same seed gain from sharing a pack."""

    @property
    def least_memory(self) -> tuple[int, str]:
        """The bytes that the largest trial needs, and that trial's sizes."""

    def capacity(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        """Return how many members like those of `recipe` to put into one pack."""

    def is_compiled(self, recipe: Recipe) -> bool:
        """Say whether a CPU trains one such member as quickly alone as in a large pack."""

    def member_seconds(self, recipe: Recipe) -> float | None:
        """Estimate one member's training on a nominal core, or return None if nothing is known."""


class Reader(Protocol):
    """Reads trials off trainings that several of them may share. It lives in the driver."""

    def trainings(self, recipe: Recipe) -> dict[str, Recipe]:
        """List the trainings that a recipe is made of, each by the name of its folder."""

    def outcome(self, header: Header, recipe: Recipe, runs: Sequence[Trained]) -> Outcome: ...

    def predictions(
        self, header: Header, recipe: Recipe, runs: Sequence[Trained], point: CurvePoint
    ) -> Predictions | None:
        """Return the predictions for the rows that the verdict scores, if it scores any."""


class Workload(Protocol):
    """What all packs of a sweep share. It is sent to each worker once."""

    def worker(
        self, device: str, gpus: float = 1
    ) -> AbstractContextManager[Callable[[Pack], PackResult]]:
        """Return a function that trains a pack. It touches neither the ledger nor MLflow.

        `gpus` is below 1 if the worker shares its GPU with others.
        """
