"""The interval of one paired difference, against the textbook's where there is one."""

import numpy as np
import pytest
from scipy import stats

from regmodels.tasks import Classification, Regression
from sweeps.verdict.estimates import over_seeds, over_splits
from sweeps.verdict.resampling import Averaged, Resampler
from sweeps.verdict.scores import Truth

PAIR = [("arm", "baseline")]
TAIL = 0.025


def erring(errors):
    """An arm whose absolute error on a target of 0 is `errors` [seeds, rows]."""
    return dict(enumerate(errors[..., None]))


def estimate(differences, seed=0, folds=1, **rows):
    arms = {"baseline": erring(np.full(differences.shape, 50.0)), "arm": erring(50 - differences)}
    truth = Truth(Regression(), np.zeros(differences.shape[1]), **rows)
    return Resampler([truth] * folds, seed).differences(arms, PAIR, "mae")[0]


def t_interval(sample):
    return stats.ttest_1samp(sample, 0).confidence_interval()


def test_with_only_seed_noise_it_is_the_paired_t_interval():
    by_seed = np.array([1.0, 1.5, 0.7, 1.2])
    assert estimate(np.tile(by_seed[:, None], 50)).interval(TAIL) == pytest.approx(
        t_interval(by_seed)
    )
    assert over_seeds(by_seed).interval(TAIL) == pytest.approx(t_interval(by_seed))


def test_with_only_row_noise_more_seeds_do_not_narrow_it():
    by_row = np.random.default_rng(0).normal(size=200)
    few, many = (estimate(np.tile(by_row, (seeds, 1))).interval(TAIL) for seeds in (2, 30))
    assert few == pytest.approx(many) and few == pytest.approx(t_interval(by_row), abs=0.02)


def test_a_long_tail_stretches_its_own_side_of_the_interval():
    by_row = np.random.default_rng(0).lognormal(0, 1.2, size=100)
    low, high = estimate(np.tile(by_row, (3, 1))).interval(TAIL)
    plain = t_interval(by_row)
    assert low == pytest.approx(plain.low, abs=0.03) and high > plain.high + 0.05


def test_intervals_hold_when_both_seeds_and_rows_are_noisy():
    source = np.random.default_rng(0)
    drawn = (source.normal(0, 0.3, (5, 1)) + source.normal(0, 1, (1, 60)) - 1 for _ in range(300))
    low, high = np.transpose([estimate(x, seed=n).interval(TAIL) for n, x in enumerate(drawn)])
    assert 0.92 <= np.mean((low < -1) & (high > -1)) <= 0.985 and np.mean(high < 0) > 0.9


def test_the_noise_of_one_seed_on_one_row_is_counted_once():
    source = np.random.default_rng(0)
    variances = [estimate(source.normal(size=(8, 100)), seed=n).variance for n in range(30)]
    # The truth is 1/800, and counting it twice would give 2/800.
    assert np.mean(variances) == pytest.approx(1.2 / 800, rel=0.2)


def test_a_few_stray_seeds_stretch_their_side_of_the_interval():
    by_seed = np.r_[np.linspace(-0.1, 0.1, 29), -3, -4, -5]
    low, high = estimate(np.tile(by_seed[:, None], 20)).interval(TAIL)
    plain = t_interval(by_seed)
    assert low < plain.low - 0.1 and plain.high < high < plain.high + 0.1


def test_rows_in_time_allow_for_another_period():
    by_row = np.tile(np.random.default_rng(0).normal(size=80), (3, 1))
    blocks = np.arange(80) // 10
    in_time, at_random = (estimate(by_row, blocks=blocks, in_time=x) for x in (True, False))
    assert in_time.variance == pytest.approx(2 * at_random.variance)


def test_an_ensemble_has_the_jackknifes_variance_and_its_own_score():
    # The members err to the same side on every row, so the ensemble's error is their mean.
    errors = np.array([1.0, 2.0, 4.0, 9.0])
    members = errors[:, None, None] * np.ones((4, 10, 1))
    without = {seed: np.delete(members, seed, 0).mean(0) for seed in range(4)}
    arms = {"arm": {0: Averaged(members.mean(0), without)}, "baseline": erring(np.full((4, 10), 5))}
    (found,) = Resampler([Truth(Regression(), np.zeros(10))], 0).differences(arms, PAIR, "mae")
    assert found.gain == pytest.approx(5 - errors.mean())
    assert found.parts["seeds"] == pytest.approx(errors.var(ddof=1) / 4)


def test_four_folds_have_the_variance_of_all_their_rows_enlarged_for_their_overlap():
    by_fold = np.random.default_rng(0).normal(size=(4, 100))
    found = estimate(np.tile(by_fold, (2, 1)), folds=4)
    assert found.gain == pytest.approx(by_fold.mean())
    assert found.parts == pytest.approx(
        {"seeds": 0, "test rows": 1.75 * by_fold.var() / 400}, rel=0.1
    )


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_a_gain_is_positive_when_better_in_either_direction(metric):
    y = np.random.default_rng(0).normal(size=100)
    arms = {"baseline": erring(np.tile(y + 1, (3, 1))), "arm": erring(np.tile(y + 0.1, (3, 1)))}
    (found,) = Resampler([Truth(Regression(), y)], 0).differences(arms, PAIR, metric)
    assert found.interval(TAIL)[0] > 0


def test_agreeing_on_every_test_row_does_not_prove_that_accuracy_is_equal():
    right = dict.fromkeys(range(5), np.log([[0.9, 0.1]] * 50))
    resampler = Resampler([Truth(Classification(2), np.zeros(50, int))], 0)
    (found,) = resampler.differences({"baseline": right, "arm": right}, PAIR, "accuracy")
    assert found.gain == 0 and found.interval(TAIL)[1] > 1 / 50


def test_a_steady_difference_as_small_as_rounding_is_no_effect():
    low, high = estimate(np.full((10, 200), 1e-5)).interval(TAIL)
    assert low < 0 < high


def test_only_seeds_that_both_arms_completed_are_paired():
    errors = erring(np.arange(1.0, 5)[:, None] * np.ones(10))
    arms = {"baseline": errors, "arm": {1: errors[1], 3: errors[3]}, "lost": {9: errors[0]}}
    resampler = Resampler([Truth(Regression(), np.zeros(10))], 0)
    paired, lost = resampler.differences(arms, [*PAIR, ("lost", "baseline")], "mae")
    assert paired.gain == 0 and lost is None


def test_rows_that_repeat_within_a_group_count_once():
    by_group = np.random.default_rng(0).normal(size=12)
    found = estimate(np.tile(np.repeat(by_group, 20), (3, 1)), blocks=np.arange(240) // 20)
    assert found.interval(TAIL) == pytest.approx(t_interval(by_group), abs=0.07)


def test_the_interval_over_splits_allows_for_their_overlap():
    found = over_splits([over_seeds([gain, gain]) for gain in (1.0, 2.0, 3.0, 6.0)], 0.25)
    reach = stats.t.ppf(0.975, 3) * ((1 / 4 + 0.25) * 14 / 3) ** 0.5
    assert found.interval(TAIL) == pytest.approx((3 - reach, 3 + reach))


def test_splits_that_agree_by_chance_are_no_surer_than_their_seeds_allow():
    low, high = over_splits([over_seeds([-0.9, 1.1])] * 3, 0.25).interval(TAIL)
    assert low < 0 < 0.1 < high
