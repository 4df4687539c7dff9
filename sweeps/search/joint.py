"""One search for all arms: a trial of one arm teaches the others, through one model of the score.

It opens with combinations that are drawn without the model, since methods can gain together where
none does alone. Then the arms take turns, and each tries the point with the largest expected
improvement. A trial is chosen without the results of the latest ones, up to the room's `window`.
So that many can train at once, and timing changes nothing.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from regmodels.randomness import derive
from sweeps.records import ALL, Header, Params, Trial, identity
from sweeps.search.arms import may_leave_off
from sweeps.search.candidates import Candidates
from sweeps.search.draws import SharedDraws
from sweeps.search.knowledge import Knowledge
from sweeps.search.pruning import last_wave_seen
from sweeps.search.room import Room
from sweeps.search.samplers import ArmSampler
from sweeps.search.waves import Proposal
from sweeps.spec.space import Space

# The opening has so many trials for each swept key, and at most this share of the search.
_OPENING_FOR_A_KEY = 2
_OPENING_SHARE = 0.26
_FEWEST_SEEN = 4


class JointSearch:
    def __init__(
        self,
        header: Header,
        spaces: Mapping[str, Space],
        first: Sequence[Params],
        room: Room,
        is_hurried: bool = False,
    ) -> None:
        """`spaces` has the arms to search.

        If the time may run out, the search `is_hurried`, and first gives each arm one trial.
        """
        self.budget: int | None = None
        self.exhausted = False
        design, seed = header.design, header.spec.seed
        self._room = room
        self._dearest = {arm: room.most_for(space) for arm, space in spaces.items()}
        self._is_hurried = is_hurried
        self._prunes = bool(header.spec.search.prune)
        self._knowledge = Knowledge(design, header.goal)
        self._written = spaces
        # With one method there is no combination, and both arms open.
        self._openers = [ALL.name] if ALL.name in spaces else [*spaces]
        self._blind: dict[str, ArmSampler] = {}
        self._given: dict[str, int] = {}  # How many points each arm has to try first.
        self._candidates: dict[str, Candidates] = {}
        draws = SharedDraws.of(design, seed)
        carried = design.reuse.carried if design.reuse else ()
        for place, (arm, written) in enumerate(spaces.items()):
            space = may_leave_off(written, design) if arm == ALL.name else written
            points = [*first] if arm in self._openers else []
            points += [each.params for each in carried if (each.split, each.arm) == (0, arm)]
            own = draws if arm == ALL.name else replace(draws, start=place, step=len(spaces))
            arm_seed = derive(seed, "search", arm)
            self._blind[arm] = ArmSampler(
                space, "qmc", header.goals, arm_seed, own, points, design.earlier
            )
            self._given[arm] = len(points)
            self._candidates[arm] = Candidates(space, self._knowledge.features, arm_seed)
        self._opening = _OPENING_FOR_A_KEY * draws.dimensions

    def close(self) -> None:
        self.exhausted = True

    def ask(
        self, trials: Sequence[Trial], has_time_for: Callable[[int], bool] = lambda trials: True
    ) -> list[Proposal]:
        if self._left(trials) < 1:
            self.close()
        if self.exhausted or self._must_wait(trials):
            return []
        proposals: list[Proposal] = []
        asked = [*trials]
        while len(proposals) < self._room.together and self._left(asked) > 0:
            proposal = self._next(asked, self._left(asked))
            if proposal is None:
                break
            proposals.append(proposal)
            asked.append(Trial(number=len(asked), pack=0, asked=0, **vars(proposal)))
        if not proposals:
            self.close()
        return proposals

    def _left(self, trials: Sequence[Trial]) -> int:
        return self._room.size - sum(map(self._room.taken_by, trials))

    def _must_wait(self, trials: Sequence[Trial]) -> bool:
        needed = self._seen(trials)
        if self._prunes:
            last = last_wave_seen(self._wave(trials))
            needed = [*needed, *(trial for trial in trials if trial.wave <= last)]
        return any(trial.state == "pending" for trial in needed)

    def _wave(self, trials: Sequence[Trial]) -> int:
        return len(_chosen(trials)) // (self._room.window // 2)

    def _seen(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """Leave out the latest trials, with those that are read off them."""
        chosen = _chosen(trials)
        together = self._room.together
        count = max((len(chosen) // together + 1) * together - self._room.window, 0)
        return trials[: chosen[count].number] if chosen[count:] else trials

    def _next(self, trials: Sequence[Trial], room: int) -> Proposal | None:
        """Find the best new point that there is `room` for, in the arm whose turn it is."""
        tried = {identity(trial.params) for trial in trials}
        lacking = self._written.keys() - {trial.arm for trial in trials if not trial.is_skipped}
        chosen = _chosen(trials)
        opening = self._opening_trials(chosen)
        for arm in self._turns(chosen, opening, lacking):
            # Every arm needs a trial to have a winner, even one that repeats another arm's.
            most = room - sum(self._dearest[other] for other in lacking - {arm})
            for params in self._offers(arm, trials, is_opening=opening > len(chosen)):
                is_wanted = identity(params) not in tried or arm in lacking
                if is_wanted and self._room.price(params) <= most:
                    written = self._written[arm]
                    point = dict.fromkeys(written.varied, 0) | written.locate(params)
                    return Proposal(0, arm, self._wave(trials), point, params)
        return None

    def _opening_trials(self, trials: Sequence[Trial]) -> int:
        """Count the trials of the opening, which ends sooner where they are costly."""
        room = _OPENING_SHARE * self._room.size
        for count, trial in enumerate(trials[: self._opening], 1):
            room -= max(self._room.taken_by(trial), 1)
            if room < 1:
                return count
        return self._opening

    def _turns(self, trials: Sequence[Trial], opening: int, lacking: set[str]) -> list[str]:
        """Order the arms by whose turn it is. After the opening, `all` gets a third."""
        counts = Counter(trial.arm for trial in trials)
        later = Counter(trial.arm for trial in trials[opening:])
        weight_of_all = (len(self._written) - 1) / 2

        def turn(arm: str) -> tuple[int, float]:
            if counts[arm] < self._given[arm]:
                return 0, counts[arm]
            if self._is_hurried and arm in lacking:
                return 1, 0
            if len(trials) < opening and arm in self._openers:
                return 2, counts[arm]
            return 3, (later[arm] + 1) / weight_of_all if arm == ALL.name else later[arm] + 0.5

        return sorted(self._written, key=turn)

    def _offers(self, arm: str, trials: Sequence[Trial], is_opening: bool) -> Iterator[Params]:
        """List the points that an arm might try next, the most promising first."""
        own = [trial for trial in trials if trial.arm == arm]
        seen = self._seen(trials)
        scored = sum(trial.value is not None for trial in _chosen(seen))
        knows_enough = len(_chosen(seen)) >= _FEWEST_SEEN and scored > 1
        if is_opening or len(_chosen(own)) < self._given[arm] or not knows_enough:
            yield from (params for _, params in self._blind[arm].next_points(own))
        if knows_enough:
            model = self._knowledge.latest(seen)
            yield from self._candidates[arm].ranked(model, seen, trials[len(seen) :], own)
        else:
            yield from self._candidates[arm].drawn


def _chosen(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial.is_read_off]
