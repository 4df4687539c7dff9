"""What the stages after the search share: they train given settings on given seeds."""

import itertools
import time
from collections.abc import Iterable
from typing import NamedTuple

from regmodels import Recipe
from regmodels.randomness import derive
from sweeps.backends.packs import Pack, PackResult, Purpose
from sweeps.records import KEPT, REFIT, Confirmation, Outcome, Role, identity
from sweeps.spec.space import recipe_of
from sweeps.stages.base import Context
from sweeps.stages.packing import one_each
from sweeps.stages.queue import NO_PACK, PackQueue
from sweeps.verdict.reading import outcome_at
from sweeps.verdict.scores import Predictions
from sweeps.verdict.twins import Entry

_PURPOSES: dict[Role, Purpose] = {"final": "final", "candidate": "blend", "retrained": "retrain"}


class Wanted(NamedTuple):
    entry: Entry
    role: Role
    repeat: int
    preset: str | None = None


class Reruns:
    """The runs of one stage, which have these `roles`. Equal settings and seeds run once."""

    def __init__(self, context: Context, *roles: Role, alone: bool = False) -> None:
        """With `alone`, each run is a pack of its own."""
        self._context, self._ledger = context, context.ledger
        self.trials, self.runs = self._ledger.trials(), self._ledger.confirmations()
        own = [
            run
            for run in self.runs
            if run.role in roles and (run.params is not None or run.repeat == KEPT)
        ]
        self._asked = {self._key(run) for run in own}
        self._queue = PackQueue(own, one_each if alone else context.cut, after=self.runs)
        self.ended = 0  # In this start.
        self._point = self._ledger.status().score or "last"

    @property
    def pending(self) -> int:
        return self._queue.pending

    def ask(self, wanted: Iterable[Wanted]) -> None:
        """Queue the runs that no start has asked for yet."""
        new, now = list[Confirmation](), time.time()
        for entry, role, repeat, preset in wanted:
            run = Confirmation(
                number=0,
                trial=entry.trial.number,
                role=role,
                params=entry.params,
                preset=preset,
                repeat=repeat,
                pack=0,
                asked=now,
            )
            if (key := self._key(run)) not in self._asked:
                self._asked.add(key)
                new.append(run)
        first, payloads = len(self.runs), dict[int, bytes | None]()
        for (_, split, _), together in itertools.groupby(sorted(new, key=self._rows), self._rows):
            runs = dict(enumerate(together, len(self.runs)))
            for number, run in runs.items():
                if found := self._context.reusable.run(run, split):
                    old, payloads[number] = found
                    runs[number] = old.model_copy(update={"outcome": self._scored(old.outcome)})
            packs = self._queue.add({n: self._recipe(x) for n, x in runs.items() if not x.reused})
            self.runs += [
                run.model_copy(update={"number": number, "pack": packs.get(number, NO_PACK)})
                for number, run in runs.items()
            ]
        if new:
            added = self.runs[first:]
            self._ledger.write_confirmations((run, payloads.get(run.number)) for run in added)

    def next_pack(self) -> Pack | None:
        if not self._queue.ready:
            return None
        runs = [self.runs[number] for number in self._queue.ready.popleft()]
        purpose, split, fold = self._rows(runs[0])
        recipes = [*map(self._recipe, runs)]
        return Pack([run.number for run in runs], recipes, purpose, split, fold)

    def record(self, pack: Pack, result: PackResult) -> None:
        runs = [self.runs[number] for number in pack.numbers]
        ended = list(map(self._ended, runs, result.outcomes, result.predictions))
        self._ledger.write_confirmations((run, result.weights or payload) for run, payload in ended)
        for run, _ in ended:
            self.runs[run.number] = run
        self._queue.pending -= len(runs)
        self.ended += len(runs)

    def _key(self, run: Confirmation) -> tuple[Purpose, int, int, str]:
        settings = str(run.trial) if run.repeat == KEPT else identity(run.params or {})
        return *self._rows(run)[:2], run.repeat, settings

    def _rows(self, run: Confirmation) -> tuple[Purpose, int, int]:
        """Return what the runs of one pack have in common: a purpose, a split and a fold."""
        split = self.trials[run.trial].split
        if run.role in _PURPOSES:
            return _PURPOSES[run.role], split, 0
        if run.repeat == KEPT:
            return "keep", split, 0
        return "confirm", split, run.repeat % self._context.trainer.scored_folds

    def _recipe(self, run: Confirmation) -> Recipe:
        design, seed = self._ledger.header.design, self._context.seed
        if run.repeat == KEPT:
            return recipe_of(design.kept_params(self.trials[run.trial].params), design.axes, seed)
        stream = _PURPOSES.get(run.role, "confirmation")
        return recipe_of(run.params or {}, design.axes, derive(seed, stream, run.repeat))

    def _scored(self, outcome: Outcome) -> Outcome:
        return outcome_at(outcome, self._point, self._ledger.header.goals)

    def _ended(
        self, run: Confirmation, outcome: Outcome, predictions: Predictions | None
    ) -> tuple[Confirmation, bytes | None]:
        outcome = self._scored(outcome)
        if run.repeat == KEPT or run.role == "retrained" or (run.params or {}).get(REFIT):
            # It may have trained on the validation rows, or been scored on the test rows.
            outcome = outcome.model_copy(update={"scores": {}})
        run = run.model_copy(update={"outcome": outcome, "ended": time.time()})
        _, split, fold = self._rows(run)
        return self._context.trainer.score(run, predictions, split, fold)


class RerunStage:
    """A stage that hands out the packs of its `Reruns`, and ends when none is pending."""

    _reruns: Reruns

    @property
    def finished(self) -> bool:
        return not self._reruns.pending

    def next_pack(self) -> Pack | None:
        return self._reruns.next_pack()
