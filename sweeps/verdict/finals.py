"""The finals of one split: which settings each arm trains again, and which of them wins.

A trial's value comes from one seed, so the best trial is partly the luckiest. Each arm's best
trials are therefore trained on further seeds. The baseline also tries the other settings of every
arm's best trial, and every arm then tries those of the baseline's winner. So no arm wins or loses
merely because its search happened on a better learning rate.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from regmodels.recipe import members_of
from sweeps.records import (
    ALL,
    BASELINE,
    Arm,
    Choice,
    Entry,
    Header,
    Outcome,
    Run,
    Status,
    Trial,
    identity,
    without_refit,
)
from sweeps.spec.space import recipe_of
from sweeps.verdict.ranking import best_trial, excess, rank
from sweeps.verdict.scores import mean_scores
from sweeps.verdict.twins import transplant

ROUNDS = 3  # In the last, the arms that leave one method out try the settings of `all`.
FINALISTS = 2  # The trials of each arm that are trained again.
NETWORKS = 3  # The seeds for each entry. An ensemble's members count as seeds.


class Standings:
    """Reads the finals from the ledger's records. It is a pure function of them."""

    def __init__(
        self, header: Header, trials: Sequence[Trial], runs: Sequence[Run], split: int = 0
    ) -> None:
        self._design = header.design
        self._goals = header.goals
        self._trials = trials
        self._outcomes: dict[str, list[Outcome]] = defaultdict(list)
        for run in runs:
            if (
                run.role == "final"
                and not run.outcome.is_skipped
                and trials[run.trial].split == split
            ):
                self._outcomes[identity(run.params)].append(run.outcome)
        complete = sorted(
            (trial for trial in trials if trial.state == "complete" and trial.split == split),
            key=lambda trial: rank(trial.outcome, self._goals),
        )
        self._finalists: dict[Arm, list[Entry]] = {}
        for arm in self._design.arms:
            of_arm = [trial for trial in complete if trial.arm == arm.name]
            admitted = [trial for trial in of_arm if self._design.admits(arm, trial.params)]
            if admitted:
                self._finalists[arm] = [
                    Entry(trial=t.number, params=t.params) for t in admitted[:FINALISTS]
                ]
        self._entries = {arm: self._first_round(arm) for arm in self._finalists}

    def round(self, number: int) -> list[Entry]:
        """List the entries of a round. They depend on the results of the rounds before it."""
        if number == 0:
            return [entry for entries in self._entries.values() for entry in entries]
        rival = BASELINE if number == 1 else ALL
        entries = [self._beside_rival(arm) for arm in self._finalists if _rival(arm) == rival]
        return [entry for entry in entries if entry]

    def seeds(self, entry: Entry) -> int:
        members = members_of(recipe_of(entry.params, self._design.axes, 0))
        return math.ceil(NETWORKS / len(members))

    def choice(self) -> Choice | None:
        """Return the winner of each arm that has a complete trial, and the trial to recommend."""
        if not self._finalists:
            return None
        winners = {arm.name: self._winner(arm) for arm in self._finalists}
        return Choice(winners=winners, recommended=self._recommended())

    def _recommended(self) -> int:
        """Find the trial with the best mean in the finals, among those within the limits."""

        def order(entry: Entry) -> tuple[object, ...]:
            outcome = self._trials[entry.trial].outcome
            in_search = rank(outcome, self._goals)
            return excess(outcome, self._goals), self._standing(entry), in_search, entry.trial

        entries = [entry for finalists in self._finalists.values() for entry in finalists]
        return min(entries, key=order).trial

    def _winner(self, arm: Arm) -> Entry:
        """Choose the best mean, or the rival's other settings if they are as good within noise.

        Winners that share their other settings need no twins, and give a narrower interval.
        """
        best = self._best_entry(arm)
        beside = self._beside_rival(arm)
        if beside is None:
            return best
        *flaws, score = self._standing(beside)
        *best_flaws, best_score = self._standing(best)
        tolerance = self._noise(arm) * math.sqrt(2 / NETWORKS)
        return beside if (flaws, score) <= (best_flaws, best_score + tolerance) else best

    def _best_entry(self, arm: Arm) -> Entry:
        return min(self._entries[arm], key=self._standing)

    def _first_round(self, arm: Arm) -> list[Entry]:
        entries = list(self._finalists[arm])
        if arm == BASELINE:
            for finalists in self._finalists.values():
                params = transplant(self._design, finalists[0].params, {}, self._design.methods)
                entries.append(Entry(trial=entries[0].trial, params=params))
        return entries

    def _beside_rival(self, arm: Arm) -> Entry | None:
        """Give the arm's best strengths the other settings of the winner it is compared with."""
        rival = _rival(arm)
        if arm == BASELINE or rival not in self._finalists:
            return None
        best = self._best_entry(arm)
        keys = [arm.method] if arm.kind == "all_but" and arm.method else [*self._design.methods]
        params = transplant(self._design, self._winner(rival).params, best.params, keys)
        return Entry(trial=best.trial, params=params) if self._design.admits(arm, params) else None

    def _complete(self, entry: Entry) -> list[Outcome]:
        outcomes = self._outcomes[identity(without_refit(entry.params))]
        return [outcome for outcome in outcomes if outcome.state == "complete"]

    def _standing(self, entry: Entry) -> tuple[float, float, float]:
        """Return a sort key: the share of seeds lost, the excess over limits, and the score."""
        done = self._complete(entry)
        if not done:
            return 1, math.inf, math.inf
        mean = done[0].model_copy(
            update={
                "scores": mean_scores([outcome.scores for outcome in done]),
                "epochs": statistics.fmean(outcome.epochs for outcome in done),
            }
        )
        beyond_limits, score, *_ = rank(mean, self._goals)
        return 1 - len(done) / self.seeds(entry), beyond_limits, score

    def _noise(self, arm: Arm) -> float:
        """Estimate the deviation between seeds. An ensemble has one score, so asks its rival."""
        for entries in (self._finalists[arm], [self._winner(_rival(arm))]):
            metric = self._goals[0].metric
            samples = [[each.measured(metric) for each in self._complete(e)] for e in entries]
            if variances := [statistics.variance(scores) for scores in samples if len(scores) > 1]:
                return math.sqrt(statistics.fmean(variances))
        return 0.0


def _rival(arm: Arm) -> Arm:
    return ALL if arm.kind == "all_but" else BASELINE


def recommended(header: Header, trials: Sequence[Trial], status: Status) -> Trial | None:
    """Return the trial to recommend. Without a comparison, it is the best of the search."""
    if choice := status.choices.get(0):
        return trials[choice.recommended]
    return best_trial(trials, header.goals)
