"""What the stages after the search share: they train given settings on given seeds."""

import itertools
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from regmodels import Recipe
from regmodels.randomness import derive
from sweeps.backends.packs import Pack, PackResult, Purpose
from sweeps.records import (
    REFIT,
    SKIPPED,
    BlendRun,
    FinalRun,
    FreshRun,
    KeptRun,
    Outcome,
    Run,
    identity,
)
from sweeps.spec.space import recipe_of
from sweeps.stages.base import Context
from sweeps.stages.packing import all_apart
from sweeps.stages.prices import Prices
from sweeps.stages.queue import NO_PACK, PackQueue
from sweeps.system.files import Payload
from sweeps.verdict.reading import outcome_at
from sweeps.verdict.scores import Predictions

_PURPOSES: dict[str, Purpose] = {
    "final": "final",
    "winner": "confirm",
    "twin": "confirm",
    "kept": "keep",
    "candidate": "blend",
    "retrained": "retrain",
}


class _Rows(NamedTuple):
    """What the runs of one pack have in common."""

    purpose: Purpose
    split: int
    fold: int


class Reruns:
    """A stage whose runs have these `roles`. Equal settings on equal seeds run once."""

    def __init__(self, context: Context, *roles: str, alone: bool = False) -> None:
        """With `alone`, each run is a pack of its own."""
        self._context, self._ledger, self._header = context, context.ledger, context.ledger.header
        self._trials, self._runs = self._ledger.trials(), self._ledger.runs()
        self._point = self._ledger.status().search.score or "last"
        of_stage = [run for run in self._runs if run.role in roles]
        self._asked = {self._key(run) for run in of_stage if not run.outcome.is_skipped}
        cut = all_apart if alone else context.cut
        self._queue = PackQueue(
            of_stage, cut, Prices.of(self._header), context.reusable_members, after=self._runs
        )
        paid = (x for x in of_stage if not (x.reused or x.outcome.is_skipped or x.role == "kept"))
        self._queue.note_paid(((run.number, self._recipe(run)) for run in paid), "confirm")
        self._time_share = 1.0  # No run starts after this share of `budget.time`.
        self._to_follow = 0  # Nor does one start that leaves no time for so many more.
        self._ended = 0  # In this start.

    @property
    def finished(self) -> bool:
        return not self._queue.pending

    def next_pack(self) -> Pack | None:
        if self._context.meter.limit:
            self._keep_to_the_time()
        if not self._queue.ready:
            return None
        runs = [self._runs[number] for number in self._queue.ready.popleft()]
        recipes = [self._recipe(run) for run in runs]
        charges = [run.charge for run in runs]
        first = runs[0]
        pack = Pack([run.number for run in runs], recipes, *self._rows(first), charges)
        if isinstance(first, BlendRun):
            return replace(pack, learner=first.learner, epochs=first.epochs)
        return pack

    def record(self, pack: Pack, result: PackResult) -> None:
        ended: list[tuple[Run, Payload | None]] = []
        for place, number in enumerate(pack.numbers):
            run = self._runs[number].model_copy(update={"ended": time.time()})
            run, payload = self._scored(run, result.outcomes[place], result.predictions[place])
            self._runs[number] = run
            ended.append((run, result.weights or payload))
        self._ledger.write_runs(ended)
        self._queue.pending -= len(ended)
        self._ended += len(ended)
        self._ask_for_more()
        self._context.progress.advance(self._ended, self._ended + self._queue.pending, None)

    def _keep_to_the_time(self) -> None:
        """Hand out the runs seed by seed, and once the time is up, skip all that can be spared."""
        meter = self._context.meter

        def rank(number: int) -> int:
            run = self._runs[number]
            if not isinstance(run, FinalRun | FreshRun):
                return -1
            # A twin is of use only once the winners have two seeds, and needs fewer than they.
            return 2 + 2 * run.repeat if run.role == "twin" else run.repeat

        self._queue.put_first(rank)
        while not meter.has_time(self._time_share, self._to_follow):
            skipped = self._queue.withdraw(lambda number: self._is_needed(self._runs[number]))
            if not skipped:
                break
            for number in skipped:
                changes = {"outcome": SKIPPED, "ended": time.time()}
                self._runs[number] = self._runs[number].model_copy(update=changes)
            self._ledger.write_runs((self._runs[number], None) for number in skipped)
            meter.note_cut()
            self._ask_for_more()
        if not meter.has_time():
            needed = (self._runs[number].charge for pack in self._queue.ready for number in pack)
            meter.refuse_too_little(sum(needed))

    def _is_needed(self, run: Run) -> bool:
        """Say whether the sweep would have no result without this run."""
        return False

    def _begin(self, unit: str) -> None:
        self._ask_for_more()
        self._context.progress.begin(unit, 0, self._queue.pending)

    def _ask_for_more(self) -> None:
        """A stage with several rounds asks here for the next, once it can tell what that is."""

    def _ask(self, wanted: Iterable[Run]) -> None:
        """Queue the runs that no start has asked for yet."""
        now = time.time()
        added: list[tuple[Run, Payload | None]] = []
        for rows, new in self._new(wanted).items():
            self._asked.update(map(self._key, new))
            numbered = enumerate(
                (x.model_copy(update={"asked": now}) for x in new), len(self._runs)
            )
            found = {number: self._reused(run, rows.split) for number, run in numbered}
            recipes = {n: self._recipe(run) for n, (run, _) in found.items() if not run.reused}
            places = self._queue.add(recipes, rows.purpose)
            for number, (run, payload) in found.items():
                place = {"number": number, **places.get(number, NO_PACK)}
                self._runs.append(run.model_copy(update=place))
                added.append((self._runs[-1], payload))
        if added:
            self._ledger.write_runs(added)

    def _price(self, wanted: Iterable[Run]) -> int:
        """Count the trainings that asking for these runs would add."""
        total = 0
        for rows, new in self._new(wanted).items():
            unknown = [run for run in new if not self._context.reusable.has(run, rows.split)]
            total += self._queue.price([*map(self._recipe, unknown)], rows.purpose)
        return total

    def _new(self, wanted: Iterable[Run]) -> dict[_Rows, list[Run]]:
        """Gather the runs that have not been asked for, by the rows that they train on."""
        new: dict[tuple[_Rows, int, str], Run] = {}
        for run in wanted:
            if (key := self._key(run)) not in self._asked:
                new.setdefault(key, run)
        ordered = sorted(new.values(), key=self._rows)
        return {rows: [*runs] for rows, runs in itertools.groupby(ordered, self._rows)}

    def _reused(self, run: Run, split: int) -> tuple[Run, Payload | None]:
        found = self._context.reusable.run(run, split)
        if found is None:
            return run, None
        old, payload = found
        return self._scored(old, old.outcome, None)[0], payload

    def _scored(
        self, run: Run, outcome: Outcome, predictions: Predictions | None
    ) -> tuple[Run, bytes | None]:
        outcome = outcome_at(outcome, self._point, self._header.goals)
        is_refitted = run.params.get(REFIT) and not self._header.design.axes[REFIT].own
        if run.role in ("kept", "retrained") or is_refitted:
            # It may have trained on the validation rows, or been scored on the test rows.
            outcome = outcome.model_copy(update={"scores": {}})
        run = run.model_copy(update={"outcome": outcome})
        if isinstance(run, FreshRun):
            return self._context.prepared.scorer.scored(run, predictions, self._rows(run).split)
        return run, None

    def _key(self, run: Run) -> tuple[_Rows, int, str]:
        if isinstance(run, KeptRun):
            settings = str(run.trial)
        elif isinstance(run, BlendRun):
            settings = run.settings
        else:
            settings = identity(run.params)
        return self._rows(run), self._recipe(run).seed, settings

    def _rows(self, run: Run) -> _Rows:
        folds = max(len(self._context.prepared.scorer.fold_rows), 1)
        fold = run.repeat % folds if isinstance(run, FreshRun) else 0
        return _Rows(_PURPOSES[run.role], self._trials[run.trial].split, fold)

    def _recipe(self, run: Run) -> Recipe:
        seed = self._context.seed
        further: list[int] = []
        if isinstance(run, FinalRun):
            seed = derive(seed, "final", run.repeat)
        elif isinstance(run, FreshRun):
            seed, *further = [derive(seed, "confirmation", repeat) for repeat in run.repeats]
        elif isinstance(run, BlendRun):
            seed = derive(seed, _PURPOSES[run.role], 0)
        recipe = recipe_of(run.params, self._header.design.axes, seed)
        return replace(recipe, further_seeds=tuple(further))
