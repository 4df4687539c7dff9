"""Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006).

They are fitted to the targets that the task's loss takes, so one forest serves every task. On
one-hot classes, the squared error chooses the same splits as the Gini impurity does.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor

from regmodels.learners.trees import Forest
from sweeps.backends.networks.learners.base import Size, at_most
from sweeps.backends.networks.learners.nodes import Nodes, summed
from sweeps.verdict.tuning import Sample

# These bound one fold's size and its time to predict.
_TREES = 60
_MOST_DEPTH = 24
_MOST_BYTES = 3_200_000
_SPLIT_BYTES = 16
_VALUE_BYTES = 4
_FEWEST_LEAVES = 200
# These bound its time to train.
_MOST_SECONDS = 3.0
_MOST_TRIED = 32
_MOST_VALUES = 10**7


class ForestLearner:
    needs_validation = False

    def suits(self, size: Size) -> bool:
        return _most_leaves(size) >= _FEWEST_LEAVES

    def seconds(self, size: Size) -> float:
        return min(size.rows * _row_seconds(size), _MOST_SECONDS)

    def fit(self, train: Sample, validation: Sample, seed: int) -> Forest:
        train = at_most(_MOST_VALUES // train.x.shape[1], train, seed)
        size = Size.of(train)
        task = train.truth.task
        targets = task.targets(torch.tensor(train.truth.y), torch.float64).numpy()
        if size.outputs == 1:
            targets = targets.ravel()
        has_classes = train.truth.y.dtype.kind == "i"
        forest = ExtraTreesRegressor(random_state=seed, **_settings(size, has_classes))
        forest.fit(train.x, targets, sample_weight=train.weights)
        outputs = range(size.outputs)
        trees = [(_nodes(each.tree_), outputs) for each in forest.estimators_]
        return Forest(task, summed(trees, np.zeros(size.outputs)))

    def mean_of(self, models: Sequence[Forest]) -> Forest:
        return Forest.mean_of(models)


def _settings(size: Size, has_classes: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "n_estimators": _TREES,
        "max_features": _inputs_tried(size),
        "min_samples_split": 2 if has_classes else 5,
        "max_depth": _MOST_DEPTH,
    }
    if size.rows > _most_leaves(size):
        settings["max_leaf_nodes"] = _most_leaves(size)
    most_rows = int(_MOST_SECONDS / _row_seconds(size))
    if size.rows > most_rows:
        # Each tree draws its own rows, so the forest still sees far more than one tree does.
        settings["bootstrap"] = True
        settings["max_samples"] = most_rows
    return settings


def _inputs_tried(size: Size) -> int:
    """Choose how many inputs a split tries: as in the paper, their root for classes, else all."""
    wanted = round(math.sqrt(size.inputs)) if size.classes else size.inputs
    return min(wanted, _MOST_TRIED)


def _most_leaves(size: Size) -> int:
    return _MOST_BYTES // (_TREES * (_SPLIT_BYTES + _VALUE_BYTES * size.outputs))


def _row_seconds(size: Size) -> float:
    """Estimate the time that each training row adds to one fold."""
    return _TREES * (_inputs_tried(size) + 2) * (1.5e-7 + 2e-8 * size.outputs)


def _nodes(tree: Any) -> Nodes:
    return Nodes(
        is_leaf=tree.children_left < 0,
        inputs=tree.feature,
        thresholds=tree.threshold,
        children=np.column_stack([tree.children_left, tree.children_right]),
        values=tree.value[:, :, 0] / _TREES,
        depth=tree.max_depth,
    )
