"""How the kept model errs on the test rows, and what a model that learned nothing would score."""

import numpy as np
from numpy.typing import NDArray

from sweeps.analysis.metrics import Truth, confidence_bins, score
from sweeps.records import Diagnostics, Scores

_RESIDUALS = 600


def reference_scores(
    train_y: NDArray[np.int64] | NDArray[np.float64], classes: int, test: Truth
) -> Scores:
    """Always the training rows' class shares, hence their majority class; or their mean."""
    if classes:
        counts = np.bincount(train_y.astype(int), minlength=classes) + 0.5
        constant = np.log(counts / counts.sum())
    else:
        constant = train_y.mean(keepdims=True)
    outputs = np.tile(constant, (len(test.y), 1))
    return score(outputs, test, attacked=outputs)


def diagnose(outputs: NDArray[np.floating], truth: Truth, mean: float) -> Diagnostics:
    """`mean` is what was subtracted from a regression's target."""
    if truth.task == "regression":
        pairs = np.stack([outputs[:, 0], truth.y], axis=1) * truth.scale + mean
        return Diagnostics(residuals=pairs[:: -(-len(pairs) // _RESIDUALS)].tolist())
    predicted = outputs.argmax(1)
    confidence, bins = confidence_bins(outputs)
    cells, counts = np.unique(np.stack([truth.y, predicted], axis=1), axis=0, return_counts=True)
    return Diagnostics(
        calibration=[
            (confidence[inside].mean(), (predicted == truth.y)[inside].mean(), inside.sum())
            for inside in (bins == number for number in np.unique(bins))
        ],
        confusion=np.column_stack([cells, counts]).tolist(),
    )
