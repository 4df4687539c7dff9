"""Histogram gradient boosting (Friedman, 2001), stopped on the fold that is left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regmodels.learners.trees import BoostedTrees
from sweeps.backends.networks.learners.base import Size, at_most
from sweeps.backends.networks.learners.columns import placed_columns
from sweeps.backends.networks.learners.nodes import Nodes, leaf_of_zero, summed
from sweeps.backends.networks.learners.sklearn_internals import rounds_of, starting_scores
from sweeps.verdict.tuning import Sample, tuned_boosting

# These bound one fold's size and its time to predict.
_MOST_TREES = 600
_MOST_LEAVES = 31
_MOST_DEPTH = 6
# These bound its time to train.
_MOST_SECONDS = 4.0
_MOST_ROWS = 100_000
_MOST_VALUES = 5 * 10**6
_FEWEST_ROUNDS = 20
_BINS = 255
# With few rounds the rate rises, until the rounds times the rate come to this.
_LEAST_PATH = 10.0
_USUAL_RATE = 0.1
_HIGHEST_RATE = 0.3
_USUAL_ROUNDS = 60  # Stopping ends most fits by then.


class BoostingLearner:
    needs_validation = True

    def suits(self, size: Size) -> bool:
        return _most_rounds(size) >= _FEWEST_ROUNDS

    def seconds(self, size: Size) -> float:
        return min(_most_rounds(size), _USUAL_ROUNDS) * _round_seconds(size)

    def fit(self, train: Sample, validation: Sample, seed: int) -> BoostedTrees:
        size = Size.of(train)
        rows = _most_rows(size)
        train = at_most(rows, train, seed)
        if train.truth.weights is not None:
            train = _binned(train)
        trees: list[tuple[Nodes, Sequence[int]]] = []
        bias = np.zeros(size.outputs)
        for column in placed_columns(train, at_most(rows, validation, seed)):
            bias += column.bias
            if not column.outputs:
                continue
            fitted = tuned_boosting(column.train, column.validation, **_settings(size, seed))
            bias[column.outputs] += starting_scores(fitted)
            for one_round in rounds_of(fitted):
                for tree, output in zip(one_round, column.outputs, strict=True):
                    trees.append((tree, [output]))
        return BoostedTrees(train.truth.task, summed(trees or [(leaf_of_zero(), [0])], bias))

    def mean_of(self, models: Sequence[BoostedTrees]) -> BoostedTrees:
        return BoostedTrees.mean_of(models)


def _binned(sample: Sample) -> Sample:
    """Round each input to the nearest of its quantiles, so that each value gets a bin of its own.

    With row weights, scikit-learn takes longer to find its own bins than to grow all trees.
    """
    x = sample.x.copy()
    for column in x.T:
        if len(np.unique(column)) > _BINS:
            quantiles = np.unique(np.quantile(column, np.linspace(0, 1, _BINS), method="nearest"))
            edges = (quantiles[:-1] + quantiles[1:]) / 2
            column[:] = quantiles[edges.searchsorted(column)]
    return Sample(x, sample.truth)


def _settings(size: Size, seed: int) -> dict[str, Any]:
    # A later fold may have more rows than the one by which the learner was found to suit.
    rounds = max(_most_rounds(size), _FEWEST_ROUNDS)
    return {
        "max_iter": rounds,
        "learning_rate": min(max(_LEAST_PATH / rounds, _USUAL_RATE), _HIGHEST_RATE),
        "max_leaf_nodes": _MOST_LEAVES,
        "max_depth": _MOST_DEPTH,
        "max_features": 0.3,
        "min_samples_leaf": 5,
        "l2_regularization": 1.0,
        "random_state": seed,
    }


def _most_rows(size: Size) -> int:
    return min(_MOST_ROWS, _MOST_VALUES // size.inputs)


def _most_rounds(size: Size) -> int:
    by_size = _MOST_TREES // _trees_in_a_round(size)
    by_time = int(_MOST_SECONDS / _round_seconds(size))
    return min(by_size, by_time)


def _trees_in_a_round(size: Size) -> int:
    return 1 if size.classes == 2 else size.outputs


def _round_seconds(size: Size) -> float:
    """Estimate a round's time. A tree costs something for each row, each input and each value."""
    rows = min(size.rows, _most_rows(size))
    tree = 1.5e-3 + 1e-7 * rows + 3e-5 * size.inputs + 3e-9 * rows * size.inputs
    return _trees_in_a_round(size) * tree
