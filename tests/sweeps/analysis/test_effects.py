import numpy as np
import pytest
from scipy import stats

from regmodels.tasks import Classification, Regression
from sweeps.analysis.effects import gains, gains_over_seeds, gains_over_splits
from sweeps.analysis.scores import Truth

MAE, R2 = (Regression().metrics[name] for name in ("mae", "r2"))
PAIR = [("arm", "baseline")]


def erring(errors):
    """An arm whose absolute error on a target of 0 is `errors` [seeds, rows]."""
    return dict(enumerate(errors[..., None]))


def compare(differences, pairs=PAIR, seed=0):
    arms = {"baseline": erring(np.full(differences.shape, 50.0)), "arm": erring(50 - differences)}
    return gains(arms, pairs, Truth(Regression(), np.zeros(differences.shape[1])), MAE, seed)[0]


def test_with_only_seed_noise_it_is_the_paired_t_interval():
    by_seed = np.array([1.0, 1.5, 0.7, 1.2])
    gain = compare(np.tile(by_seed[:, None], 50))
    assert gain.interval == pytest.approx(stats.ttest_1samp(by_seed, 0).confidence_interval())
    assert (gain.verdict, gain.narrowed_by) == ("helps", "seeds")


def test_with_only_row_noise_more_seeds_do_not_narrow_it():
    by_row = np.random.default_rng(0).normal(size=200)
    few, many = (compare(np.tile(by_row, (seeds, 1))) for seeds in (2, 30))
    assert few.interval == pytest.approx(many.interval)
    assert few.interval == pytest.approx(
        stats.ttest_1samp(by_row, 0).confidence_interval(), abs=0.02
    )
    assert (few.verdict, few.narrowed_by) == ("unclear", "test rows")


def test_a_long_tail_stretches_its_own_side_of_the_interval():
    by_row = np.random.default_rng(0).lognormal(0, 1.2, size=100)
    plain = stats.ttest_1samp(by_row, 0).confidence_interval()
    low, high = compare(np.tile(by_row, (3, 1))).interval
    assert low == pytest.approx(plain.low, abs=0.03) and high > plain.high + 0.05


def test_more_arms_widen_each_interval():
    by_seed = np.array([1.0, 1.5, 0.7, 1.2])
    gain = compare(np.tile(by_seed[:, None], 50), pairs=PAIR * 5)
    assert gain.interval == pytest.approx(stats.ttest_1samp(by_seed, 0).confidence_interval(0.99))


def test_intervals_hold_when_both_seeds_and_rows_are_noisy():
    source = np.random.default_rng(0)
    drawn = (source.normal(0, 0.3, (5, 1)) + source.normal(0, 1, (1, 60)) - 1 for _ in range(300))
    found = [compare(differences, seed=n) for n, differences in enumerate(drawn)]
    assert 0.92 <= np.mean([g.interval[0] < -1 < g.interval[1] for g in found]) <= 0.985
    assert np.mean([g.verdict == "hurts" for g in found]) > 0.9


@pytest.mark.parametrize("metric", [MAE, R2])
def test_a_gain_is_positive_when_better_in_either_direction(metric):
    y = np.random.default_rng(0).normal(size=100)
    arms = {"baseline": erring(np.tile(y + 1, (3, 1))), "arm": erring(np.tile(y + 0.1, (3, 1)))}
    assert gains(arms, PAIR, Truth(Regression(), y), metric, 0)[0].verdict == "helps"


def test_agreeing_on_every_test_row_does_not_prove_that_accuracy_is_equal():
    right = dict.fromkeys(range(5), np.log([[0.9, 0.1]] * 50))
    truth, accuracy = (
        Truth(Classification(2), np.zeros(50, int)),
        Classification(2).metrics["accuracy"],
    )
    (gain,) = gains({"baseline": right, "arm": right}, PAIR, truth, accuracy, 0)
    assert gain.verdict == "unclear" and gain.interval[1] > 1 / 50


def test_only_seeds_that_both_arms_completed_are_paired():
    errors = erring(np.arange(1.0, 5)[:, None] * np.ones(10))
    arms = {"baseline": errors, "arm": {1: errors[1], 3: errors[3]}, "lost": {0: errors[0]}}
    paired, lost = gains(
        arms, [*PAIR, ("lost", "baseline")], Truth(Regression(), np.zeros(10)), MAE, 0
    )
    assert paired.gain == 0 and lost is None


def test_rows_that_repeat_within_a_group_count_once():
    by_group = np.random.default_rng(0).normal(size=12)
    errors = np.tile(np.repeat(by_group, 20), (3, 1))
    arms = {"baseline": erring(np.full(errors.shape, 50.0)), "arm": erring(50 - errors)}
    truth = Truth(Regression(), np.zeros(240), blocks=np.arange(240) // 20)
    expected = stats.ttest_1samp(by_group, 0).confidence_interval()
    assert gains(arms, PAIR, truth, MAE, 0)[0].interval == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize(("direction", "sign", "word"), [("max", 1, "helps"), ("min", -1, "hurts")])
def test_scores_alone_give_the_paired_t_interval_over_shared_seeds(direction, sign, word):
    arms = {
        "baseline": {0: 10.0, 1: 20.0, 2: 30.0, 3: 40.0},
        "arm": {3: 41.2, 1: 21.0, 2: 31.5, 7: 99.0},
        "lost": {0: 5.0},
    }
    gain, lost, _ = gains_over_seeds(arms, [*PAIR, ("lost", "baseline"), *PAIR], direction)
    # Two gains are measured, so each interval is at 97.5%.
    expected = stats.ttest_1samp(sign * np.array([1.2, 1.0, 1.5]), 0).confidence_interval(0.975)
    assert gain.gain == pytest.approx(sign * 3.7 / 3) and gain.interval == pytest.approx(expected)
    assert (gain.verdict, gain.narrowed_by, lost) == (word, "seeds", None)


def test_the_interval_over_splits_allows_for_their_overlap():
    by_split = [[compare(np.full((2, 5), gain)), None] for gain in (1.0, 2.0, 3.0, 6.0)]
    gain, lost = gains_over_splits(by_split, test_to_train=0.25)
    margin = stats.t.ppf(0.975, 3) * ((1 / 4 + 0.25) * 14 / 3) ** 0.5
    assert gain.interval == pytest.approx((3 - margin, 3 + margin)) and lost is None
