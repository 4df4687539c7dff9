"""Divides a budget among the stages, and divides what is added when it is raised."""

import math

from sweeps.driver.bill import Costs
from sweeps.driver.shared_search import MOST_JOINT
from sweeps.errors import BadKey
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Allotment, Bill, FreshRun, Gain, identity
from sweeps.records.spec import FUNCTION_WAVE, SearchSpec, SweepSpec

_FOR_EACH_METHOD = 15
_FEWEST_METHODS = 4
# Each winner gets so many fresh seeds, and its part of this share of the budget.
_FIRST_SEEDS = 1.3
_VERDICT_SHARE = 0.3
_MOST_FOR_THE_VERDICT = 0.48
_FEWEST_TRIALS = 2  # Of each arm.
_SEEDS_FOR_ALL_TWINS = 7
# A further search is worth it only if the verdict on new winners can get so many more trainings.
_RENEWAL = 1.5
# A verdict counts as settled if it would stand with an interval that is so much wider.
_SLACK = 1.25


def seeds_within(trainings: int, arms: int) -> int:
    """Choose the fresh seeds for a budget, where a training is one network."""
    return max(round(_FIRST_SEEDS + _VERDICT_SHARE * trainings / (arms + 1)), 2)


class Planner:
    """Plans one start of a sweep, after what is `stored` of its earlier ones."""

    def __init__(self, spec: SweepSpec, costs: Costs, stored: Snapshot | None) -> None:
        self._spec, self._costs, self._stored = spec, costs, stored
        self._design = costs.header.design
        self._before = stored.status.allotment if stored else None
        self._runs = stored.runs if stored else []
        self._searched = sum(trial.charge for trial in stored.trials) if stored else 0
        self._rerun = sum(run.charge for run in self._runs)
        search = spec.search
        is_plain = len(search.metric) == 1 and self._design.splits == 1
        self._is_joint = self._design.compares and is_plain and not search.is_sized
        self._arms = [arm.name for arm in self._design.searched_arms]

    def budget(self, whole: Bill) -> int | None:
        """Return the trainings to divide, or None if the sweep can run as it would without any."""
        spec, before = self._spec, self._before
        given = spec.budget.trainings
        if given:
            fits = whole.total is not None and whole.total <= given
            keeps_its_meaning = (spec.is_sized or self._stored) and not before
            return None if fits and keeps_its_meaning else given
        if before and not spec.search.is_sized and not self._stored_was_sized:
            # Asking for more seeds alone does not start a whole search in every arm.
            seeds = spec.compare.seeds if spec.compare else None
            more = self._spent + self._verdict(seeds) if seeds else 0
            return max(before.trainings, more)
        if spec.is_sized or self._stored or not self._design.compares:
            return None
        if spec.trains_itself:
            methods = max(len(self._design.methods), _FEWEST_METHODS)
            return max(_FOR_EACH_METHOD * methods, self._least)
        return whole.total if spec.budget.time else None

    def allotment(self, trainings: int) -> Allotment:
        if any(isinstance(run, FreshRun) and run.charge for run in self._runs):
            return self._raised(trainings)
        if trainings < self._least:
            raise self._too_small(trainings, self._least)
        seeds = self._seeds(trainings)
        search = trainings - self._rerun - self._verdict(seeds) - self._costs.blend
        return self._with_search(trainings, search, seeds, self._costs.blend)

    def _raised(self, trainings: int) -> Allotment:
        """Give the new part to the open verdicts, and to the search if there is enough for both."""
        assert self._stored
        room = trainings - self._spent
        blend = self._costs.blend
        earlier = self._before.seeds if self._before else self._stored.status.start.seeds
        seeds = self._seeds(trainings)
        settled, is_open = self._settled()
        # New winners should get at least as many fresh seeds as the old ones have had.
        confirmed = sum(run.charge for run in self._runs if isinstance(run, FreshRun))
        renewal = max(self._verdict(earlier), confirmed) * (_RENEWAL if is_open else 1)
        ideal = trainings - self._verdict(seeds) - blend - self._searched
        more = int(min(ideal, room - renewal - blend))
        is_asked_for_seeds = not self._spec.budget.trainings
        if more < self._one_each or is_asked_for_seeds:
            more = 0
        held = needed = self._blend_left
        if more or not self._has_chosen:
            held = blend
            needed = self._verdict(self._costs.fewest_seeds) + blend
        if room < needed:
            raise self._too_small(trainings, self._spent + needed)
        allotment = self._with_search(trainings, self._searched + more, max(seeds, earlier), held)
        look = (self._before.looks(len(self._runs)) if self._before else 1) + 1
        is_for_all = is_asked_for_seeds or not is_open
        return allotment.model_copy(update={"look": look, "settled": [] if is_for_all else settled})

    @property
    def _has_chosen(self) -> bool:
        """Say whether the winners of all trials so far have been asked for on fresh seeds."""
        assert self._stored
        trials, choices = self._stored.trials, self._stored.status.choices
        complete = sum(trial.state == "complete" for trial in trials)
        has_seen_all = sum(choice.trials for choice in choices.values()) == complete
        asked = {identity(run.params) for run in self._runs if isinstance(run, FreshRun)}
        winners = [entry for choice in choices.values() for entry in choice.winners.values()]
        is_asked = all(identity(entry.params) in asked for entry in winners)
        return has_seen_all and is_asked and all(trial.state != "pending" for trial in trials)

    @property
    def _blend_left(self) -> int:
        assert self._stored
        status = self._stored.status
        if status.state == "finished" and not status.spending.is_cut:
            return 0
        return self._before.blend_left(self._runs) if self._before else self._costs.blend

    def _settled(self) -> tuple[list[str], bool]:
        """List the arms whose verdict would stand a further look, and say if any other is open."""
        conclusion = self._stored.conclusion if self._stored else None
        if conclusion is None:
            return (self._before.settled if self._before else []), True
        gains = {result.arm.name: result.effect for result in conclusion.arms if result.effect}
        settled = [name for name, gain in gains.items() if _would_stand(gain)]
        return settled, len(settled) < len(gains)

    def _with_search(self, trainings: int, search: int, seeds: int, blend: int) -> Allotment:
        per_arm = None
        if not self._is_joint or search > MOST_JOINT:
            per_arm = self._trials_within(search)
        wave = self._spec.search.wave
        is_wave_given = wave != (FUNCTION_WAVE if self._spec.trains_itself else SearchSpec().wave)
        window = 2 * (wave if is_wave_given else max(FUNCTION_WAVE, search // 64))
        return Allotment(
            trainings=trainings,
            search=search,
            seeds=seeds if self._design.compares else 0,
            twins=self._twins(seeds),
            blend=blend,
            per_arm=per_arm,
            window=self._before.window if self._before else window,
            runs_before=len(self._runs),
        )

    def _trials_within(self, search: int) -> int:
        """Count the trials that each arm may have, where each has its own search."""
        trials = self._stored.trials if self._stored else []
        lanes = [(split, arm) for split in range(self._design.splits) for arm in self._arms]
        counts = [sum((t.split, t.arm) == lane for t in trials) for lane in lanes]

        def price(each: int) -> int:
            missing = [
                max(min(each, self._costs.spaces[arm].size) - count, 0) * self._costs.trial(arm)
                for (_, arm), count in zip(lanes, counts, strict=True)
            ]
            return int(sum(missing))

        given = self._spec.search.per_arm if self._spec.search.is_sized else None
        most = min(given or search, search)
        each = min(counts)
        while each < most and self._searched + price(each + 1) <= search:
            each += 1
        return max(each, 1)

    def _seeds(self, trainings: int) -> int:
        """Choose the fresh seeds: those that are asked for, or else a share of the budget."""
        if not self._design.compares:
            return 0
        given = self._spec.compare.seeds if self._spec.compare else None
        room = trainings - self._rerun - self._least_search - self._costs.blend
        if not given:
            room = min(room, round(_MOST_FOR_THE_VERDICT * trainings))
        winners = len(self._design.arms) - self._design.repeats_an_arm
        seeds = given or seeds_within(trainings, winners * self._design.splits)
        while seeds > self._costs.fewest_seeds and self._verdict(seeds) > room:
            seeds -= 1
        return seeds

    def _twins(self, seeds: int) -> int:
        """Count the winners that may have other settings than the baseline's."""
        others = len(self._arms) - 1
        return math.ceil(others * min(seeds, _SEEDS_FOR_ALL_TWINS) / _SEEDS_FOR_ALL_TWINS)

    def _verdict(self, seeds: int) -> int:
        twins = self._twins(seeds)
        # Only some scripts leave files to keep, and those then do with one twin less.
        is_shared = self._spec.trains_itself and self._costs.has_twins and twins > 1
        return self._costs.verdict(seeds, twins) + self._costs.keep - is_shared

    @property
    def _spent(self) -> int:
        return self._searched + self._rerun

    @property
    def _stored_was_sized(self) -> bool:
        return bool(self._stored and self._stored.status.start.spec.search.is_sized)

    @property
    def _one_each(self) -> int:
        return sum(map(self._costs.trial, self._arms)) * self._design.splits

    @property
    def _least_search(self) -> int:
        given = self._spec.search.trials or _FEWEST_TRIALS
        fewest = min(_FEWEST_TRIALS, given) if self._design.compares else 1
        costs = self._costs
        each = (min(fewest, costs.spaces[arm].size) * costs.trial(arm) for arm in self._arms)
        return max(int(sum(each)) * self._design.splits, self._searched)

    @property
    def _least(self) -> int:
        verdict = self._verdict(self._costs.fewest_seeds)
        return self._least_search + self._rerun + verdict + self._costs.blend

    def _too_small(self, trainings: int, least: int) -> BadKey:
        result = "a verdict" if self._design.compares else "a result"
        fewer = ", or sweep fewer methods" if len(self._design.methods) > 1 else ""
        return BadKey(
            "budget.trainings",
            f"{trainings:,} is too small for {result}. The least that would do is {least}. "
            f"Raise it{fewer}.",
        )


def _would_stand(gain: Gain) -> bool:
    low, high = (gain.gain + _SLACK * (end - gain.gain) for end in gain.interval)
    return gain.negligible or low > 0 or high < 0
