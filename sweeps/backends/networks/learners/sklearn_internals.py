"""Reads the trees of histogram gradient boosting, for which scikit-learn has no public way."""

from typing import Any

import numpy as np

from regmodels.tasks.base import Floats
from sweeps.backends.networks.learners.nodes import Nodes


def starting_scores(boosting: Any) -> Floats:
    """Return the scores before the first round: one, or one for each of over two classes."""
    return np.ravel(boosting._baseline_prediction)


def rounds_of(boosting: Any) -> list[list[Nodes]]:
    """Return the first `max_iter` rounds, each with a tree for each score."""
    rounds = boosting._predictors[: boosting.max_iter]
    return [[_nodes(tree.nodes) for tree in trees] for trees in rounds]


def _nodes(records: Any) -> Nodes:
    return Nodes(
        is_leaf=records["is_leaf"].astype(bool),
        inputs=records["feature_idx"],
        thresholds=records["num_threshold"],
        children=np.column_stack([records["left"], records["right"]]),
        values=records["value"][:, None],
        depth=int(records["depth"].max()),
    )
