import numpy as np

from sweeps.data.targets.number import NumberTarget


def test_residuals_are_a_sample_in_the_original_units():
    y = np.arange(1500.0)
    found = NumberTarget(name="y", mean=10, scale=2).diagnose(y[:, None] + 1, y).residuals
    assert len(found) == 500 and found[:2] == [(12, 10), (18, 16)]
