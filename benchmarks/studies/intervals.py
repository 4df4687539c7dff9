"""The 95% intervals that the studies print."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def over_splits(scores: Sequence[float], decimals: int) -> str:
    """Student's, as if the splits were independent. They share rows, so it is somewhat narrow."""
    margin = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    return f"{np.mean(scores):.{decimals}f} ± {margin:.{decimals}f}"


def wilson(share: float, rows: int) -> tuple[float, float]:
    """For one model's share of the test rows."""
    return stats.binomtest(round(share * rows), rows).proportion_ci(method="wilson")


def over_rows(share: float, rows: int) -> str:
    return "{:.2%} ({:.2%} to {:.2%})".format(share, *wilson(share, rows))
