"""The search, as packs: each trial is in the ledger when it is asked, and again when it ends."""

import itertools
import time

from sweeps.analysis.ranking import best_trial
from sweeps.backends.packs import Pack, PackResult
from sweeps.errors import SweepFailed
from sweeps.ledger.database import Ledger
from sweeps.records import Trial, without_refit
from sweeps.report.progress import Progress
from sweeps.search.pruning import halving_for
from sweeps.search.waves import Waves
from sweeps.spec.schema import SweepSpec
from sweeps.spec.space import recipe_of
from sweeps.stages.budget import Clock
from sweeps.stages.queue import Capacity, PackQueue

_FAILURES_TO_GIVE_UP = 12


class Search:
    def __init__(
        self, ledger: Ledger, waves: Waves, capacity: Capacity, spec: SweepSpec, progress: Progress
    ) -> None:
        self._ledger, self._waves = ledger, waves
        self._seed, self._prune, self._progress = spec.seed, spec.search.prune, progress
        self._axes = ledger.header.axes
        self.trials, status = ledger.trials(), ledger.status()
        self.best = self._best_of(self.trials)
        self._queue = PackQueue(self.trials, capacity)
        self._clock = Clock(None if status.cut else status.time_limit, status.searched)
        self._waiting = False
        progress.begin("trials", len(self.trials) - self._queue.pending, status.planned)
        self._show()

    @property
    def finished(self) -> bool:
        return self._waves.exhausted and not self._queue.pending

    def next_pack(self) -> Pack | None:
        if not self._queue.ready and not self._waiting:
            self._ask_wave()
        if not self._queue.ready:
            # Tune asks ten times a second, and only a result can change the answer.
            self._waiting = True
            return None
        trials = [self.trials[number] for number in self._queue.ready.popleft()]
        recipes = [
            recipe_of(without_refit(trial.params), self._axes, self._seed) for trial in trials
        ]
        halving = halving_for(trials, self.trials, self._prune) if self._prune else None
        return Pack(
            [trial.number for trial in trials], recipes, split=trials[0].split, halving=halving
        )

    def record(self, pack: Pack, result: PackResult) -> None:
        metric = self._ledger.header.metric
        where_and_when = {"worker": result.worker, "ended": time.time()}
        ended = [
            self.trials[number].model_copy(
                update={"outcome": outcome, "value": outcome.scores.get(metric), **where_and_when}
            )
            for number, outcome in zip(pack.numbers, result.outcomes, strict=True)
        ]
        best = self._best_of([*ended, self.best] if self.best else ended)
        weights = None
        if best and best is not self.best and result.weights:
            weights = (best.number, result.weights)
        self._ledger.write_trials(ended, weights, self._clock.spent)

        for trial in ended:
            self.trials[trial.number] = trial
        self._queue.pending -= len(ended)
        self._clock.note(len(ended))
        self.best, self._waiting = best, False
        self._show()
        outcomes = [trial.state for trial in self.trials if trial.ended] if not best else []
        if len(outcomes) >= _FAILURES_TO_GIVE_UP and set(outcomes) == {"failed"}:
            raise self.failure()

    def failure(self) -> SweepFailed:
        """Why there is no best trial."""
        for trial in self.trials:
            if trial.outcome.error:
                return SweepFailed(f"no trial completed. The first error: {trial.outcome.error}")
        if not self._ledger.header.data:
            return SweepFailed("every trial diverged: the function gave no finite number.")
        return SweepFailed(
            "every trial diverged: its loss stopped being a finite number. Lower params.lr."
        )

    def _ask_wave(self) -> None:
        budget, pending = self._waves.budget, self._queue.pending
        proposals = self._waves.ask(self.trials, lambda n: self._clock.has_time_for(pending + n))
        first, now = len(self.trials), time.time()
        if self._waves.budget != budget:
            cut = self._ledger.status().now(budget=self._waves.budget, planned=first, cut=True)
            self._ledger.set_status(cut)
        packs: list[int] = []
        # A pack trains on one split's rows, so equal recipes of two splits share nothing.
        for _, own in itertools.groupby(proposals, lambda proposal: proposal.split):
            recipes = [recipe_of(proposal.params, self._axes, self._seed) for proposal in own]
            packs += self._queue.add(recipes, first + len(packs))
        asked = [
            Trial(number=first + index, pack=packs[index], asked=now, **vars(proposal))
            for index, proposal in enumerate(proposals)
        ]
        self._ledger.write_trials(asked)
        self.trials += asked

    def _best_of(self, trials: list[Trial]) -> Trial | None:
        return best_trial(trials, self._ledger.header)

    def _show(self) -> None:
        done = len(self.trials) - self._queue.pending
        total = len(self.trials) if self._waves.exhausted else None
        best = (self._ledger.header.metric, self.best.value or 0.0) if self.best else None
        self._progress.advance(done, total, best)
