"""The results of an earlier sweep, which stand in for trainings that this one would repeat."""

import contextlib
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from regmodels.catalogue import SETTINGS
from sweeps.errors import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import (
    PATIENCE,
    Axis,
    BlendRun,
    FinalRun,
    FreshRun,
    Header,
    Outcome,
    Params,
    Run,
    Trial,
    identity,
)
from sweeps.system.files import Payload

T = TypeVar("T")


def training_key(params: Params, axes: Mapping[str, Axis]) -> str:
    """Return a key that is equal for equal trainings: naming a default changes nothing."""

    def is_idle(key: str) -> bool:
        axis = axes.get(key, Axis())
        # One layer's value replaces the method's own, so it counts even where it is off.
        return not (axis.own or axis.passed or "." in key) and params[key] == SETTINGS[key].default

    return identity({key: x for key, x in params.items() if not is_idle(key)})


class Reusable:
    """Looks up results. It has none if there is no earlier sweep, or that has been deleted."""

    def __init__(self, header: Header, home: Home | None) -> None:
        self._header, reuse = header, header.design.reuse
        self._trials: dict[tuple[int, str], Trial] = {}
        self._runs: dict[Hashable, Run] = {}
        self.training_keys: set[str] = set()  # Those of the runs of a script that will do.
        if not (reuse and home and reuse.name in home.names()):
            return
        old = read_sweep(home.sweep(reuse.name))
        if old.header.id != reuse.id:
            return
        self._file, axes = old.folder.ledger, old.header.design.axes
        is_read_alike = axes.get(PATIENCE) == header.design.axes.get(PATIENCE)
        goals = [(x.goals, x.design.judged) for x in (old.header, header)]
        if is_read_alike and goals[0] == goals[1]:
            self.training_keys = set(self._read(Ledger.training_keys) or ())
        for trial in old.trials:
            if self._will_do(trial.outcome):
                self._trials.setdefault((trial.split, training_key(trial.params, axes)), trial)
        self._equal = {t.number: (t.split, training_key(t.params, axes)) for t in old.trials}
        for run in old.runs:
            if self._will_do(run.outcome):
                self._runs[_run_key(run, old.trials[run.trial].split, axes)] = run

    def outcome(self, split: int, params: Params) -> Outcome | None:
        trial = self._trials.get((split, training_key(params, self._header.design.axes)))
        return trial.outcome if trial else None

    def weights(self, trial: Trial) -> Payload | None:
        """Return a reused trial's weights, which the earlier ledger has of its best trial only."""
        key = trial.split, training_key(trial.params, self._header.design.axes)

        def read(ledger: Ledger) -> Payload | None:
            held = (number for number in ledger.with_weights() if self._equal.get(number) == key)
            return next(map(ledger.weights, held), None)

        return self._read(read)

    def training(self, key: str) -> tuple[Outcome, bytes | None] | None:
        return (
            self._read(lambda ledger: ledger.training(key)) if key in self.training_keys else None
        )

    def has(self, asked: Run, split: int) -> bool:
        return _run_key(asked, split, self._header.design.axes) in self._runs

    def run(self, asked: Run, split: int) -> tuple[Run, Payload | None] | None:
        """Return the run that was asked for, as it ended in the earlier sweep, with its payload."""
        old = self._runs.get(_run_key(asked, split, self._header.design.axes))
        if old is None:
            return None
        # A winner and a twin with equal params are the same training.
        changes = {"trial": asked.trial, "params": asked.params, "role": asked.role}
        run = old.model_copy(
            update=changes | {"asked": asked.asked, "ended": asked.asked, "reused": True}
        )
        if isinstance(asked, BlendRun):
            run = run.model_copy(update={"preset": asked.preset})
        return self._read(lambda ledger: (run, ledger.stored_payload(old.number)))

    def _will_do(self, outcome: Outcome) -> bool:
        """A failure may have been mended since, and a function may not have reported a metric."""
        goals = [*self._header.goals, *filter(None, [self._header.design.judged])]
        is_scored = not outcome.scores or outcome.has_all(goals)
        return outcome.state == "diverged" or (outcome.state == "complete" and is_scored)

    def _read(self, read: Callable[[Ledger], T]) -> T | None:
        with contextlib.suppress(FileNotFoundError, BadInput), Ledger(self._file) as ledger:
            assert self._header.design.reuse
            return read(ledger) if ledger.header.id == self._header.design.reuse.id else None
        return None


def _run_key(run: Run, split: int, axes: Mapping[str, Axis]) -> Hashable:
    role = "winner" if run.role == "twin" else run.role
    repeat = run.repeat if isinstance(run, FinalRun | FreshRun) else 0
    further = run.further if isinstance(run, FreshRun) else ()
    learner = run.learner if isinstance(run, BlendRun) else None
    return split, role, repeat, further, learner, training_key(run.params, axes)
