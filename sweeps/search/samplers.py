"""Points for one arm from Optuna's samplers. Studies live in memory and are rebuilt at will."""

import itertools
import random
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, QMCSampler, RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from regmodels.randomness import derive
from sweeps import limits
from sweeps.records import Axis, Direction, Params, Point, Trial
from sweeps.spec.space import Space

# Repeats in a row after which a sampler is taken to have nothing new to offer.
_TPE_REPEATS = 8
_BLIND_REPEATS = 200
# TPE's cost grows with its history. It takes the best 25 as good; a sample does for the rest.
_BEST_TOLD = 25
_MOST_TOLD = 250


class ArmSampler:
    """Proposes points that the arm has not run, as a function of its seed and its trials alone."""

    def __init__(self, space: Space, sampler: str, direction: Direction, seed: int) -> None:
        self._space, self._sampler, self._direction, self._seed = space, sampler, direction, seed
        self._distributions = distributions(space)
        self._blind = self._distinct(self._blind_points(), set())

    def ask(self, wave: int, count: int, trials: Sequence[Trial]) -> list[Point]:
        """Up to `count` points for `wave`; fewer once a finite space is used up."""
        points: Iterator[Point] = self._blind
        if self._sampler == "tpe" and any(t.wave <= wave - 2 for t in trials):
            earlier = [trial for trial in trials if trial.wave < wave]
            guided = self._distinct(self._tpe_points(wave, earlier), _keys(earlier), _TPE_REPEATS)
            points = itertools.chain(guided, points)
        return list(itertools.islice(self._distinct(points, _keys(trials)), count))

    def _blind_points(self) -> Iterator[Point]:
        """One fixed sequence that ignores results. It also opens a TPE search, evenly spread."""
        if self._sampler == "grid":
            yield from self._space.grid()
            return
        seed = self._seed % 2**32
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            sampler = (
                RandomSampler(seed)
                if self._sampler == "random"
                else QMCSampler(scramble=True, seed=seed, warn_independent_sampling=False)
            )
        yield from self._distinct(self._asks(self._study(sampler)), set(), _BLIND_REPEATS)
        if self._space.size <= limits.GRID_POINTS:
            rest = list(self._space.grid())
            random.Random(seed).shuffle(rest)
            yield from rest

    def _tpe_points(self, wave: int, earlier: Sequence[Trial]) -> Iterator[Point]:
        study = self._study(TPESampler(seed=derive(self._seed, wave) % 2**32, n_startup_trials=1))
        worst = float("inf") if self._direction == "min" else float("-inf")
        for trial in self._remembered(wave, earlier):
            # The wave before counts as running even if it has ended: timing must not matter.
            # A trial without a value is told as the worst, since TPE cannot see failed ones.
            told = trial.wave <= wave - 2
            study.add_trial(
                create_trial(
                    state=TrialState.COMPLETE if told else TrialState.RUNNING,
                    value=(worst if trial.value is None else trial.value) if told else None,
                    params=trial.point,
                    distributions=self._distributions,
                )
            )
        return self._asks(study)

    def _remembered(self, wave: int, earlier: Sequence[Trial]) -> list[Trial]:
        told = [trial for trial in earlier if trial.wave <= wave - 2]
        if len(told) > _MOST_TOLD:
            sign = 1 if self._direction == "min" else -1
            told.sort(key=lambda trial: (trial.value is None, sign * (trial.value or 0)))
            source = random.Random(derive(self._seed, "history", wave))
            told[_BEST_TOLD:] = source.sample(told[_BEST_TOLD:], _MOST_TOLD - _BEST_TOLD)
        return told + [trial for trial in earlier if trial.wave > wave - 2]

    def _study(self, sampler: BaseSampler) -> optuna.Study:
        return quiet_study(sampler, self._direction)

    def _asks(self, study: optuna.Study) -> Iterator[Point]:
        while True:
            yield study.ask(self._distributions).params

    def _distinct(
        self, points: Iterable[Point], seen: set[Hashable], most_repeats: float = float("inf")
    ) -> Iterator[Point]:
        repeats = 0
        for point in points:
            if (key := _key(self._space.params(point))) not in seen:
                seen.add(key)
                repeats = 0
                yield point
            elif (repeats := repeats + 1) >= most_repeats:
                return


def quiet_study(sampler: BaseSampler, direction: Direction) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        lowest = direction == "min"
        return optuna.create_study(sampler=sampler, direction="minimize" if lowest else "maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)


def distributions(space: Space) -> dict[str, BaseDistribution]:
    return {key: _distribution(axis) for key, axis in space.varied.items()}


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.low is not None:
        return FloatDistribution(0, 1)
    if any(isinstance(value, str) for value in axis.values):
        return CategoricalDistribution(range(len(axis.values)))
    return IntDistribution(0, len(axis.values) - 1)


def _key(params: Params) -> Hashable:
    return frozenset(params.items())


def _keys(trials: Iterable[Trial]) -> set[Hashable]:
    return {_key(trial.params) for trial in trials}
