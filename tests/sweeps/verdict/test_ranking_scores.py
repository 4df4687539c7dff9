"""Scores of positives, against scikit-learn's, with ties and weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from regmodels.tasks import Classification
from regmodels.tasks.several_labels import SeveralLabels
from sweeps.verdict.scores import Predictions, Truth


def drawn(seed):
    source = np.random.default_rng(seed)
    y = np.r_[np.eye(3, dtype=int), source.integers(2, size=(40, 3))]
    return y, (0.2 * y + source.uniform(0.06, 0.74, y.shape)).round(1), source.uniform(size=len(y))


@given(st.integers(0, 1000), st.sampled_from([0, 1]))
def test_one_positive_class_at_its_best_threshold(seed, positive):
    y, p, weights = (x if x.ndim == 1 else x[:, 0] for x in drawn(seed))
    logs, truth = np.log(np.c_[1 - p, p]), Truth(Classification(2, (positive,)), y, weights=weights)
    scores = Predictions(logs, thresholds=truth.thresholds(logs)).scores(truth)
    own, is_positive = np.exp(logs[:, positive]), y == positive
    precision, recall, _ = metrics.precision_recall_curve(is_positive, own, sample_weight=weights)
    assert scores["f1"] == pytest.approx(max(2 * precision * recall / (precision + recall + 1e-12)))
    expected = metrics.average_precision_score(is_positive, own, sample_weight=weights)
    assert scores["average_precision"] == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_several_labels_have_the_mean_of_each_ones_score(seed):
    y, p, weights = drawn(seed)
    scores = Predictions(np.log(p / (1 - p))).scores(Truth(SeveralLabels(3), y, weights=weights))
    mean = {"average": "macro", "sample_weight": weights}
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(y, p, **mean))
    assert scores["average_precision"] == pytest.approx(
        metrics.average_precision_score(y, p, **mean)
    )
    assert scores["f1"] == pytest.approx(metrics.f1_score(y, p >= 0.5, **mean))
