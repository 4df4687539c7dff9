"""The confirmation: it trains the winners and their twins on fresh seeds that all of them share."""

import bisect
from collections.abc import Iterator

from sweeps.backends.registry import describe
from sweeps.records import BASELINE, REFIT, FreshRun, KeptRun, Run, identity
from sweeps.records.spec import FRESH_SEEDS
from sweeps.spec.space import recipe_of
from sweeps.stages.base import Context
from sweeps.stages.reruns import Reruns
from sweeps.verdict.finals import recommended
from sweeps.verdict.lineup import Lineup

# Under a limit on the time, the blend gets the rest.
_TIME_BEFORE_A_BLEND = 0.85


class Confirm(Reruns):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "winner", "twin", "kept")
        self._status = self._ledger.status()
        self._folds = len(context.prepared.scorer.fold_rows)
        design = self._header.design
        self._lineups = [Lineup(design, x, self._trials) for x in self._status.choices.values()]
        kept = [*self._to_keep()]
        self._ask([*self._compared(kept), *kept])
        self._time_share = _TIME_BEFORE_A_BLEND if design.blend else 1
        context.meter.expect(self._status.bill.blend if self._status.bill else 0)
        self._begin("confirmations on fresh seeds")

    def _compared(self, kept: list[Run]) -> list[FreshRun]:
        seeds = self._status.start.seeds
        return [run for lineup in self._lineups for run in lineup.runs(seeds, self._folds)]

    def _is_needed(self, run: Run) -> bool:
        """There is no result without the model, nor without two seeds of each winner."""
        if isinstance(run, FreshRun):
            return run.role == "winner" and run.repeat < 2
        return True

    def _to_keep(self) -> Iterator[Run]:
        """Train the recommended trial again, if its model or its files are not at hand."""
        best = recommended(self._header, self._trials, self._status)
        if best is None or not (describe(self._header).keeps_model or best.outcome.files):
            return
        params, data = self._header.design.kept_params(best.params), self._header.spec.data
        # The ledger holds the weights or the files of the search's best trial only.
        is_held = best.number in self._ledger.with_weights()
        if not is_held:
            recipe = recipe_of(params, self._header.design.axes, self._context.seed)
            if files := self._context.files_of(recipe):
                self._ledger.write_trials(
                    [], (best.number, files), held=self._ledger.with_weights()
                )
                return
        # The search trains over folds, and without a refit.
        if not is_held or (data and (data.folds or params.get(REFIT))):
            yield KeptRun(trial=best.number, params=params)


class ConfirmWithinBudget(Confirm):
    """Takes as many fresh seeds as what is left of the budget pays for."""

    def _compared(self, kept: list[Run]) -> list[FreshRun]:
        allotment, compare = self._status.allotment, self._status.start.spec.compare
        assert allotment
        if not (self._lineups and compare):
            return []
        room = allotment.trainings - self._ledger.trainings() - allotment.blend_left(self._runs)
        settled = [self._settled(lineup, allotment.settled) for lineup in self._lineups]

        def runs(seeds: int) -> list[FreshRun]:
            pairs = zip(self._lineups, settled, strict=True)
            return [run for x, arms in pairs for run in x.fewest_runs(seeds, self._folds, arms)]

        def price(seeds: int) -> int:
            return self._price([*runs(seeds), *kept])

        most = min(compare.seeds or FRESH_SEEDS, allotment.trainings)
        seeds = bisect.bisect_right(range(1, most + 1), room, key=price)
        if seeds > 1 or any(run.further for run in runs(seeds)):
            return runs(seeds)
        # There is no verdict without two seeds of each winner, so twins give way to those.
        chosen = [run for run in runs(2) if run.role == "winner"]
        if self._price([*chosen, *kept]) > room:
            return []
        for twin in (run for run in runs(2) if run.role == "twin"):
            if self._price([*chosen, twin, *kept]) <= room:
                chosen.append(twin)
        return chosen

    def _settled(self, lineup: Lineup, arms: list[str]) -> list[str]:
        """A verdict stays settled only while its winner and the baseline's are the same."""
        allotment = self._status.allotment
        assert allotment
        earlier = self._runs[: allotment.runs_before]
        judged = {identity(run.params) for run in earlier if run.role == "winner"}
        same = {arm.name for arm, x in lineup.winners.items() if identity(x.params) in judged}
        return [arm for arm in arms if arm in same] if BASELINE.name in same else []
