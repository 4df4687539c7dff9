"""Everything that is known of a sweep, read at one moment."""

import contextlib
import shlex
import sqlite3
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sweeps.backends.base import Description
from sweeps.backends.registry import describe
from sweeps.data.reading.sources import BUNDLED
from sweeps.errors import BadInput
from sweeps.ledger.batch import BatchJob
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder, sqlite_uri
from sweeps.ledger.tracked import Tracked
from sweeps.records import (
    Conclusion,
    Header,
    Params,
    Record,
    Run,
    Status,
    SweepState,
    Trial,
)
from sweeps.records.remedies import as_command, options
from sweeps.records.spec import DEFAULT_TRIALS
from sweeps.spec.changes import derived_name
from sweeps.system.lease import Lease
from sweeps.verdict.ranking import best_trial, pareto_front

ShownState = SweepState | Literal["waiting"]
# A driver on another machine may write while this one reads, so a read may have to be repeated.
_TRIES_TO_READ = 50


class Listed(Record):
    """A sweep's line in `list`."""

    name: str
    state: ShownState = "running"
    trials: int = 0  # Those that have ended.
    metric: str | None = None
    best: float | None = None
    final: float | None = None  # The kept model's test score, or a function's on fresh seeds.
    labels: tuple[str, str] = ("", "")  # What those two scores are.
    id: str | None = None
    source: str = ""
    created: float | None = None
    looks: int = 0


@dataclass(frozen=True)
class Snapshot:
    folder: SweepFolder
    header: Header
    status: Status
    state: ShownState  # As in the status, unless the driver has died or is yet to start.
    trials: list[Trial]
    runs: list[Run]
    tracked: Tracked | None
    cluster: Sequence[str] = ()  # The flags that name its cluster, if it is on one.
    names_home: bool = True  # Its commands say --home where this process would need that.
    job: BatchJob | None = None  # Its latest job in Slurm, if it has had one.

    @property
    def error(self) -> str | None:
        if self.state in ("running", "waiting", "finished"):
            return None
        return (self.job and self.job.submission.error) or self.status.error

    @property
    def _starting(self) -> tuple[str, list[str]]:
        """The command that starts this sweep where it has run so far, and its options."""
        if self.job and not self.cluster:
            return "submit", ["--slurm", self.job.submission.options]
        return "submit" if self.cluster else "run", []

    @property
    def conclusion(self) -> Conclusion | None:
        return self.status.conclusion

    @property
    def has_results(self) -> bool:
        return any(trial.state not in ("pending", "failed") for trial in self.trials)

    @property
    def fresh_seeds(self) -> int:
        """The most fresh seeds that an arm has run on each split, or is to run."""
        arms = self.conclusion.arms if self.conclusion else []
        most = max((result.seeds + result.further_seeds for result in arms), default=0)
        most //= self.header.design.splits
        return most if most and self.status.allotment else max(most, self.status.start.seeds)

    @property
    def trainings(self) -> int:
        """The trainings that have ended and count towards the budget."""
        return sum(x.charge for x in (*self.trials, *self.runs) if x.state != "pending")

    @property
    def description(self) -> Description:
        return describe(self.header)

    def command(self, verb: str, *rest: str) -> str:
        """Write a command on this sweep that can be pasted into a shell."""
        return shlex.join(["regsweep", verb, self.folder.name, *rest, *self._flags])

    @property
    def _flags(self) -> Sequence[str]:
        return self.cluster or (self.folder.home.flags if self.names_home else ())

    @property
    def portable(self) -> "Snapshot":
        """Return this for JSON or a report, which must not depend on where they were written."""
        return replace(self, names_home=False)

    def carry_on(self, *sets: str) -> str:
        """Write the command that resumes this sweep, or extends it with these settings."""
        status, name = self.status, self.folder.name
        # A bundled table's name alone would also ask for the default budgets.
        is_as_long = status.search.shared or (status.search.budget or 0) >= DEFAULT_TRIALS
        is_plain = is_as_long and status.start.seeds >= self.header.design.seeding.default
        start = ["--from", name] if name in BUNDLED and not is_plain else []
        verb, where = self._starting
        return self.command(verb, *start, *options(sets), *where)

    def start_new(self, ending: str, *rest: str) -> str:
        """Write the command that starts a new sweep from this one, and names it after both."""
        (verb, where), name = self._starting, self.folder.name
        new = derived_name(name, ending)
        return shlex.join(["regsweep", verb, new, "--from", name, *rest, *where, *self._flags])

    def with_command(self, warning: str) -> str:
        """Complete a warning's remedy to a command. All but a renewal start a new sweep."""

        def start(key: str) -> str:
            name = key.rpartition(".")[2]
            return self.carry_on() if key == "compare.renew" else self.start_new(name)

        return as_command(warning, start)

    def model(self) -> Path:
        """Return the folder of the kept model, or say why there is none."""
        if not self.description.keeps_model:
            raise BadInput(
                f"the sweep {self.folder.name!r} keeps no model, since {self.description.source} "
                "does its own training. "
                + (
                    f"Its files are in {self.folder.files}."
                    if self.folder.files.exists()
                    else "Call it with the best params."
                )
            )
        if self.conclusion is None:
            raise BadInput(
                f"the sweep {self.folder.name!r} is {self.state}, and has a model only once it has "
                f"finished. To resume it, run: {self.carry_on()}"
            )
        return self.folder.model

    def rows_file(self) -> Path:
        """Return the file of the rows' parts and held-out predictions, or say why there is none."""
        self.model()
        if not (self.conclusion and self.conclusion.has_rows):
            raise BadInput(
                f"the sweep {self.folder.name!r} is too old to list its rows, or has a Dataset."
            )
        if not self.folder.rows.exists():
            raise BadInput(
                f"{self.folder.rows} is missing. To write it again, run: {self.carry_on()}"
            )
        return self.folder.rows

    def shown(self, trial: Trial) -> Params:
        return self.header.design.shown(trial.params)

    @property
    def best(self) -> Trial | None:
        """The recommended trial or, until there is one, the best so far."""
        if self.conclusion:
            return self.trials[self.conclusion.best]
        return best_trial(self.trials, self.header.goals)

    @property
    def front(self) -> list[Trial]:
        """The Pareto front, which is empty with only one goal."""
        goals = self.header.goals
        return pareto_front(self.trials, goals) if len(goals) > 1 else []

    @property
    def warnings(self) -> list[str]:
        return [*map(self.with_command, self.header.subject.warnings), *self.advice]

    @property
    def advice(self) -> list[str]:
        """The warnings that rest on the results, where the others rest on the data."""
        return [*map(self.with_command, self.conclusion.warnings if self.conclusion else ())]

    @property
    def listed(self) -> Listed:
        best = self.best
        return Listed(
            name=self.folder.name,
            state=self.state,
            trials=sum(trial.state != "pending" for trial in self.trials),
            metric=self.header.goal.metric,
            best=best.value if best else None,
            final=self.conclusion.test.get(self.header.goal.metric) if self.conclusion else None,
            labels=self.description.score_labels,
            id=self.header.id,
            source=self.description.source,
            created=self.header.created,
            looks=self.status.looks,
        )

    @property
    def tracking_uri(self) -> str | None:
        if self.tracked is None:
            return None
        return self.tracked.uri or sqlite_uri(self.folder.home.mlflow_database)


