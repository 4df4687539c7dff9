"""The points of one arm: those to try first, then a sampler's."""

import itertools
import operator
import random
import statistics
from collections.abc import Iterable, Iterator, Sequence

from regmodels.randomness import derive
from sweeps.records import Earlier, Goal, Params, Point, Trial, identity
from sweeps.records.spec import LEARNING_SAMPLERS
from sweeps.search.draws import Draws
from sweeps.search.studies import Told, guided_points
from sweeps.search.warm_start import in_space
from sweeps.spec import limits
from sweeps.spec.space import Space

# Repeats in a row after which a sampler is taken to have nothing new to offer.
_GUIDED_REPEATS = 8
_BLIND_REPEATS = 200
# A sampler's cost grows with its history. TPE takes the best 25 as good; the rest are sampled.
_BEST_TOLD = 25
_MOST_TOLD = 250
# A sampler takes milliseconds for each point. A wave's further points are drawn near its first.
_MOST_ASKED = 128

Candidate = tuple[Point, Params]


class ArmSampler:
    """Proposes points that the arm has not run, as a function of its seed and its trials alone."""

    def __init__(
        self,
        space: Space,
        sampler: str,
        goals: Sequence[Goal],
        seed: int,
        draws: Draws,
        first: Sequence[Params] = (),
        earlier: Sequence[Earlier] = (),
    ) -> None:
        self._space = space
        self._sampler = sampler
        self._goals = goals
        self._seed = seed
        self._identities: dict[int, str] = {}  # By the trial's number.
        self._blind = self._distinct(self._decoded(self._blind_points(draws)), set())
        fillers = draws.fillers(space)
        known = in_space(earlier, space)
        self._first = [self._complete(params, fillers) for params in first]
        if known:
            self._first.append(self._complete(known[0].params, fillers))
        self._earlier = [
            Told(self._complete(e.params, fillers)[0], self._signed(e.values)) for e in known
        ]

    def ask(self, wave: int, count: int, trials: Sequence[Trial]) -> list[Candidate]:
        """Propose up to `count` points for `wave`; fewer once a finite space is used up."""
        before = [trial for trial in trials if trial.wave < wave]
        guided = self._distinct(
            self._decoded(self._guided(wave, before)), self._keys(before), _GUIDED_REPEATS
        )
        candidates = itertools.chain(self._first, guided, self._blind)
        return list(itertools.islice(self._distinct(candidates, self._keys(trials)), count))

    def next_points(self, trials: Sequence[Trial]) -> list[Candidate]:
        """List the points to try first that are left, and then the next that ignores results.

        Unlike `ask`, it uses nothing up, so the caller may pass over any of them.
        """
        self._blind, ahead = itertools.tee(self._blind)
        tried = self._keys(trials)
        first = [*self._distinct(self._first, tried)]
        return [*first, *itertools.islice(self._distinct(ahead, tried), 1)]

    def _keys(self, trials: Sequence[Trial]) -> set[str]:
        for trial in trials:
            if trial.number not in self._identities:
                self._identities[trial.number] = identity(trial.params)
        return {self._identities[trial.number] for trial in trials}

    def _complete(self, params: Params, fillers: Iterator[Point]) -> Candidate:
        """Build a candidate from `params`. Missing keys are drawn, and so is a method left off."""
        if not self._space.admits(params):
            params = {key: x for key, x in params.items() if key != self._space.method}
        located = self._space.locate(params)
        point = next(fillers) | located
        exact = {key: params[key] for key in located if self._space.axes[key].is_continuous}
        return point, self._space.params(point, exact)

    def _blind_points(self, draws: Draws) -> Iterator[Point]:
        """Give a fixed sequence of points that ignores results. It also opens a guided search."""
        if self._sampler == "grid":
            yield from self._space.grid()
            return
        drawn = self._decoded(draws.points(self._space, self._sampler))
        yield from (point for point, _ in self._distinct(drawn, set(), _BLIND_REPEATS))
        if self._space.size <= limits.GRID_POINTS:
            rest = list(self._space.grid())
            random.Random(self._seed % 2**32).shuffle(rest)
            yield from rest

    def _guided(self, wave: int, before: Sequence[Trial]) -> Iterator[Point]:
        """Give the points of a sampler that learns. Even a warm start's first wave has none."""
        if self._sampler not in LEARNING_SAMPLERS or not wave:
            return
        # The wave before counts as running even if it has ended: timing must not matter.
        seen = [trial for trial in before if trial.wave <= wave - 2 and not trial.is_skipped]
        told = self._earlier + [self._told(trial) for trial in seen]
        running = [trial.point for trial in before if trial.wave > wave - 2]
        told = _thinned_history(told, random.Random(derive(self._seed, "history", wave)))
        seed = derive(self._seed, wave) % 2**32
        if len(running) > _MOST_ASKED:
            running = random.Random(seed).sample(running, _MOST_ASKED)
        guided = guided_points(self._sampler, self._space, told, running, seed)
        asked = []
        for point in itertools.islice(guided, _MOST_ASKED):
            asked.append(point)
            yield point
        yield from _near(asked, self._space, random.Random(seed))

    def _told(self, trial: Trial) -> Told:
        if trial.value is None:
            return Told(trial.point, rungs=trial.outcome.rungs if trial.state == "pruned" else ())
        further = (trial.outcome.measured(goal.metric) for goal in self._goals[1:])
        return Told(trial.point, self._signed([trial.value, *further]))

    def _signed(self, values: Sequence[float]) -> list[float]:
        return [goal.sign * value for goal, value in zip(self._goals, values, strict=True)]

    def _decoded(self, points: Iterable[Point]) -> Iterator[Candidate]:
        return ((point, self._space.params(point)) for point in points)

    def _distinct(
        self, candidates: Iterable[Candidate], seen: set[str], most_repeats: float = float("inf")
    ) -> Iterator[Candidate]:
        """Skip the candidates that have been seen, and those that have the arm's method off."""
        repeats = 0
        for point, params in candidates:
            key = identity(params)
            if key not in seen and self._space.admits(params):
                seen.add(key)
                repeats = 0
                yield point, params
            else:
                repeats += 1
                if repeats >= most_repeats:
                    return


def _near(points: Sequence[Point], space: Space, source: random.Random) -> Iterator[Point]:
    """Draw from a kernel density over `points`, with Scott's bandwidth in each range."""
    ranges = [key for key, axis in space.varied.items() if axis.low is not None]
    if not points or not ranges:
        return
    factor = len(points) ** (-1 / (len(ranges) + 4))
    widths = {key: factor * statistics.pstdev(point[key] for point in points) for key in ranges}
    while True:
        centre = source.choice(points)
        moved = {key: source.gauss(centre[key], width) for key, width in widths.items()}
        # A coordinate that has left [0, 1] is reflected back into it.
        yield centre | {key: abs((x + 1) % 2 - 1) for key, x in moved.items()}


def _thinned_history(told: list[Told], source: random.Random) -> list[Told]:
    """Keep the best trials, those that no other beats in all goals, and a sample of the rest."""
    if len(told) <= _MOST_TOLD:
        return told
    told = sorted(told, key=lambda each: (not each.values, each.values))
    kept = told[:_BEST_TOLD]
    rest = []
    for each in told[_BEST_TOLD:]:
        beaten = any(all(map(operator.le, other.values, each.values)) for other in kept)
        if beaten or len(kept) >= _MOST_TOLD:
            rest.append(each)
        else:
            kept.append(each)
    return kept + source.sample(rest, _MOST_TOLD - len(kept))
