"""The confirmation: it trains the winners and their twins on fresh seeds that all of them share."""

from collections.abc import Iterator
from typing import Literal

from sweeps.backends.registry import describe
from sweeps.records import REFIT, FreshRun, KeptRun, Run
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns
from sweeps.verdict.finals import Standings, recommended
from sweeps.verdict.twins import Entry, contrasts


class Confirm(Reruns):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "winner", "twin", "kept")
        self._seeds = context.ledger.status().start.seeds
        self._ask([*self._compared(), *self._recommended()])
        self._begin("confirmations on fresh seeds")

    def _compared(self) -> Iterator[Run]:
        design = self._header.design
        for split in range(design.splits if self._seeds else 0):
            winners = Standings(self._header, self._trials, self._runs, split).winners()
            for winner in winners.values():
                yield from self._on_fresh_seeds(winner, "winner")
            for contrast in contrasts(design, winners).values():
                for entry in (*contrast.credit, *contrast.blame):
                    yield from self._on_fresh_seeds(entry, "twin")

    def _recommended(self) -> Iterator[Run]:
        """Train the model to keep if need be. Without a model, fresh seeds give the final score."""
        best = recommended(self._header, self._trials, self._runs)
        if best is None:
            return
        params, data = self._header.design.kept_params(best.params), self._header.spec.data
        if not describe(self._header).keeps_model:
            yield from self._on_fresh_seeds(Entry(best, params), "winner")
            if not best.outcome.files:
                return
        # The ledger holds the weights or the files of the search's best trial only.
        is_held = best.number in self._ledger.with_weights()
        # The search trains over folds, and without a refit.
        if not is_held or (data and (data.folds or params.get(REFIT))):
            yield KeptRun(trial=best.number, params=params)

    def _on_fresh_seeds(self, entry: Entry, role: Literal["winner", "twin"]) -> Iterator[Run]:
        for repeat in range(self._seeds):
            yield FreshRun(trial=entry.trial.number, params=entry.params, role=role, repeat=repeat)
