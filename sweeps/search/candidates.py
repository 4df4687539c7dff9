"""The points of one arm that the model of the score chooses among."""

import functools
import random
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from regmodels.randomness import derive
from sweeps.records import Params, Point, Trial
from sweeps.search.features import Features
from sweeps.search.surrogate import Floats, Surrogate
from sweeps.spec.space import Space

_DRAWN_FOR_A_KEY = 128
_MOST_DRAWN = 1024
_LEADERS = 3  # The best trials of all arms, around which further points are drawn.
_NEIGHBOURS = 12
_STEP = 0.12  # The deviation of a neighbour, as a share of each range.


class Candidates:
    def __init__(self, space: Space, features: Features, seed: int) -> None:
        self._space = space
        self._features = features
        self._seed = seed

    @functools.cached_property
    def drawn(self) -> list[Params]:
        """Random points, or all of them if there are few."""
        space = self._space
        source = random.Random(derive(self._seed, "candidates"))
        count = min(_DRAWN_FOR_A_KEY * max(len(space.varied), 1), _MOST_DRAWN)
        if space.size <= count:
            return self._admitted(space.grid())
        return self._admitted(space.draw(source) for _ in range(count))

    @functools.cached_property
    def _drawn_inputs(self) -> Floats:
        return self._features.of(self.drawn)

    def ranked(
        self,
        model: Surrogate,
        seen: Sequence[Trial],
        running: Sequence[Trial],
        own: Sequence[Trial],
    ) -> Iterator[Params]:
        """List points by how much they are expected to improve on the arm's `own` trials."""
        near = self._admitted(self._near_leaders(model, seen, own))
        inputs = np.concatenate([self._drawn_inputs, self._features.of(near)])
        best = float(model.mean(self._inputs(own) if own else inputs).min())
        promise = model.expecting(self._inputs(running)).improvement(inputs, best)
        points = [*self.drawn, *near]
        return (points[place] for place in np.argsort(-promise, kind="stable"))

    def _near_leaders(
        self, model: Surrogate, seen: Sequence[Trial], own: Sequence[Trial]
    ) -> Iterator[Point]:
        space = self._space
        source = random.Random(derive(self._seed, "neighbours", len(seen)))
        ranked = [
            seen[place] for place in np.argsort(model.mean(self._inputs(seen)), kind="stable")
        ]
        numbers = {trial.number for trial in own}
        best_own = [trial for trial in ranked if trial.number in numbers][:1]
        for leader in (*ranked[:_LEADERS], *best_own):
            for _ in range(_NEIGHBOURS):
                drawn = space.draw(source)
                point = drawn | space.locate(leader.params)
                for key, axis in space.varied.items():
                    if axis.low is not None:
                        point[key] = min(max(source.gauss(point[key], _STEP), 0), 1)
                    elif source.random() < 1 / len(point):
                        point[key] = drawn[key]
                yield point

    def _inputs(self, trials: Sequence[Trial]) -> Floats:
        return self._features.of(trial.params for trial in trials)

    def _admitted(self, points: Iterable[Point]) -> list[Params]:
        return [params for params in map(self._space.params, points) if self._space.admits(params)]
