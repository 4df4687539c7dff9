"""Measures how much a model relies on each column, by shuffling it (Breiman, 2001)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sweeps.verdict.scores import Truth

Array = NDArray[np.floating]

_MULTIPLICATIONS = 6e10  # For all columns together, which takes a core a few seconds.
_FEWEST_ROWS = 50
_MOST_ROWS = 2000
_MOST_SHUFFLES = 5


def importances(
    predict: Callable[[Array], Array], cost: int, x: Array, truth: Truth, inputs: Sequence[str]
) -> dict[str, float]:
    """Return the rise in the loss for each column, the largest first.

    `inputs` has the column of each input, and `cost` is the multiplications to predict a row.
    With very many columns it returns nothing.
    """
    columns = defaultdict(list)
    for place, name in enumerate(inputs):
        columns[name].append(place)
    count = min(int(_MULTIPLICATIONS / max(len(columns) * cost, 1)), _MOST_ROWS)
    if x.ndim != 2 or count < _FEWEST_ROWS:
        return {}
    count = min(count, _MOST_SHUFFLES * len(x))
    source = np.random.default_rng(0)
    # Few rows are taken several times, each time with another shuffle.
    pool = np.arange(len(x))[truth.by_weight]
    rows = np.resize(source.permutation(pool), count)
    x = x[rows]
    truth = replace(truth, y=truth.y[rows], weights=None)
    before = truth.loss(predict(x))
    rises = {}
    for name, places in columns.items():
        shuffled = x.copy()
        shuffled[:, places] = x[:, places][source.permutation(count)]
        rises[name] = truth.loss(predict(shuffled)) - before
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
