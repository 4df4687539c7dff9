import numpy as np

from regmodels.tasks import Classification, Regression
from sweeps.verdict.scores import Predictions, Truth, reference_scores


def test_the_reference_comes_from_the_training_rows():
    mostly_ones = Truth(Classification(2), np.array([1, 1, 1, 0]))
    assert (
        reference_scores(Truth(mostly_ones.task, np.array([0, 0, 1])), mostly_ones)["accuracy"]
        == 0.25
    )
    far = Truth(Regression(scale=10), np.array([5.0]))
    assert reference_scores(Truth(far.task, np.array([1.0, 3.0])), far)["mae"] == 30


def test_only_the_attacked_metric_reads_the_attacked_predictions():
    truth, right = Truth(Classification(2), np.array([0, 1])), np.log([[0.9, 0.1], [0.2, 0.8]])
    assert "attacked_accuracy" not in Predictions(right).scores(truth)
    scores = Predictions(right, right[::-1]).scores(truth)
    assert (scores["accuracy"], scores["attacked_accuracy"]) == (1, 0)
    assert Predictions(right * np.nan).scores(truth) is None
