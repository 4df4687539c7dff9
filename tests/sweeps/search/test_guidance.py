"""Points to try first, warm starts, several goals, the other samplers, and pruning's rivals."""

import statistics

import pytest

from sweeps import BadInput
from sweeps.records import Goal, Outcome, Trial
from sweeps.records.spec import CompareSpec, PruneSpec, SearchSpec
from sweeps.search.arms import arm_spaces
from sweeps.search.pruning import halving_for
from sweeps.search.warm_start import earlier_trials
from sweeps.search.waves import Waves
from sweeps.spec.params import resolve
from sweeps.verdict.ranking import pareto_front, rank
from tests.tables import a_trial

ONE = [Goal(metric="a", direction="min")]
TWO = [*ONE, Goal(metric="b", direction="max")]
SQUARE = {"x": {"min": 0, "max": 1}, "y": {"min": 0, "max": 1}}


def arms_of(params):
    arms = arm_spaces(resolve(None, params, {}), CompareSpec())
    return {arm.name: space for arm, space in arms.items()}


def bowl(p):
    return {"a": (p["x"] - 0.3) ** 2 + (p["y"] - 0.7) ** 2}


def search(params=SQUARE, score=bowl, goals=ONE, first=(), earlier=(), **options):
    waves, trials = Waves(arms_of(params), SearchSpec(**options), goals, 0, 1, first, earlier), []
    while proposals := waves.ask(trials):
        for p in proposals:
            outcome = Outcome(state="complete", scores=score(p.params))
            ended = {"value": outcome.scores["a"], "outcome": outcome}
            trials.append(Trial(number=len(trials), pack=0, asked=0, **ended, **vars(p)))
    return trials


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_each_arm_starts_with_as_much_of_the_first_points_as_it_varies(sampler):
    params = {"x": {"min": 1e-3, "max": 1, "log": True}, "y": {"min": 0.1, "max": 1, "off": 0}}
    trials = search(params, first=[{"x": 0.03, "y": 0.3}, {"x": 0.07}], sampler=sampler, trials=4)
    by_arm = {arm: [t.params for t in trials if t.arm == arm] for arm in ("baseline", "y", "all")}
    assert by_arm["y"][0] == by_arm["all"][0] == {"x": 0.03, "y": 0.3}
    assert by_arm["baseline"][:2] == [{"x": 0.03, "y": 0}, {"x": 0.07, "y": 0}]
    assert len(trials) == 12


def test_a_first_point_moves_to_the_front_of_a_grid_and_runs_once():
    trials = search({"x": [0, 1, 2], "y": 0}, first=[{"x": 2}], sampler="grid")
    assert [trial.params["x"] for trial in trials] == [2, 0, 1]


def test_a_wider_range_starts_from_the_earlier_best_and_searches_near_it():
    before, wider = search(trials=48), {key: {"min": -5, "max": 5} for key in SQUARE}
    earlier = earlier_trials("before", before, ONE, arms_of(wider))
    warm, cold = search(wider, earlier=earlier, trials=16), search(wider, trials=16)
    assert warm[0].params == min(before, key=lambda trial: trial.value).params
    assert (
        statistics.median(t.value for t in warm[8:])
        < statistics.median(t.value for t in cold[8:]) / 3
    )


def test_a_warm_start_that_teaches_nothing_is_refused():
    before = search(trials=4)
    with pytest.raises(BadInput, match="none of the 4 complete trials"):
        earlier_trials("before", before, ONE, arms_of({"x": {"min": 2, "max": 3}}))
    with pytest.raises(BadInput, match="did not measure 'b'"):
        earlier_trials("before", before, TWO, arms_of(SQUARE))


def test_a_gp_closes_in_on_the_optimum_and_repeats_itself():
    trials = search(sampler="gp", trials=19)
    assert min(t.value for t in trials[16:]) < min(t.value for t in trials[:16])
    assert trials == search(sampler="gp", trials=19)


@pytest.mark.parametrize("sampler", ["nsga2", "tpe"])
def test_several_goals_draw_the_search_to_their_front(sampler):
    def trade(p):
        return {"a": p["x"] + 3 * p["y"], "b": p["x"] - 3 * p["y"]}

    trials = search(score=trade, goals=TWO, sampler=sampler, trials=112)
    assert statistics.median(t.params["y"] for t in trials[80:]) < 0.2
    assert len(pareto_front(trials, TWO)) > 5


def test_the_front_has_no_beaten_trial_and_the_limits_choose_among_it():
    scores = [(3, 9), (1, 2), (2, 5), (2, 4), (1, 2), (4, 9)]
    trials = [a_trial(n, scores={"a": a, "b": b}) for n, (a, b) in enumerate(scores)]
    assert [trial.number for trial in pareto_front(trials, TWO)] == [1, 2, 0]
    for limit, chosen in ((None, 1), (4, 2), (100, 0)):
        goals = [*ONE, Goal(metric="b", direction="max", limit=limit)]
        assert min(trials, key=lambda t, goals=goals: rank(t.outcome, goals)).number == chosen


def test_a_pack_is_ranked_against_its_own_arm_in_waves_that_it_has_waited_for():
    past = [("a", 0, [1, 2]), ("a", 0, [3]), ("b", 0, [4]), ("a", 1, [5]), ("a", 2, [])]
    trials = [a_trial(0, rungs=r).model_copy(update={"arm": a, "wave": w}) for a, w, r in past]
    for pack, expected in (
        (trials[:1], []),
        (trials[3:4], [[1, 3], [2]]),
        (trials[4:], [[1, 3], [2]]),
    ):
        assert halving_for(pack, trials, PruneSpec()).earlier == {"a": expected}
    waves = Waves(arms_of(SQUARE), SearchSpec(sampler="random", prune=True), ONE, 0)
    pending = [Trial(number=0, pack=0, asked=0, **vars(p)) for p in waves.ask([])]
    assert len(pending) == 8 and waves.ask(pending) == []
