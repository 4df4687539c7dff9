"""One search for all arms: a trial of one arm teaches the others, through one model of the score.

Trial n is chosen from the results of the trials up to n − `window`. So that many can train at once,
and timing changes nothing.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regmodels.randomness import derive
from sweeps.records import ALL, Allotment, Design, Goal, Params, Point, Trial, identity
from sweeps.search.draws import SharedDraws
from sweeps.search.knowledge import Knowledge
from sweeps.search.pruning import last_wave_seen
from sweeps.search.samplers import ArmSampler, Candidate
from sweeps.search.surrogate import Floats, Surrogate
from sweeps.search.waves import Proposal
from sweeps.spec.space import Space

_OPENING = 2  # The trials of each arm that are drawn without the model.
# Methods can gain together where none does alone, which the model could not learn from the others.
_OPENING_OF_ALL = 5
# The recommended settings mostly come from `all`, which gets so many trials for each of the others.
_WEIGHT_OF_ALL = 2
_FEWEST_SEEN = 4
_DRAWN = 128  # The random candidates of an arm, for each key that it varies.
_MOST_DRAWN = 1024
_LEADERS = 4
_NEIGHBOURS = 12
_STEP = 0.12


class JointSearch:
    def __init__(
        self,
        design: Design,
        spaces: Mapping[str, Space],
        goal: Goal,
        seed: int,
        first: Sequence[Params],
        allotment: Allotment,
        price: Callable[[Params], int],
        prunes: bool = False,
    ) -> None:
        """`spaces` has the arms to search, and `price` counts the trainings of one trial."""
        self.budget: int | None = None
        self.exhausted = False
        self._seed = seed
        self._window = allotment.window
        self._trainings = allotment.search
        self._price = price
        self._prunes = prunes
        self._drawn_by_arm: dict[str, tuple[list[Candidate], Floats]] = {}
        self._knowledge = Knowledge(design, goal)
        self._written = spaces
        self._spaces = dict(spaces)
        if ALL.name in spaces:
            self._spaces[ALL.name] = _may_leave_off(spaces[ALL.name], design)
        self._weights = dict.fromkeys(spaces, 1) | {ALL.name: _WEIGHT_OF_ALL * (len(spaces) - 1)}
        self._blind: dict[str, ArmSampler] = {}
        self._starts: dict[str, int] = {}
        shared = SharedDraws.of(design, seed)
        carried = design.reuse.carried if design.reuse else ()
        for place, (arm, space) in enumerate(self._spaces.items()):
            is_last = place == len(spaces) - 1
            points = [*(first if is_last else first[:1])]
            points += [each.params for each in carried if (each.split, each.arm) == (0, arm)]
            draws = replace(shared, start=place, step=len(spaces))
            arm_seed = derive(seed, "search", arm)
            self._blind[arm] = ArmSampler(
                space, "qmc", [goal], arm_seed, draws, points, design.earlier
            )
            self._starts[arm] = max(len(points), _OPENING_OF_ALL if arm == ALL.name else _OPENING)

    def close(self) -> None:
        self.exhausted = True

    def ask(
        self, trials: Sequence[Trial], has_time_for: Callable[[int], bool] = lambda trials: True
    ) -> list[Proposal]:
        """Propose one trial at a time, so that none waits in a queue."""
        room = self._trainings - sum(trial.charge for trial in trials)
        if room < 1:
            self.close()
        if self.exhausted or self._must_wait(trials):
            return []
        proposal = self._next(trials, room)
        if proposal is None:
            self.close()
            return []
        return [proposal]

    def _must_wait(self, trials: Sequence[Trial]) -> bool:
        needed = self._seen(trials)
        if self._prunes:
            last = last_wave_seen(self._wave(len(trials)))
            needed = [*needed, *(trial for trial in trials if trial.wave <= last)]
        return any(trial.state == "pending" for trial in needed)

    def _next(self, trials: Sequence[Trial], room: int) -> Proposal | None:
        """Find the best new point that costs at most `room`, in the arm whose turn it is."""
        counts = Counter(trial.arm for trial in trials)

        def turn(arm: str) -> tuple[int, float]:
            past_opening = counts[arm] - _OPENING
            return min(past_opening, 0), (past_opening + 0.5) / self._weights[arm]

        tried = {identity(trial.params) for trial in trials}
        for arm in sorted(self._spaces, key=turn):
            own = [trial for trial in trials if trial.arm == arm]
            for _, params in self._candidates(arm, trials, own):
                # An arm needs a trial to have a winner, so its first may repeat another arm's.
                if (identity(params) not in tried or not own) and self._price(params) <= room:
                    written = self._written[arm]
                    located = dict.fromkeys(written.varied, 0) | written.locate(params)
                    return Proposal(0, arm, self._wave(len(trials)), located, params)
        return None

    def _wave(self, number: int) -> int:
        return number // (self._window // 2)

    def _seen(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        return trials[: max(len(trials) - self._window + 1, 0)]

    def _candidates(
        self, arm: str, trials: Sequence[Trial], own: Sequence[Trial]
    ) -> Iterator[Candidate]:
        """List the points that an arm might try next, the most promising first."""
        seen = self._seen(trials)
        knows_enough = len(seen) >= _FEWEST_SEEN and sum(t.value is not None for t in seen) > 1
        if len(own) < self._starts[arm] or not knows_enough:
            yield from self._blind[arm].next_points(own)
        if not (knows_enough and own):
            yield from self._drawn(arm)[0]
            return
        features = self._knowledge.features
        model = self._knowledge.latest(seen)
        drawn, drawn_inputs = self._drawn(arm)
        near = [*self._near_leaders(arm, model, seen, len(trials))]
        inputs = np.concatenate([drawn_inputs, features.of(params for _, params in near)])
        best = float(model.mean(features.of(trial.params for trial in own)).min())
        running = features.of(trial.params for trial in trials[len(seen) :])
        promise = model.expecting(running).improvement(inputs, best)
        candidates = [*drawn, *near]
        yield from (candidates[place] for place in np.argsort(-promise, kind="stable"))

    def _drawn(self, arm: str) -> tuple[list[Candidate], Floats]:
        """Return an arm's random candidates, with their inputs for the model."""
        if arm in self._drawn_by_arm:
            return self._drawn_by_arm[arm]
        space = self._spaces[arm]
        source = random.Random(derive(self._seed, "candidates", arm))
        count = min(_DRAWN * max(len(space.varied), 1), _MOST_DRAWN)
        points = space.grid() if space.size <= count else (space.draw(source) for _ in range(count))
        drawn = [*_admitted(space, points)]
        self._drawn_by_arm[arm] = drawn, self._knowledge.features.of(params for _, params in drawn)
        return self._drawn_by_arm[arm]

    def _near_leaders(
        self, arm: str, model: Surrogate, seen: Sequence[Trial], number: int
    ) -> Iterator[Candidate]:
        """Draw points of the arm around the best trials, of any arm."""
        space = self._spaces[arm]
        source = random.Random(derive(self._seed, "neighbours", number))
        means = model.mean(self._knowledge.features.of(trial.params for trial in seen))
        ranked = [seen[place] for place in np.argsort(means, kind="stable")]
        own = [trial for trial in ranked if trial.arm == arm]
        points = []
        for leader in (*ranked[: _LEADERS - 1], *own[:1]):
            for _ in range(_NEIGHBOURS):
                drawn = space.draw(source)
                point = drawn | space.locate(leader.params)
                for key, axis in space.varied.items():
                    if axis.low is not None:
                        point[key] = min(max(source.gauss(point[key], _STEP), 0), 1)
                    elif source.random() < 1 / len(point):
                        point[key] = drawn[key]
                points.append(point)
        return _admitted(space, iter(points))


def _admitted(space: Space, points: Iterator[Point]) -> Iterator[Candidate]:
    for point in points:
        params = space.params(point)
        if space.admits(params):
            yield point, params


def _may_leave_off(space: Space, design: Design) -> Space:
    """Let a combination do without any method, even one whose values lack its off value."""
    axes = dict(space.axes)
    for key, off in design.methods.items():
        if key in axes and off not in axes[key].values:
            axes[key] = axes[key].model_copy(update={"values": (off, *axes[key].values)})
    return Space(axes)
