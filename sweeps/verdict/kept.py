"""Scores the kept model from its predictions for the test rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regmodels.tasks import ranking
from sweeps.errors import SweepFailed
from sweeps.records import Conclusion, Decision, Difference, Scores
from sweeps.verdict.advice import Findings
from sweeps.verdict.by_rows import resampled_scores
from sweeps.verdict.effects import CONFIDENCE
from sweeps.verdict.resampling import Resampler
from sweeps.verdict.scores import Predictions, Truth, reference_scores

_CURVE_POINTS = 120


@dataclass(frozen=True)
class Tested:
    """A model's predictions for the rows that it has not trained on."""

    test: Predictions
    held_out: NDArray[np.floating]  # These are for the last rows before the test rows.


def conclusion_of(
    found: Findings, predictions: Predictions, test: Truth, known: Truth, same: object
) -> Conclusion:
    """Score the predictions, beside the best constant for the `known` targets.

    Sweeps whose test rows are the `same` also draw the same resamples of them.
    """
    scores = finite_scores(predictions, test)
    constant = reference_scores(known, test)
    metrics = [goal.metric for goal in found.header.goals]
    return Conclusion(
        best=found.best.number,
        test=scores,
        reference={name: constant[name] for name in scores if name in constant},
        samples=resampled_scores(predictions, test, metrics, same),
    )


def finite_scores(predictions: Predictions, test: Truth) -> Scores:
    scores = predictions.scores(test)
    if scores is None:
        raise SweepFailed(
            "the best model's scores on the test rows are not finite. "
            "Check those rows for huge values."
        )
    return scores


def gain_over(first: Predictions, second: Predictions, test: Truth, metric: str) -> Difference:
    """Measure one fixed model against another, so that only the rows vary."""
    models = {}
    for name, predictions in (("first", first), ("second", second)):
        seen = predictions.seen_by(metric, test.task)
        assert seen is not None
        models[name] = {0: seen, 1: seen}  # A fixed model stands for two equal seeds.
    (estimate,) = Resampler([test], 0).differences(models, [("first", "second")], metric)
    assert estimate
    return Difference(gain=estimate.gain, interval=estimate.interval((1 - CONFIDENCE) / 2))


def decision_at(
    threshold: float,
    label: str,
    chances: NDArray[np.floating],
    is_positive: NDArray[np.bool_],
    test: Truth,
) -> Decision:
    """Measure a label's precision and recall at this threshold, and along their curve."""
    shares = test.shares
    _, precision, recall = ranking.precision_and_recall(
        chances.astype(np.float64), is_positive, shares
    )
    points = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).round().astype(int))
    is_taken = chances >= threshold
    found = shares[is_positive & is_taken].sum()
    return Decision(
        label=label,
        threshold=threshold,
        precision=float(found / (shares[is_taken].sum() or 1)),
        recall=float(found / (shares[is_positive].sum() or 1)),
        curve=list(zip(recall[points], precision[points], strict=True)),
    )
