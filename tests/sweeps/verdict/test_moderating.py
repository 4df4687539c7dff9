import numpy as np
import pytest

from sweeps.records import FreshRun, Goal
from sweeps.verdict.by_seeds import BySeeds
from sweeps.verdict.estimates import over_seeds
from sweeps.verdict.moderating import moderated

TAIL = 0.025 / 5


def with_deviation(deviation, gain=1.0):
    return over_seeds([gain - deviation, gain, gain + deviation])


def test_five_intervals_from_three_seeds_hold_together_and_are_far_narrower():
    source = np.random.default_rng(0)
    held, ratios = [], []
    for _ in range(400):
        baseline, *arms = source.normal(size=(6, 3)) * np.c_[[1, 0.3, 0.5, 1, 1, 2]]
        gains = [over_seeds(baseline - arm) for arm in arms]
        shared = [moderated(gain, [x for x in gains if x is not gain]) for gain in gains]
        intervals = np.array([estimate.interval(TAIL) for estimate in shared])
        held.append((intervals[:, 0] < 0).all() and (intervals[:, 1] > 0).all())
        ratios.append(np.ptp(intervals[-1]) / np.ptp(gains[-1].interval(TAIL)))
    assert np.mean(held) > 0.92 and np.median(ratios) < 0.4


def test_a_single_seed_takes_the_variance_of_the_others():
    found = moderated(over_seeds([2.0]), [with_deviation(1), with_deviation(2)])
    assert (found.gain, found.variance, found.freedom) == pytest.approx((2, 4, 4))
    assert moderated(over_seeds([2.0]), []) is None


def test_seeds_that_tie_by_chance_count_as_one_and_borrow():
    goal = Goal(metric="accuracy", direction="max")
    runs = {
        name: [FreshRun(role="winner", trial=0, params={}, repeat=n, test=score) for n in (0, 1)]
        for name, score in (("on", {"accuracy": 0.9}), ("off", {"accuracy": 0.8}))
    }
    (tied,) = BySeeds(goal, [goal]).differences(runs, [("on", "off")], 0, None)
    assert moderated(tied, []) is None
    assert moderated(tied, [with_deviation(0.1)]).variance == pytest.approx(0.01)


def test_one_unstable_arm_widens_the_others_within_a_limit():
    calm = [with_deviation(1), with_deviation(1)]
    found = moderated(with_deviation(1), [*calm, with_deviation(1000)])
    assert found.one_seed == pytest.approx((10 + 1) / 2)
    assert moderated(with_deviation(1000), calm).one_seed == pytest.approx(1000**2)


def test_a_method_that_changes_nothing_neither_borrows_nor_lends():
    nothing = over_seeds([0.0, 0.0, 0.0])
    assert moderated(nothing, [with_deviation(1)]).interval(TAIL) == (0, 0)
    assert moderated(with_deviation(1), [nothing]).freedom == 2
