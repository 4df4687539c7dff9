import numpy as np
import pytest

from sweeps.data.targets.classes import ClassTarget


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (["-1", "10"], [-1, 10]),
        (["0.5", "1.0"], [0.5, 1.0]),
        (["False", "True"], [False, True]),
        (["007", "1"], ["007", "1"]),
        (["1.50", "2.00"], ["1.50", "2.00"]),
        (["FALSE", "TRUE"], ["FALSE", "TRUE"]),
    ],
)
def test_labels_keep_the_users_spelling(classes, labels):
    found = ClassTarget(name="y", classes=classes).labels
    assert found == labels and list(map(str, found)) == classes


def test_diagnostics_count_confusions_and_bin_by_confidence():
    predictions = np.log([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7]])
    found = ClassTarget(name="y", classes=["a", "b"]).diagnose(predictions, np.array([0, 1, 1]))
    assert found.confusion == [(0, 0, 1), (1, 0, 1), (1, 1, 1)]
    np.testing.assert_allclose(found.calibration, [(0.7, 1, 1), (0.9, 0.5, 2)])
