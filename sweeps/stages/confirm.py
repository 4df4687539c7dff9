"""The confirmation, as packs: each arm's winner again, on fresh seeds that all arms share."""

import io
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from regmodels import Recipe
from regmodels.randomness import derive
from sweeps.analysis.metrics import ATTACKED, Truth
from sweeps.analysis.ranking import best_trial, winners
from sweeps.backends.networks.outcomes import Predicted
from sweeps.backends.packs import Pack, PackResult
from sweeps.ledger.database import Ledger
from sweeps.records import (
    KEPT,
    REFIT,
    Confirmation,
    Outcome,
    Trial,
    kept_params,
)
from sweeps.report.progress import Progress
from sweeps.spec.space import recipe_of
from sweeps.stages.queue import Capacity, PackQueue


class Confirm:
    def __init__(
        self,
        ledger: Ledger,
        trials: list[Trial],
        capacity: Capacity,
        seed: int,
        test: Sequence[Truth],  # for each split; none for a user's function
        progress: Progress,
    ) -> None:
        self._ledger, self._trials, self._seed = ledger, trials, seed
        self._test, self._progress = test, progress
        self._runs = ledger.confirmations()
        self._queue = PackQueue(self._runs, capacity)
        self._ask()
        self._total = self._queue.pending
        progress.begin("confirmations on fresh seeds", 0, self._total)

    @property
    def finished(self) -> bool:
        return not self._queue.pending

    def next_pack(self) -> Pack | None:
        if not self._queue.ready:
            return None
        numbers = self._queue.ready.popleft()
        runs = [self._runs[number] for number in numbers]
        recipes = [self._recipe(run.trial, run.repeat) for run in runs]
        return Pack(
            numbers,
            recipes,
            "keep" if runs[0].repeat == KEPT else "confirm",
            self._trials[runs[0].trial].split,
        )

    def record(self, pack: Pack, result: PackResult) -> None:
        runs = [self._runs[number] for number in pack.numbers]
        if pack.purpose == "keep":
            unscored = result.outcomes[0].model_copy(update={"scores": {}})
            ended = [(_ended(runs[0], unscored), result.weights)]
        else:
            ended = list(map(self._scored, runs, result.outcomes, result.test_outputs))
        self._ledger.write_confirmations(ended)
        self._queue.pending -= len(runs)
        self._progress.advance(self._total - self._queue.pending, None, None)

    def _ask(self) -> None:
        header, seeds = self._ledger.header, range(self._ledger.status().seeds)
        for split in range(header.splits):
            arms = filter(None, winners(self._trials, header, split).values())
            self._add([(winner.number, repeat) for winner in arms for repeat in seeds])
        best = best_trial(self._trials, header)
        if best and (header.folds or kept_params(best, header).get(REFIT)):
            self._add([(best.number, KEPT)])

    def _add(self, needed: list[tuple[int, int]]) -> None:
        """Those that have not been asked for before: an extended sweep keeps the rest."""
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
        header = self._ledger.header
        if repeat == KEPT:
            return recipe_of(kept_params(self._trials[trial], header), header.axes, self._seed)
        seed = derive(self._seed, "confirmation", repeat)
        return recipe_of(self._trials[trial].params, header.axes, seed)

    def _scored(
        self, run: Confirmation, outcome: Outcome, predicted: Predicted | None
    ) -> tuple[Confirmation, bytes | None]:
        """With the outputs that the sweep's metric is computed on, for resampling later."""
        if predicted is None:
            return _ended(run, outcome), None
        if (test := predicted.scores(self._test[self._trials[run.trial].split])) is None:
            return _ended(run, Outcome(state="diverged")), None
        under_attack = self._ledger.header.metric == ATTACKED
        outputs = np.asarray(predicted.attacked if under_attack else predicted.plain)
        np.save(stored := io.BytesIO(), outputs, allow_pickle=False)
        if self._trials[run.trial].params.get(REFIT):
            # It has trained on the validation rows.
            outcome = outcome.model_copy(update={"scores": {}})
        return _ended(run, outcome).model_copy(update={"test": test}), stored.getvalue()


def _ended(run: Confirmation, outcome: Outcome) -> Confirmation:
    return run.model_copy(update={"outcome": outcome, "ended": time.time()})


def stored_outputs(ledger: Ledger, run: Confirmation) -> NDArray[np.float32]:
    return np.load(io.BytesIO(ledger.payload(run.number)), allow_pickle=False)
