"""The search: it asks for trials in waves, and cuts each wave into packs."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence

from sweeps.backends.packs import Pack, PackResult
from sweeps.errors import SweepFailed
from sweeps.records import Outcome, Trial, without_refit
from sweeps.search.draws import SharedDraws
from sweeps.search.pruning import halving_for
from sweeps.search.waves import Proposal, Waves
from sweeps.spec.space import recipe_of
from sweeps.stages.base import Context
from sweeps.stages.clock import Clock
from sweeps.stages.queue import NO_PACK, PackQueue
from sweeps.verdict.ranking import best_trial
from sweeps.verdict.reading import point_for, trial_at

_FAILURES_TO_GIVE_UP = 12


class Search:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.ledger
        self._goals, design = self._ledger.header.goals, self._ledger.header.design
        self._axes, self._trials, status = design.axes, self._ledger.trials(), self._ledger.status()
        self._waves = Waves(
            context.spaces,
            context.search,
            self._goals,
            context.seed,
            design.splits,
            context.first,
            design.earlier,
            SharedDraws.of(design, context.seed) if design.shared_draws else None,
            status.small_waves,
            design.reuse.carried if design.reuse else (),
        )
        self._best = best_trial(self._trials, self._goals)
        self._queue = PackQueue(self._trials, context.cut)
        self._clock = Clock(None if status.cut else status.time_limit, status.searched)
        self._waiting, self._point = False, status.score
        self._pending = Counter(trial.wave for trial in self._trials if trial.state == "pending")
        self._settle_point()
        context.progress.begin("trials", len(self._trials) - self._queue.pending, status.planned)
        self._show()

    @property
    def finished(self) -> bool:
        return self._waves.exhausted and not self._queue.pending

    def next_pack(self) -> Pack | None:
        # A wave whose trials are all reused leaves nothing to hand out.
        while not self._queue.ready and not self._waiting and self._ask_wave():
            self._settle_point()
        self._settle_point()
        if not self._queue.ready:
            # Tune asks ten times a second, and only the end of a wave can change the answer.
            self._waiting = True
            return None
        trials = [self._trials[number] for number in self._queue.ready.popleft()]
        searched = (without_refit(trial.params) for trial in trials)
        prune = self._context.search.prune
        return Pack(
            [trial.number for trial in trials],
            [recipe_of(params, self._axes, self._context.seed) for params in searched],
            split=trials[0].split,
            halving=halving_for(trials, self._trials, prune) if prune else None,
        )

    def record(self, pack: Pack, result: PackResult) -> None:
        ended = [
            self._ended(self._trials[number], outcome, worker=result.worker, ended=time.time())
            for number, outcome in zip(pack.numbers, result.outcomes, strict=True)
        ]
        for trial in ended:
            self._trials[trial.number] = trial
        best = best_trial([*ended, self._best] if self._best else ended, self._goals)
        self._write(ended, best, lambda trial: result.weights, self._clock.spent)
        self._queue.pending -= len(ended)
        self._clock.note(len(ended))
        self._pending[wave := ended[0].wave] -= len(ended)
        self._best, self._waiting = best, self._waiting and self._pending[wave] > 0
        self._settle_point()
        self._show()
        states = [] if self._best else [trial.state for trial in self._trials if trial.ended]
        if (result.is_hopeless or len(states) >= _FAILURES_TO_GIVE_UP) and set(states) == {
            "failed"
        }:
            raise no_result(self._trials, self._context.trainer.divergence)

    def _ask_wave(self) -> bool:
        """Ask for the next wave, and return whether it has any trials."""
        budget, pending = self._waves.budget, self._queue.pending
        proposals = self._waves.ask(self._trials, lambda n: self._clock.has_time_for(pending + n))
        first, now = len(self._trials), time.time()
        if self._waves.budget != budget:
            cut = self._ledger.status().now(budget=self._waves.budget, planned=first, cut=True)
            self._ledger.set_status(cut)
        asked = [self._trial(n, proposal, now) for n, proposal in enumerate(proposals, first)]
        packs: dict[int, int] = {}
        # A pack trains on one split's rows, so equal recipes of two splits share nothing.
        for _, own in itertools.groupby((t for t in asked if not t.reused), lambda t: t.split):
            seed = self._context.seed
            packs |= self._queue.add({t.number: recipe_of(t.params, self._axes, seed) for t in own})
        asked = [t.model_copy(update={"pack": packs.get(t.number, NO_PACK)}) for t in asked]
        self._trials += asked
        best = best_trial([*asked, *filter(None, [self._best])], self._goals)
        self._write(asked, best, self._context.reusable.weights)
        self._pending.update(trial.wave for trial in asked if not trial.reused)
        self._best = best
        if len(packs) < len(asked):
            self._show()
        return bool(asked)

    def _trial(self, number: int, proposal: Proposal, now: float) -> Trial:
        trial = Trial(number=number, pack=NO_PACK, asked=now, **vars(proposal))
        outcome = self._context.reusable.outcome(proposal.split, proposal.params)
        return self._ended(trial, outcome, ended=now, reused=True) if outcome else trial

    def _ended(self, trial: Trial, outcome: Outcome, **changes: object) -> Trial:
        value = outcome.scores.get(self._goals[0].metric)
        trial = trial.model_copy(update={"outcome": outcome, "value": value, **changes})
        return trial_at(trial, self._point or "last", self._goals)

    def _write(
        self,
        trials: list[Trial],
        best: Trial | None,
        weights_of: Callable[[Trial], bytes | None],
        searched: float | None = None,
    ) -> None:
        """Record trials, with the weights of one that now leads at a point that may yet count."""
        leaders = [best]
        if self._point is None:
            at_best = (trial_at(trial, "best", self._goals) for trial in self._trials)
            leaders.append(best_trial(at_best, self._goals))
        held = {leader.number for leader in leaders if leader}
        new = next((trial for trial in trials if trial.number in held), None)
        weights = new and weights_of(new)
        self._ledger.write_trials(
            trials, (new.number, weights) if new and weights else None, searched, held
        )

    def _settle_point(self) -> None:
        """Settle from the first trials which point of a curve counts, and score all there."""
        if self._point:
            return
        self._point = point_for(self._trials, self._goals, is_all=self._waves.exhausted)
        if self._point:
            self._trials[:] = [trial_at(t, self._point, self._goals) for t in self._trials]
            self._best = best_trial(self._trials, self._goals)
            self._ledger.write_trials(trial for trial in self._trials if trial.ended)
            self._ledger.set_status(self._ledger.status().now(score=self._point))

    def _show(self) -> None:
        done = len(self._trials) - self._queue.pending
        total = len(self._trials) if self._waves.exhausted else None
        best = (self._goals[0].metric, self._best.value or 0.0) if self._best else None
        self._context.progress.advance(done, total, best)


def no_result(trials: Sequence[Trial], divergence: str) -> SweepFailed:
    """Explain why no trial has completed."""
    if error := next((trial.outcome.error for trial in trials if trial.outcome.error), None):
        return SweepFailed(f"no trial completed. The first error: {error}")
    return SweepFailed(f"every trial diverged: {divergence}")
