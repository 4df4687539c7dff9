"""Measures one finished sweep against another, on the rows or seeds that they share."""

import numpy as np

from sweeps.records import Difference, Samples
from sweeps.verdict.effects import CONFIDENCE
from sweeps.verdict.estimates import over_seeds, over_seeds_and_rows


def paired_gain(first: Samples, second: Samples, metric: str) -> Difference:
    """Return the gain of the second over the first. Both must have the same `key`."""
    sign = 1 if first.directions[metric] == "max" else -1
    pairs = zip(first.scores[metric], second.scores[metric], strict=False)
    gains = [sign * (after - before) for before, after in pairs]
    if first.over == "seeds":
        estimate = over_seeds(gains)
    else:
        # The two models are fixed, so each stands for two equal seeds, and only the rows vary.
        estimate = over_seeds_and_rows(np.array([gains, gains]).T, [0, 0], first.units, 0)
    return Difference(gain=estimate.gain, interval=estimate.interval((1 - CONFIDENCE) / 2))
