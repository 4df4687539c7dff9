"""Everything that is known of a sweep, read at one moment."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sweeps.analysis.ranking import best_trial, pareto_front
from sweeps.backends.base import Description
from sweeps.backends.registry import describe
from sweeps.errors import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home, SweepFolder, sqlite_uri
from sweeps.ledger.tracked import Tracked
from sweeps.records import (
    Conclusion,
    Confirmation,
    Header,
    Params,
    Record,
    Status,
    SweepState,
    Trial,
)

_FEW_METHODS = 5
_OUTDATED = (
    "An older regsweep drew this verdict. Its intervals leave out the search's luck, so a method "
    "that does nothing may be said to help or hurt. To conclude it again without repeating the "
    "search, run: {} --set compare.renew=true"
)


class Listed(Record):
    """A sweep's line in `list`."""

    name: str
    state: SweepState = "running"
    trials: int = 0  # Those that have ended.
    metric: str | None = None
    best: float | None = None
    id: str | None = None
    source: str = ""
    created: float | None = None
    looks: int = 0


@dataclass(frozen=True)
class Snapshot:
    folder: SweepFolder
    header: Header
    status: Status
    state: SweepState  # As in the status, unless the driver has died.
    trials: list[Trial]
    confirmations: list[Confirmation]
    tracked: Tracked | None

    @property
    def conclusion(self) -> Conclusion | None:
        return self.status.conclusion

    @property
    def description(self) -> Description:
        return describe(self.header)

    @property
    def command(self) -> str:
        """The command that runs this sweep again, in its own home."""
        return " ".join([self.status.command, *map(shlex.quote, self.folder.home.flags)])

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
                "finished. Its `regsweep run` command resumes it."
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
            raise BadInput(f"{self.folder.rows} is missing. To write it again, run: {self.command}")
        return self.folder.rows

    def shown(self, trial: Trial) -> Params:
        """Choose the params to show: the swept ones and, among many methods, only those on."""
        design = self.header.design
        params = design.kept_params(trial.params)
        off = design.methods.items() if len(design.methods) > _FEW_METHODS else ()
        return {
            k: x for k, x in params.items() if design.axes[k].swept and (k, x) not in off
        } or params

    @property
    def best(self) -> Trial | None:
        """The recommended trial or, until there is one, the best so far."""
        if self.conclusion:
            return self.trials[self.conclusion.best]
        return best_trial(self.trials, self.header.goals)

    @property
    def front(self) -> list[Trial]:
        """The Pareto front, which is empty with only one goal."""
        return pareto_front(self.trials, self.header.goals) if self.header.goals[1:] else []

    @property
    def warnings(self) -> list[str]:
        warnings = self.header.subject.warnings
        if self.conclusion and self.conclusion.outdated:
            warnings = [*warnings, _OUTDATED.format(self.command)]
        return warnings + (self.conclusion.warnings if self.conclusion else [])

    @property
    def listed(self) -> Listed:
        return Listed(
            name=self.folder.name,
            state=self.state,
            trials=sum(trial.state != "pending" for trial in self.trials),
            metric=self.header.goal.metric,
            best=best.value if (best := self.best) else None,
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
    with Ledger(folder.ledger) as ledger:
        if verify:
            ledger.verify()
        # Asked before the snapshot, so that a driver that ends just now does not look dead.
        dead = ledger.status().state == "running" and not (driving or folder.is_driven())
        with ledger.snapshot():
            status, trials, confirmations = ledger.status(), ledger.trials(), ledger.confirmations()
    state = "interrupted" if dead and status.state == "running" else status.state
    return Snapshot(
        folder, ledger.header, status, state, trials, confirmations, Tracked.read(folder)
    )


def readable_sweeps(home: Home, say: Callable[[str], None]) -> list[Snapshot]:
    """Read all sweeps of a home, oldest first, and warn of any that cannot be read."""
    sweeps = []
    for name in home.names():
        try:
            sweeps.append(read_sweep(home.sweep(name)))
        except BadInput as error:
            say(f"warning: {error}")
    return sorted(sweeps, key=lambda sweep: sweep.header.created)
