"""This module builds Optuna studies over a search space. They live in memory only."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import GPSampler, NSGAIISampler, TPESampler, nsgaii
from optuna.trial import FrozenTrial, TrialState, create_trial

from sweeps.records import Axis, Goal, Point
from sweeps.spec.space import Space

_POPULATION = 16


@dataclass(frozen=True)
class Told:
    """Holds a trial that has ended. Lower is better, and `values` is empty unless it completed."""

    point: Point
    values: Sequence[float] = ()
    rungs: Sequence[float] = ()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hide Optuna's log messages and warnings within the block."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def new_study(goals: Sequence[Goal], **options: Any) -> optuna.Study:
    directions: Any = ["minimize" if goal.direction == "min" else "maximize" for goal in goals]
    with quietly():
        return optuna.create_study(directions=directions, **options)


def distributions(space: Space) -> dict[str, BaseDistribution]:
    return {key: _distribution(axis) for key, axis in space.varied.items()}


def asks(study: optuna.Study, axes: dict[str, BaseDistribution]) -> Iterator[Point]:
    """Yield points from the study's sampler, without end."""
    while True:
        with quietly():
            point = study.ask(axes).params
        yield point


def guided_points(
    sampler: str, space: Space, told: Sequence[Told], running: Sequence[Point], seed: int
) -> Iterator[Point]:
    """Yield what TPE, GP or NSGA-II proposes next, or nothing if too few trials have ended."""
    scored = [each.values for each in told if each.values]
    if not told or (sampler != "tpe" and len(scored) < 2):
        return iter(())
    # Samplers cannot see a trial that failed, so it is told as the worst. A GP needs that finite.
    worst = [max(column) for column in zip(*scored, strict=True)] or [math.inf]
    if sampler == "tpe" and len(worst) == 1:
        worst = [math.inf]
    with quietly():
        study = optuna.create_study(
            sampler=_sampler(sampler, len(told), seed), directions=["minimize"] * len(worst)
        )
    axes = distributions(space)
    study.add_trials(_frozen_trial(sampler, each, worst, axes) for each in told)
    study.add_trials(
        create_trial(state=TrialState.RUNNING, params=point, distributions=axes)
        for point in running
    )
    return asks(study, axes)


class _OneGenerationNSGAII(NSGAIISampler):
    """Treats all completed trials as the first generation, whose elite become the parents."""

    def get_population(self, study: optuna.Study, generation: int) -> list[FrozenTrial]:
        return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    def get_trial_generation(self, study: optuna.Study, trial: FrozenTrial) -> int:
        return 1


def _sampler(name: str, told: int, seed: int) -> optuna.samplers.BaseSampler:
    if name == "tpe":
        return TPESampler(seed=seed, n_startup_trials=1)
    if name == "gp":
        return GPSampler(seed=seed, n_startup_trials=1)
    return _OneGenerationNSGAII(
        population_size=min(told, _POPULATION),
        crossover=nsgaii.SBXCrossover(),
        mutation=nsgaii.PolynomialMutation(),
        seed=seed,
    )


def _frozen_trial(
    sampler: str, told: Told, worst: list[float], axes: dict[str, BaseDistribution]
) -> FrozenTrial:
    if sampler == "tpe" and told.rungs and not told.values:
        rungs = dict(enumerate(told.rungs))
        return create_trial(
            state=TrialState.PRUNED,
            params=told.point,
            distributions=axes,
            intermediate_values=rungs,
        )
    return create_trial(values=told.values or worst, params=told.point, distributions=axes)


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.low is not None:
        return FloatDistribution(0, 1)
    if any(isinstance(value, str | tuple) for value in axis.values):
        return CategoricalDistribution(range(len(axis.values)))
    return IntDistribution(0, len(axis.values) - 1)
