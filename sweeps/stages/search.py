"""The search: it asks for trials in waves, and cuts each wave into packs."""

import itertools
import time
from collections.abc import Callable, Sequence

from regmodels import Recipe
from sweeps.backends.packs import Pack, PackResult
from sweeps.backends.registry import describe
from sweeps.errors import SweepFailed
from sweeps.records import SKIPPED, Header, Outcome, Trial, without_refit
from sweeps.search.pruning import halving_for
from sweeps.search.waves import Proposal
from sweeps.spec.space import recipe_of
from sweeps.stages.base import Context
from sweeps.stages.clock import Clock
from sweeps.stages.prices import Prices
from sweeps.stages.proposers import proposer_for
from sweeps.stages.queue import NO_PACK, PackQueue
from sweeps.system.files import Payload
from sweeps.verdict.ranking import best_trial
from sweeps.verdict.reading import point_for, trial_at

_FAILURES_TO_GIVE_UP = 12
# The search's part of `budget.time`, with a comparison and without one.
_TIME_SHARE = 0.6
_TIME_SHARE_ALONE = 0.9


class Search:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.ledger
        self._goals, design = self._ledger.header.goals, self._ledger.header.design
        self._axes, self._trials, status = design.axes, self._ledger.trials(), self._ledger.status()
        self._prices = Prices.of(self._ledger.header)
        self._proposer = proposer_for(
            self._ledger.header, context.spaces, context.first, context.search, status
        )
        if context.meter.is_search_cut:
            self._proposer.close()
        self._arms = design.searched_arms if status.has_no_finals else design.arms
        # Two seeds of each winner, a twin and the model are the least that must follow.
        self._to_follow = 2 * len(design.arms) + 2 if design.compares else 0
        self._best = best_trial(self._trials, self._goals)
        self._queue = PackQueue(self._trials, context.cut, self._prices, context.reusable_members)
        paid = (trial for trial in self._trials if not (trial.reused or trial.is_skipped))
        self._queue.note_paid(((trial.number, self._recipe(trial)) for trial in paid), "search")
        time_limit = None if status.search.is_cut else context.search.time_limit
        self._clock = Clock(time_limit, status.search.seconds)
        self._waiting, self._point = False, status.search.score
        self._settle_point()
        context.progress.begin(
            "trials", len(self._trials) - self._queue.pending, status.search.planned
        )
        self._show()

    @property
    def finished(self) -> bool:
        return self._proposer.exhausted and not self._queue.pending

    def next_pack(self) -> Pack | None:
        if self._context.meter.limit:
            self._keep_to_the_time()
        # A wave whose trials are all reused leaves nothing to hand out.
        while not self._queue.ready and not self._waiting and self._ask_wave():
            self._settle_point()
        self._settle_point()
        if not self._queue.ready:
            # Tune asks ten times a second, and only a result can change the answer.
            self._waiting = True
            return None
        if self._context.meter.limit:
            self._queue.put_first(self._place_in_arm)
        trials = [self._trials[number] for number in self._queue.ready.popleft()]
        prune = self._context.search.prune
        return Pack(
            [trial.number for trial in trials],
            [self._recipe(trial) for trial in trials],
            split=trials[0].split,
            charges=[trial.charge for trial in trials],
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

        def weights_of(trial: Trial) -> Payload | None:
            return result.weights or self._context.files_of(self._recipe(trial))

        self._write(ended, best, weights_of, self._clock.spent)
        self._queue.pending -= len(ended)
        self._clock.note(len(ended))
        self._waiting = False
        self._best = best
        self._settle_point()
        self._show()
        states = [] if self._best else [trial.state for trial in self._trials if trial.ended]
        has_tried_enough = result.is_hopeless or len(states) >= _FAILURES_TO_GIVE_UP
        if has_tried_enough and set(states) == {"failed"}:
            raise no_result(self._ledger.header, self._trials)

    def _keep_to_the_time(self) -> None:
        """End the search once it has had its share of `budget.time`, and each arm has a trial."""
        meter = self._context.meter
        waiting = {number for pack in self._queue.ready for number in pack}
        begun = [t for t in self._trials if t.number not in waiting and not t.is_skipped]
        lacking = len(self._arms) * self._ledger.header.design.splits
        lacking -= len({(trial.split, trial.arm) for trial in begun})
        if lacking > 0:
            meter.refuse_too_little(lacking + self._to_follow)
            return
        share = _TIME_SHARE if self._to_follow else _TIME_SHARE_ALONE
        if meter.has_time(share, self._to_follow) or (self._proposer.exhausted and not waiting):
            return
        self._proposer.close()
        skipped = self._queue.withdraw(lambda number: False)
        for number in skipped:
            self._trials[number] = self._ended(self._trials[number], SKIPPED, ended=time.time())
        self._ledger.write_trials(self._trials[number] for number in skipped)
        meter.note_cut(is_search=True)

    def _place_in_arm(self, number: int) -> int:
        lane = self._trials[number].split, self._trials[number].arm
        return sum((trial.split, trial.arm) == lane for trial in self._trials[:number])

    def _ask_wave(self) -> bool:
        """Ask for the next wave, and return whether it has any trials."""
        budget, pending = self._proposer.budget, self._queue.pending
        proposals = self._proposer.ask(
            self._trials, lambda n: self._clock.has_time_for(pending + n)
        )
        first, now = len(self._trials), time.time()
        if self._proposer.budget != budget:
            self._record_status(budget=self._proposer.budget, planned=first, is_cut=True)
        asked = [self._trial(n, proposal, now) for n, proposal in enumerate(proposals, first)]
        packs: dict[int, dict[str, int]] = {}
        # A pack trains on one split's rows, so equal recipes of two splits share nothing.
        to_train = [trial for trial in asked if not trial.reused]
        for _, of_split in itertools.groupby(to_train, lambda trial: trial.split):
            recipes = {trial.number: self._recipe(trial) for trial in of_split}
            packs |= self._queue.add(recipes, "search")
        asked = [t.model_copy(update=packs.get(t.number, NO_PACK)) for t in asked]
        self._trials += asked
        best = best_trial([*asked, *filter(None, [self._best])], self._goals)
        self._write(asked, best, self._context.reusable.weights)
        self._best = best
        if len(packs) < len(asked):
            self._show()
        return bool(asked)

    def _recipe(self, trial: Trial) -> Recipe:
        return recipe_of(without_refit(trial.params), self._axes, self._context.seed)

    def _trial(self, number: int, proposal: Proposal, now: float) -> Trial:
        trial = Trial(number=number, pack=NO_PACK["pack"], asked=now, **vars(proposal))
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
        weights_of: Callable[[Trial], Payload | None],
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
        self._point = point_for(self._trials, self._goals, is_all=self._proposer.exhausted)
        if self._point:
            self._trials[:] = [trial_at(t, self._point, self._goals) for t in self._trials]
            self._best = best_trial(self._trials, self._goals)
            self._ledger.write_trials(trial for trial in self._trials if trial.ended)
            self._record_status(score=self._point)

    def _record_status(self, **changes: object) -> None:
        status = self._ledger.status()
        self._ledger.set_status(status.now(search=status.search.model_copy(update=changes)))

    def _show(self) -> None:
        done = len(self._trials) - self._queue.pending
        total = len(self._trials) if self._proposer.exhausted else None
        best = (self._goals[0].metric, self._best.value or 0.0) if self._best else None
        self._context.progress.advance(done, total, best)


def no_result(header: Header, trials: Sequence[Trial]) -> SweepFailed:
    """Explain why no trial has completed."""
    for trial in trials:
        if trial.outcome.error:
            return SweepFailed(f"no trial completed. The first error: {trial.outcome.error}")
    return SweepFailed(f"every trial diverged: {describe(header).divergence}")
