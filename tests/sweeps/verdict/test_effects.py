import pytest
from scipy import stats

from sweeps.verdict.effects import Evidence, Judge, error_of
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
    assert [error_of(0.75, "max"), error_of(0.75, "min"), error_of(-3, "max")] == [0.25, 0.75, 3]
