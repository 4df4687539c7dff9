import math
from dataclasses import replace

import pytest
from scipy import integrate, stats

from sweeps.records import Goal
from sweeps.verdict.effects import Evidence, Judge
from sweeps.verdict.estimates import Estimate

Z = stats.norm.ppf(0.975)


def estimate(gain, seeds=0.0, rows=0.0):
    return Estimate(gain, {"seeds": seeds**2, "test rows": rows**2}, freedom=1e9)


def judge(winners, credit=None, blame=None, margin=0.0, gains=1):
    evidence = Evidence(winners, credit or winners, blame or winners)
    return Judge(gains, seeds=10, rows=200).gain(evidence, margin)


def test_more_arms_widen_each_interval():
    reach = stats.norm.ppf(0.995)
    assert judge(estimate(3, seeds=1), gains=5).interval == pytest.approx((3 - reach, 3 + reach))


@pytest.mark.parametrize(("gain", "word"), [(1, "helps"), (-1, "hurts")])
def test_a_gain_that_the_twins_do_not_share_is_the_luck_of_the_search(gain, word):
    winners, nothing = estimate(gain, seeds=0.1), estimate(0, seeds=0.1)
    assert judge(winners).verdict == word
    lucky = judge(winners, nothing, nothing)
    assert (lucky.gain, lucky.verdict) == (gain, "unclear")
    assert lucky.interval == pytest.approx((min(gain, 0) - 0.1 * Z, max(gain, 0) + 0.1 * Z))


@pytest.mark.parametrize(("gain", "negligible"), [(0.0, True), (0.7, True), (0.9, False)])
def test_a_gain_is_negligible_when_its_whole_interval_is_within_the_margin(gain, negligible):
    found = judge(estimate(gain, rows=0.1), margin=1)
    assert found.negligible == negligible and not found.needs


def test_the_seeds_or_rows_that_are_asked_for_just_settle_the_gain():
    assert judge(estimate(1, seeds=1, rows=0.3)).needs == {"seeds": 59}
    for seeds, word in ((58, "unclear"), (59, "helps")):
        assert judge(estimate(1, seeds=(10 / seeds) ** 0.5, rows=0.3)).verdict == word
    assert judge(estimate(1, rows=1)).needs == {"rows": 770}
    assert judge(estimate(1, rows=(200 / 770) ** 0.5)).verdict == "helps"


def test_a_gain_of_zero_is_settled_by_becoming_negligible():
    assert judge(estimate(0, rows=1), margin=1).needs == {"rows": 770}


def test_the_error_of_a_share_is_its_distance_from_one():
    highest, lowest = (Goal(metric="score", direction=way) for way in ("max", "min"))
    assert [highest.error(0.75), lowest.error(0.75), highest.error(-3)] == [0.25, 0.75, 3]


@pytest.mark.parametrize("gain", [-2.0, 0.0, 0.5, 1.5, 4.0])
def test_the_chance_is_the_posterior_under_jeffreys_prior(gain):
    def density(true):
        return stats.norm.pdf(true, gain) * stats.cauchy.pdf(true)

    expected = integrate.quad(density, 0.3, 20)[0] / integrate.quad(density, -20, 20)[0]
    assert judge(estimate(gain, rows=1), margin=0.3).chance == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("gain", "use"), [(0.5, True), (-0.5, False)])
def test_an_unclear_gain_is_worth_using_if_it_is_positive(gain, use):
    found = judge(estimate(gain, rows=1), margin=0.1)
    assert (found.verdict, found.use) == ("unclear", use)


@pytest.mark.parametrize("margin", [0, 0.1])
def test_a_method_that_equals_its_twin_gets_no_credit(margin):
    found = judge(estimate(1, seeds=0.1), estimate(0), margin=margin)
    assert (found.chance, found.use, found.verdict) == (0, False, "unclear")


def test_a_twin_that_differs_by_rounding_gives_no_credit_either():
    assert not judge(estimate(1, seeds=0.1), estimate(1e-7, seeds=1e-6), margin=0.1).use


def test_a_gain_that_is_negligible_and_unclear_is_not_worth_using():
    found = judge(estimate(0.1, rows=0.1), estimate(5, rows=0.1), margin=1)
    assert found.negligible and not found.use


def test_a_sure_gain_within_the_margin_is_worth_using_and_has_no_chance_of_exceeding_it():
    found = judge(estimate(0.5, rows=0.01), margin=1)
    assert (found.verdict, found.use, found.chance) == ("helps", True, 0)


@pytest.mark.parametrize("gain", [1, -1])
def test_without_a_trained_twin_there_is_neither_credit_nor_blame(gain):
    evidence = Evidence(estimate(gain, seeds=0.1), None, None)
    assert Judge(1, seeds=10, rows=None).gain(evidence, 0).verdict == "unclear"


def test_each_look_shares_the_risk():
    winners = estimate(3, seeds=1)
    found = Judge(5, seeds=10, rows=None, looks=2).gain(Evidence(winners, winners, winners), 0)
    assert found.interval[0] == pytest.approx(3 - stats.norm.ppf(1 - 0.025 / 10))


def test_a_gain_that_is_known_to_be_positive_has_a_positive_lower_end():
    found = judge(replace(estimate(1, rows=1), is_positive=True))
    assert found.interval == pytest.approx((math.exp(-Z), 1 + Z)) and found.verdict == "helps"
