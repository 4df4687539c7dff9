"""The confirmation: it trains each arm's winner again, on fresh seeds that all arms share."""

import time

from regmodels import Recipe
from regmodels.randomness import derive
from sweeps.analysis.ranking import best_trial, winners
from sweeps.analysis.scores import Predictions
from sweeps.backends.packs import Pack, PackResult
from sweeps.records import KEPT, REFIT, Confirmation, Outcome
from sweeps.spec.space import recipe_of
from sweeps.stages.base import Context
from sweeps.stages.queue import PackQueue


class Confirm:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.ledger
        self._trials, self._runs = self._ledger.trials(), self._ledger.confirmations()
        self._queue = PackQueue(self._runs, context.capacity)
        self._ask()
        self._total = self._queue.pending
        context.progress.begin("confirmations on fresh seeds", 0, self._total)

    @property
    def finished(self) -> bool:
        return not self._queue.pending

    def next_pack(self) -> Pack | None:
        if not self._queue.ready:
            return None
        runs = [self._runs[number] for number in self._queue.ready.popleft()]
        return Pack(
            [run.number for run in runs],
            [self._recipe(run.trial, run.repeat) for run in runs],
            "keep" if runs[0].repeat == KEPT else "confirm",
            self._trials[runs[0].trial].split,
        )

    def record(self, pack: Pack, result: PackResult) -> None:
        runs = [self._runs[number] for number in pack.numbers]
        ended = list(map(self._ended, runs, result.outcomes, result.predictions))
        self._ledger.write_confirmations((run, result.weights or payload) for run, payload in ended)
        self._queue.pending -= len(runs)
        self._context.progress.advance(self._total - self._queue.pending, None, None)

    def _ask(self) -> None:
        goals, design = self._ledger.header.goals, self._ledger.header.design
        seeds = range(self._ledger.status().seeds)
        for split in range(design.splits):
            found = winners(self._trials, goals, split).values()
            self._add([(winner.number, repeat) for winner in found for repeat in seeds])
        best = best_trial(self._trials, goals)
        if best and self._context.trainer.retrains_to_keep(design.kept_params(best.params)):
            self._add([(best.number, KEPT)])

    def _add(self, needed: list[tuple[int, int]]) -> None:
        """Ask for each trial and repeat that an earlier start has not asked for."""
        had = {(run.trial, run.repeat) for run in self._runs}
        wanted = [run for run in needed if run not in had]
        first, now = len(self._runs), time.time()
        packs = self._queue.add([self._recipe(*run) for run in wanted], first)
        self._runs += [
            Confirmation(
                number=first + index, trial=trial, repeat=repeat, pack=packs[index], asked=now
            )
            for index, (trial, repeat) in enumerate(wanted)
        ]
        self._ledger.write_confirmations((run, None) for run in self._runs[first:])

    def _recipe(self, trial: int, repeat: int) -> Recipe:
        design, params = self._ledger.header.design, self._trials[trial].params
        if repeat == KEPT:
            return recipe_of(design.kept_params(params), design.axes, self._context.seed)
        return recipe_of(params, design.axes, derive(self._context.seed, "confirmation", repeat))

    def _ended(
        self, run: Confirmation, outcome: Outcome, predictions: Predictions | None
    ) -> tuple[Confirmation, bytes | None]:
        trial = self._trials[run.trial]
        if run.repeat == KEPT or trial.params.get(REFIT):
            # It may have trained on the validation rows.
            outcome = outcome.model_copy(update={"scores": {}})
        run = run.model_copy(update={"outcome": outcome, "ended": time.time()})
        return self._context.trainer.score(run, predictions, trial.split)
