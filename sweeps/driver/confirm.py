"""The confirmation, as packs: each arm's winner again, on fresh seeds that all arms share."""

import io
import time

import numpy as np
from numpy.typing import NDArray

from regmodels import Recipe
from regmodels.randomness import derive
from sweeps.analysis.metrics import Truth, score
from sweeps.driver.queue import Capacity, PackQueue
from sweeps.execution.worker import Pack, PackResult
from sweeps.records import Confirmation, Outcome, Trial, winners
from sweeps.report.progress import Progress
from sweeps.store.ledger import Ledger


class Confirm:
    def __init__(
        self,
        ledger: Ledger,
        trials: list[Trial],
        capacity: Capacity,
        seed: int,
        test: Truth,
        progress: Progress,
    ) -> None:
        self._ledger, self._trials, self._seed = ledger, trials, seed
        self._test, self._progress = test, progress
        self._runs = ledger.confirmations()
        self._queue = PackQueue(self._runs, capacity)
        self._ask()
        self._total = len(self._queue)
        progress.begin("confirmations on fresh seeds", 0, self._total)

    @property
    def finished(self) -> bool:
        return not self._queue.pending

    def next_pack(self) -> Pack | None:
        if not self._queue.ready:
            return None
        number = self._queue.ready.popleft()
        runs = (self._runs[index] for index in self._queue.pending[number])
        return Pack(number, [self._recipe(run.trial, run.repeat) for run in runs], confirms=True)

    def record(self, pack: Pack, result: PackResult) -> None:
        numbers = self._queue.pending[pack.number]
        self._ledger.write_confirmations(
            self._ended(self._runs[number], outcome, outputs)
            for number, outcome, outputs in zip(
                numbers, result.outcomes, result.test_outputs, strict=True
            )
        )
        del self._queue.pending[pack.number]
        self._progress.advance(self._total - len(self._queue), None, None)

    def _ask(self) -> None:
        """Whatever the present winners lack: an extended sweep keeps the rest."""
        had = {(run.trial, run.repeat) for run in self._runs}
        wanted = [
            (winner.number, repeat)
            for winner in winners(self._trials, self._ledger.header).values()
            for repeat in range(self._ledger.status().seeds)
            if winner and (winner.number, repeat) not in had
        ]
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
        return Recipe(self._trials[trial].params, derive(self._seed, "confirmation", repeat))

    def _ended(
        self, run: Confirmation, outcome: Outcome, outputs: NDArray[np.float32] | None
    ) -> tuple[Confirmation, bytes | None]:
        if outputs is None or not np.isfinite(outputs).all():
            lost = outcome if outputs is None else Outcome(state="diverged")
            return run.model_copy(update={"outcome": lost, "ended": time.time()}), None
        np.save(stored := io.BytesIO(), outputs, allow_pickle=False)
        update = {"outcome": outcome, "ended": time.time(), "test": score(outputs, self._test)}
        return run.model_copy(update=update), stored.getvalue()


def stored_outputs(ledger: Ledger, run: Confirmation) -> NDArray[np.float32]:
    return np.load(io.BytesIO(ledger.test_outputs(run.number)), allow_pickle=False)
