import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics

from sweeps.analysis.metrics import METRICS, Truth, score


def classified(classes, rows=200):
    source = np.random.default_rng(0)
    y = source.integers(classes, size=rows)
    # Rounded, so that scores tie.
    logits = (np.eye(classes)[y] + source.normal(size=(rows, classes))).round()
    return log_softmax(logits, axis=1).round(9), Truth("classification", y)


def regressed():
    source = np.random.default_rng(0)
    y = source.normal(size=100)
    return (y + source.normal(size=100))[:, None], Truth("regression", y, scale=30)


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_match_scikit_learn(classes):
    outputs, truth = classified(classes)
    y, p = truth.y, np.exp(outputs)
    scores = score(outputs, truth)
    auc = metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr")
    assert scores["loss"] == pytest.approx(metrics.log_loss(y, p))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(y, p.argmax(1)))
    assert scores["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y, p.argmax(1))
    )
    assert scores["auc"] == pytest.approx(auc)


def test_calibration_error_is_the_mean_gap_in_each_bin():
    outputs = np.log([[0.9, 0.1]] * 4 + [[0.45, 0.55]] * 4)
    truth = Truth("classification", np.array([0, 0, 1, 1, 1, 1, 1, 0]))
    assert score(outputs, truth)["ece"] == pytest.approx((0.4 + 0.2) / 2)


def test_regression_scores_are_in_the_units_of_the_target():
    outputs, truth = regressed()
    y, predicted = 30 * truth.y + 7, 30 * outputs[:, 0] + 7
    assert score(outputs, truth) == pytest.approx(
        {
            "loss": metrics.mean_squared_error(truth.y, outputs) / 2,
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
    )


@pytest.mark.parametrize("case", [classified(2), classified(5, rows=25), regressed()])
def test_row_weights_equal_repeating_the_rows(case):
    outputs, truth = case
    rows = np.random.default_rng(1).integers(len(outputs), size=len(outputs))
    weights = np.bincount(rows, minlength=len(rows))[None] / len(rows)
    weighted = {n: m.compute(outputs, truth, weights)[0] for n, m in METRICS[truth.task].items()}
    assert weighted == pytest.approx(
        score(outputs[rows], Truth(truth.task, truth.y[rows], truth.scale), outputs[rows])
    )
