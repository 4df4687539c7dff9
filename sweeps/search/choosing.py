"""Chooses the winners from the model of the score, where there are no finals.

The model averages over neighbouring trials of all arms, so one lucky training decides little.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sweeps.records import (
    ALL,
    BASELINE,
    ENSEMBLE_SIZE,
    Arm,
    Choice,
    Entry,
    Header,
    Params,
    Trial,
    identity,
)
from sweeps.search.knowledge import Knowledge
from sweeps.search.surrogate import Floats
from sweeps.verdict.ranking import excess
from sweeps.verdict.twins import transplant

# A winner gives way to other settings only if they lead it by this many standard errors.
_CLEAR = 0.5
_JUST_AHEAD = 1e-6


def choose(
    header: Header, trials: Sequence[Trial], twins: int, before: Choice | None = None
) -> Choice | None:
    """Choose among the trials of one split, or return None if none is complete.

    At most so many winners may need `twins`. The others take the baseline's other settings. The
    winners from `before` have runs on fresh seeds already, so they stay unless clearly beaten.
    """
    arms = {arm.name for arm in header.design.searched_arms}
    if not any(trial.state == "complete" and trial.arm in arms for trial in trials):
        return None
    return _Chooser(header, trials, before).choice(twins)


class _Chooser:
    def __init__(self, header: Header, trials: Sequence[Trial], before: Choice | None) -> None:
        self._design = header.design
        self._before = before.winners if before else {}
        knowledge = Knowledge(header.design, header.goal)
        self._features = knowledge.features
        # An ensemble that is read off is that of the best trial, which is partly the luckiest. So
        # its score would hide that averaging helps, and it is taken to be just ahead of that trial.
        self._ensembles_lead = (
            bool(header.spec.trains_itself or self._design.shared_trials)
            and self._design.seeding.pools
            and ENSEMBLE_SIZE in self._design.methods
        )
        self._model = knowledge.final([t for t in trials if self._size(t.params) == 1])
        self._trials = {trial.number: trial for trial in trials}
        self._tried: dict[Arm, list[Entry]] = {}
        for arm in self._design.searched_arms:
            complete = [t for t in trials if t.arm == arm.name and t.state == "complete"]
            complete = [trial for trial in complete if self._design.admits(arm, trial.params)]
            least = min((excess(t.outcome, header.goals) for t in complete), default=0)
            within = [t for t in complete if excess(t.outcome, header.goals) == least]
            if within:
                self._tried[arm] = [Entry(trial=t.number, params=t.params) for t in within]
        self._goals = header.goals

    def choice(self, twins: int) -> Choice:
        own = {arm: self._unless_beaten(arm, self._best(x)) for arm, x in self._tried.items()}
        top = self._top(own)
        winners = dict(own)
        if BASELINE in own:
            if top != BASELINE:
                winners[BASELINE] = self._unless_beaten(BASELINE, self._best_baseline(own))
            winners |= self._sharing(own, winners[BASELINE], top, twins)
        winners |= self._unsearched(winners)
        named = {arm.name: winners[arm] for arm in self._design.arms if arm in winners}
        return Choice(winners=named, recommended=own[top].trial)

    def _unsearched(self, winners: dict[Arm, Entry]) -> dict[Arm, Entry]:
        """Derive the winners of the arms that are not searched."""
        design = self._design
        if design.repeats_an_arm and design.arms[1] in winners:
            return {ALL: winners[design.arms[1]]}
        derived = {}
        for arm in design.arms:
            if arm.kind == "all_but" and arm.method and ALL in winners:
                params = transplant(design, winners[ALL].params, {}, [arm.method])
                derived[arm] = Entry(trial=winners[ALL].trial, params=params)
        return derived

    def _top(self, own: dict[Arm, Entry]) -> Arm:
        """Find the arm whose own trial is recommended."""
        beyond = {
            arm: excess(self._trials[entry.trial].outcome, self._goals)
            for arm, entry in own.items()
        }
        eligible = [arm for arm in own if beyond[arm] == min(beyond.values())]
        return eligible[int(self._means(own[arm] for arm in eligible).argmin())]

    def _best_baseline(self, own: dict[Arm, Entry]) -> Entry:
        """Let the baseline also have the other settings that any arm has found."""
        trial = own[BASELINE].trial
        entries = [own[BASELINE]]
        for entry in own.values():
            params = transplant(self._design, entry.params, {}, self._design.methods)
            entries.append(Entry(trial=trial, params=params))
        best = self._best(entries)
        return best if self._lead(best, entries[0]) > _CLEAR else entries[0]

    def _sharing(
        self, own: dict[Arm, Entry], baseline: Entry, top: Arm, twins: int
    ) -> dict[Arm, Entry]:
        """Give the baseline's other settings to all arms but those that need their own most."""
        beside = {}
        for arm, tried in self._tried.items():
            if arm not in (BASELINE, top):
                moved = [self._with_others_of(baseline, entry) for entry in tried]
                admitted = [entry for entry in moved if self._design.admits(arm, entry.params)]
                if admitted:
                    beside[arm] = self._unless_beaten(arm, self._best(admitted), among=admitted)
        leads = {arm: self._lead(own[arm], entry) for arm, entry in beside.items()}
        needy = sorted((arm for arm in leads if leads[arm] > _CLEAR), key=lambda arm: -leads[arm])
        # The recommended trial keeps its own settings, as does an arm that cannot take others.
        for arm in own.keys() - beside.keys() - {BASELINE}:
            moved_params = self._with_others_of(baseline, own[arm]).params
            twins -= identity(moved_params) != identity(own[arm].params)
        return {arm: entry for arm, entry in beside.items() if arm not in needy[: max(twins, 0)]}

    def _with_others_of(self, base: Entry, entry: Entry) -> Entry:
        params = transplant(self._design, base.params, entry.params, self._design.methods)
        return Entry(trial=entry.trial, params=params)

    def _unless_beaten(self, arm: Arm, best: Entry, among: Sequence[Entry] | None = None) -> Entry:
        """Keep the arm's winner from before, if it is `among` the candidates and nearly as good."""
        old = self._before.get(arm.name)
        if among is None and arm != BASELINE:
            among = self._tried[arm]
        if old is None or (among is not None and old not in among):
            return best
        return best if self._lead(best, old) > _CLEAR else old

    def _best(self, entries: Sequence[Entry]) -> Entry:
        return entries[int(self._means(entries).argmin())]

    def _means(self, entries: Iterable[Entry]) -> Floats:
        settings = [entry.params for entry in entries]
        sizes = np.array([*map(self._size, settings)])
        return self._model.mean(self._inputs(settings)) - _JUST_AHEAD * (sizes - 1)

    def _inputs(self, settings: Sequence[Params]) -> Floats:
        single: Params = {ENSEMBLE_SIZE: 1} if self._ensembles_lead else {}
        return self._features.of(params | single for params in settings)

    def _size(self, params: Params) -> int:
        """Count an ensemble's runs, where the model does not see them."""
        size = params.get(ENSEMBLE_SIZE)
        return size if self._ensembles_lead and isinstance(size, int) else 1

    def _lead(self, first: Entry, second: Entry) -> float:
        """Return how many standard errors the first is better than the second."""
        lead, error = self._model.lead(*self._inputs([first.params, second.params]))
        return lead / error if error > 1e-6 else 0.0
