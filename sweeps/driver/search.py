"""The search, as packs: each trial is in the ledger when it is asked, and again when it ends."""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Callable

from regmodels import Recipe
from sweeps.errors import SweepFailed
from sweeps.execution.packing import cut
from sweeps.execution.worker import Pack, PackResult
from sweeps.records import Trial, best_trial
from sweeps.report.progress import Progress
from sweeps.search.waves import Waves
from sweeps.store.ledger import Ledger

_FAILURES_TO_GIVE_UP = 16


class Search:
    def __init__(
        self,
        ledger: Ledger,
        waves: Waves,
        capacity: Callable[[Recipe], int],
        seed: int,
        progress: Progress,
    ) -> None:
        self._ledger, self._waves, self._capacity = ledger, waves, capacity
        self._seed, self._progress = seed, progress
        self.trials = ledger.trials()
        self.best = self._best_of(self.trials)
        self._pending: dict[int, list[int]] = defaultdict(list)
        for trial in self.trials:
            if trial.state == "pending":
                self._pending[trial.pack].append(trial.number)
        self._ready = deque(sorted(self._pending))
        self._pack_numbers = itertools.count(max((t.pack for t in self.trials), default=-1) + 1)
        self._waiting = False
        self._show(ledger.status().planned)

    @property
    def finished(self) -> bool:
        return self._waves.exhausted and not self._pending

    def next_pack(self) -> Pack | None:
        if not self._ready and not self._waiting:
            self._ask_wave()
        if not self._ready:
            # Tune asks ten times a second, and only a result can change the answer.
            self._waiting = True
            return None
        number = self._ready.popleft()
        trials = (self.trials[index] for index in self._pending[number])
        return Pack(number, [Recipe(trial.params, self._seed) for trial in trials])

    def record(self, pack: Pack, result: PackResult) -> None:
        metric, now = self._ledger.header.metric, time.time()
        ended = [
            self.trials[number].model_copy(
                update={"outcome": outcome, "value": outcome.scores.get(metric), "ended": now}
            )
            for number, outcome in zip(self._pending[pack.number], result.outcomes, strict=True)
        ]
        best = self._best_of([*ended, self.best] if self.best else ended)
        weights = None
        if best and best is not self.best and result.best_weights:
            weights = (best.number, result.best_weights)
        self._ledger.write_trials(ended, weights)

        for trial in ended:
            self.trials[trial.number] = trial
        del self._pending[pack.number]
        self.best, self._waiting = best, False
        self._show(None)
        outcomes = [trial.state for trial in self.trials if trial.ended] if not best else []
        if len(outcomes) >= _FAILURES_TO_GIVE_UP and set(outcomes) == {"failed"}:
            raise self.failure()

    def failure(self) -> SweepFailed:
        """Why there is no best trial."""
        for trial in self.trials:
            if trial.outcome.error:
                return SweepFailed(f"no trial completed. The first error: {trial.outcome.error}")
        return SweepFailed(
            "every trial diverged: its loss stopped being a finite number. Lower params.lr."
        )

    def _ask_wave(self) -> None:
        proposals = self._waves.ask(self.trials)
        first, now = len(self.trials), time.time()
        pack_of: dict[int, int] = {}
        for indices in cut([Recipe(p.params, self._seed) for p in proposals], self._capacity):
            number = next(self._pack_numbers)
            pack_of |= dict.fromkeys(indices, number)
            self._pending[number] = [first + index for index in indices]
            self._ready.append(number)
        asked = [
            Trial(number=first + index, pack=pack_of[index], asked=now, **vars(proposal))
            for index, proposal in enumerate(proposals)
        ]
        self._ledger.write_trials(asked)
        self.trials += asked

    def _best_of(self, trials: list[Trial]) -> Trial | None:
        return best_trial(trials, self._ledger.header.metric, self._ledger.header.direction)

    def _show(self, planned: int | None) -> None:
        done = len(self.trials) - sum(map(len, self._pending.values()))
        if planned is not None:
            self._progress.begin("trials", done, planned)
        total = len(self.trials) if self._waves.exhausted else None
        best = (self._ledger.header.metric, self.best.value or 0.0) if self.best else None
        self._progress.advance(done, total, best)
