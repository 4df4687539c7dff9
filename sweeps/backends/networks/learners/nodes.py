"""Turns scikit-learn's trees into the tensors of `regmodels.learners.trees`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels.learners.trees import added
from regmodels.models.layout import Tensors
from regmodels.tasks.base import Floats

# A threshold may lie exactly on a value that many rows have. It is raised by this much, so that
# those rows stay on their side where another runtime rounds the last bit of an input differently.
_MARGIN = 1e-6


@dataclass(frozen=True)
class Nodes:
    """One tree, with an entry in each array for each node. The root comes first."""

    is_leaf: NDArray[np.bool_]
    inputs: NDArray[np.integer]
    thresholds: Floats
    children: NDArray[np.integer]  # [nodes, 2]
    values: Floats  # [nodes, width]
    depth: int


def summed(trees: Sequence[tuple[Nodes, Sequence[int]]], bias: Floats) -> Tensors:
    """Return the tensors of the sum of `bias` and these trees, each with the outputs it adds to."""
    tensors = added([_tensors(tree, outputs, len(bias)) for tree, outputs in trees])
    tensors["bias"] = torch.tensor(bias, dtype=torch.float32)
    return tensors


def leaf_of_zero() -> Nodes:
    """Return a tree that adds nothing, for a model that would otherwise have none."""
    unused = np.zeros(1, int)
    return Nodes(np.ones(1, bool), unused, np.zeros(1), np.zeros((1, 2), int), np.zeros((1, 1)), 0)


def _tensors(tree: Nodes, outputs: Sequence[int], all_outputs: int) -> Tensors:
    is_split = ~tree.is_leaf
    splits_first = np.argsort(tree.is_leaf, kind="stable")
    new_numbers = np.argsort(splits_first)
    arrays = {
        "inputs": tree.inputs[is_split].astype(np.int32),
        "thresholds": (tree.thresholds[is_split] + _MARGIN).astype(np.float32),
        "children": new_numbers[tree.children[is_split]].astype(np.int32),
        "values": tree.values[tree.is_leaf].astype(np.float32),
        "roots": np.zeros(1, np.int32),
        "depths": np.array([tree.depth], np.int32),
        "columns": np.array([outputs], np.int64),
        "bias": np.zeros(all_outputs, np.float32),
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