def read_sweep(folder: SweepFolder, verify: bool = False, driving: bool = False) -> Snapshot:
    """Read a whole sweep. `driving` says that this process holds its lock."""
    for _ in range(_TRIES_TO_READ):
        if not Lease(folder.path).is_held_elsewhere():
            break
        with contextlib.suppress(BadInput, sqlite3.DatabaseError):
            sweep = _read(folder, verify, driving)
            parts: list[Sequence[Trial | Run]] = [sweep.trials, sweep.runs]
            if all(x.number == place for part in parts for place, x in enumerate(part)):
                return sweep
        time.sleep(0.1)
    return _read(folder, verify, driving)


def _read(folder: SweepFolder, verify: bool, driving: bool) -> Snapshot:
    with Ledger(folder.ledger, only_reads=True) as ledger:
        has_finished = ledger.status().state == "finished"
    # These are asked before the snapshot, so that a driver that ends just now does not look dead.
    job = _job_of(folder, is_asked=not (driving or has_finished))
    is_driven = driving or has_finished or folder.is_driven()
    with Ledger(folder.ledger, only_reads=True) as ledger:
        if verify:
            ledger.verify()
        with ledger.snapshot():
            status, trials, runs = ledger.status(), ledger.trials(), ledger.runs()
    state = _shown_state(status, is_driven, job)
    return Snapshot(
        folder, ledger.header, status, state, trials, runs, Tracked.read(folder), job=job
    )


def _job_of(folder: SweepFolder, is_asked: bool) -> BatchJob | None:
    if is_asked:
        return folder.batch.look_up()
    submission = folder.batch.read()
    return BatchJob(submission) if submission else None


def _shown_state(status: Status, is_driven: bool, job: BatchJob | None) -> ShownState:
    if status.state == "finished" or (is_driven and status.state == "running"):
        return status.state
    if job and job.state != "ended":
        return job.state
    if job and job.submission.error:
        return "failed"
    return "interrupted" if status.state == "running" else status.state


def readable_sweeps(home: Home, say: Callable[[str], None]) -> list[Snapshot]:
    """Read all sweeps of a home, oldest first, and warn of any that cannot be read."""
    sweeps = []
    for name in home.names():
        try:
            sweeps.append(read_sweep(home.sweep(name)))
        except BadInput as error:
            say(f"warning: {error}")
    return sorted(sweeps, key=lambda sweep: sweep.header.created)
