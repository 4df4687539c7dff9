"""The confirmation: it trains the winners and their twins on fresh seeds that all of them share."""

from collections.abc import Iterator

from sweeps.backends.registry import describe
from sweeps.records import REFIT, KeptRun, Run
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns
from sweeps.verdict.finals import recommended
from sweeps.verdict.lineup import Lineup


class Confirm(Reruns):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "winner", "twin", "kept")
        self._ask([*self._compared(), *self._to_keep()])
        self._begin("confirmations on fresh seeds")

    def _compared(self) -> Iterator[Run]:
        seeds = self._ledger.status().start.seeds
        folds = len(self._context.prepared.scorer.fold_rows)
        for split in range(self._header.design.splits if seeds else 0):
            yield from Lineup(self._header, self._trials, self._runs, split).runs(seeds, folds)

    def _to_keep(self) -> Iterator[Run]:
        """Train the recommended trial again, if its model or its files are not at hand."""
        best = recommended(self._header, self._trials, self._runs)
        if best is None or not (describe(self._header).keeps_model or best.outcome.files):
            return
        params, data = self._header.design.kept_params(best.params), self._header.spec.data
        # The ledger holds the weights or the files of the search's best trial only.
        is_held = best.number in self._ledger.with_weights()
        # The search trains over folds, and without a refit.
        if not is_held or (data and (data.folds or params.get(REFIT))):
            yield KeptRun(trial=best.number, params=params)
