import itertools
import math
import statistics
from collections import Counter

import pytest

from sweeps.records import Goal, Outcome, Trial
from sweeps.records.spec import SearchSpec
from sweeps.search.waves import Waves, wave_sizes
from sweeps.spec.space import Space
from tests.tables import a_trial, axes_of

RANGES = {"lr": {"min": 1e-5, "max": 1, "log": True}, "dropout": {"min": 0, "max": 0.9}}
SAMPLERS = ["tpe", "qmc", "random", "nsga2"]


def bowl(params):
    return (math.log10(params["lr"]) + 3) ** 2 + (5 * params.get("dropout", 0) - 1) ** 2


def goals(direction="min"):
    return [Goal(metric="loss", direction=direction)]


def waves_of(params, seed=0, direction="min", **search):
    return Waves({"all": Space(axes_of(params))}, SearchSpec(**search), goals(direction), seed)


def ask(waves, trials):
    proposals = waves.ask(trials)
    trials += [
        Trial(number=len(trials) + n, pack=0, asked=0, **vars(p)) for n, p in enumerate(proposals)
    ]
    return proposals


def tell(trials, objective=bowl):
    for trial in trials:
        value = objective(trial.params)
        outcome = Outcome(state="diverged" if value is None else "complete")
        trials[trial.number] = trial.model_copy(update={"value": value, "outcome": outcome})


def search(params=RANGES, history=(), objective=bowl, eager=False, **options):
    """With `eager`, waves are asked as early as they can be, and otherwise as late."""
    waves, trials = waves_of(params, **options), list(history)
    while not waves.exhausted:
        while ask(waves, trials) and eager:
            pass
        tell(trials, objective)
    return trials


def points(trials):
    return [tuple(trial.params.items()) for trial in trials]


def test_small_waves_start_at_four_and_reach_their_cap_with_the_trials_asked():
    sizes = list(itertools.islice(wave_sizes(SearchSpec(wave=64), small=True), 120))
    assert sizes[:16] == [4] * 16 and sizes == sorted(sizes)
    assert 1024 <= sum(sizes[: sizes.index(64)]) < 1024 + 64
    assert next(wave_sizes(SearchSpec(sampler="random", wave=64), small=True)) == 8


def test_a_wave_larger_than_the_sampler_is_asked_for_is_still_guided_and_distinct():
    options = SearchSpec(wave=4800, trials=1200)
    waves, trials = Waves({"all": Space(axes_of(RANGES))}, options, goals(), 0, small=True), []
    while ask(waves, trials):
        tell(trials)
    first, last = ([t for t in trials if t.wave == wave] for wave in (0, 2))
    assert len(set(points(trials))) == 1200 and len(last) > 256
    blind, near = (statistics.median(t.value for t in part) for part in (first, last[128:]))
    assert near < blind / 2


def test_waves_grow_up_to_their_cap_and_the_budget_cuts_the_last():
    sizes = Counter(trial.wave for trial in search(sampler="random", trials=100, wave=20))
    assert list(sizes.values()) == [8, 8, 16, 16, 20, 20, 12]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_points_depend_on_the_seed_and_not_on_timing(sampler):
    late = points(search(sampler=sampler, trials=40))
    assert late == points(search(sampler=sampler, trials=40, eager=True))
    assert not set(late) & set(points(search(sampler=sampler, trials=40, seed=1)))


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("first", [5, 16, 21])
def test_extending_gives_the_points_of_one_longer_search(sampler, first):
    extended = search(history=search(sampler=sampler, trials=first), sampler=sampler, trials=40)
    assert points(extended) == points(search(sampler=sampler, trials=40))
    assert len(set(points(extended))) == 40


@pytest.mark.parametrize(("sampler", "asked"), [("tpe", 16), ("qmc", 64), ("random", 64)])
def test_only_tpe_waits_for_results_and_it_lags_by_one_wave(sampler, asked):
    waves, trials = waves_of(RANGES, sampler=sampler, trials=64), []
    while ask(waves, trials):
        pass
    assert len(trials) == asked


@pytest.mark.parametrize("sampler", [*SAMPLERS, "grid"])
def test_a_finite_space_ends_once_every_point_has_run(sampler):
    finite = {"lr": [0.1, 0.01, 0.001], "optimizer": ["adamw", "sgd"], "momentum": [0, 0.5, 0.9]}
    trials = search({**finite, "patience": {"min": 1, "max": 3}}, sampler=sampler, trials=500)
    assert len(trials) == len(set(points(trials))) == 3 * (1 + 3) * 3


@pytest.mark.parametrize("sampler", [*SAMPLERS, "grid"])
def test_a_space_of_one_point_is_one_trial(sampler):
    assert len(search({"lr": 0.1}, sampler=sampler)) == 1


@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
def test_tpe_closes_in_on_the_optimum(direction, sign):
    trials = search(trials=80, direction=direction, objective=lambda p: sign * bowl(p))
    early, late = (
        statistics.median(bowl(t.params) for t in part) for part in (trials[:16], trials[48:])
    )
    assert late < early / 2


def test_tpe_learns_to_avoid_a_region_that_diverges():
    trials = search(trials=96, objective=lambda p: None if p["lr"] > 0.003 else p["dropout"])
    early, late = (
        statistics.mean(t.value is None for t in part) for part in (trials[:16], trials[48:])
    )
    assert late < early / 2


def test_without_time_for_a_wave_all_arms_stop_at_the_one_before():
    space = Space(axes_of({"lr": {"min": 0.001, "max": 0.1}}))
    waves = Waves({"a": space, "b": space}, SearchSpec(sampler="qmc", time_limit=1), goals(), 0)
    trials = []
    while asked := waves.ask(trials, lambda more, had=trials: len(had) + more <= 70):
        trials += [a_trial(0).model_copy(update=vars(proposal)) for proposal in asked]
    assert waves.exhausted and waves.budget == 32
    assert [t.arm for t in trials].count("a") == 32 and len(trials) == 64
