"""The metrics, against scikit-learn and against sums done by hand."""

import numpy as np
import pytest

from regmodels.tasks import Classification, Regression
from tests.regmodels.tasks.test_contract import scores


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_match_scikit_learn(classes):
    metrics, source = pytest.importorskip("sklearn.metrics"), np.random.default_rng(0)
    y = source.integers(classes, size=200)
    # Rounded, so that scores tie.
    logits = (np.eye(classes)[y] + source.normal(size=(200, classes))).round()
    predictions = (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).round(9)
    p, found = np.exp(predictions), scores(Classification(classes), predictions, y)
    expected = {
        "loss": metrics.log_loss(y, p),
        "accuracy": metrics.accuracy_score(y, p.argmax(1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(1)),
        "auc": metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr"),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_calibration_error_is_the_mean_gap_in_each_bin():
    predictions = np.log([[0.9, 0.1]] * 4 + [[0.45, 0.55]] * 4)
    y = np.array([0, 0, 1, 1, 1, 1, 1, 0])
    assert scores(Classification(2), predictions, y)["ece"] == pytest.approx((0.4 + 0.2) / 2)


def test_regression_scores_are_in_the_units_of_the_target():
    metrics, source = pytest.importorskip("sklearn.metrics"), np.random.default_rng(0)
    y = source.normal(size=100)
    predictions = (y + source.normal(size=100))[:, None]
    original = 30 * y + 7, 30 * predictions[:, 0] + 7
    assert scores(Regression(scale=30), predictions, y) == pytest.approx(
        {
            "loss": metrics.mean_squared_error(y, predictions) / 2,
            "rmse": metrics.root_mean_squared_error(*original),
            "mae": metrics.mean_absolute_error(*original),
            "r2": metrics.r2_score(*original),
        }
    )
