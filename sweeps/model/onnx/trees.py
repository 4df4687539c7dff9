"""Writes trees as ONNX's own operator, which a runtime walks faster than any traced loop."""

import numpy as np

from regmodels.learners.trees import Trees
from sweeps.model.onnx.graph import Graph


def tree_sums(graph: Graph, trees: Trees, x: str) -> str:
    """Add the nodes that give `trees.sums` of the inputs named `x`, and name their result."""
    arrays = {name: tensor.numpy() for name, tensor in trees.tensors.items()}
    splits = len(arrays["inputs"])
    leaves = len(arrays["values"])
    tree_of = _tree_of_each_node(trees)
    # A runtime wants each tree's nodes side by side and numbered from 0, with its root first.
    order = np.argsort(tree_of, kind="stable")
    places = np.argsort(order)
    numbers = places - places[arrays["roots"]][tree_of]

    def of_nodes(of_splits: np.ndarray) -> list[float]:
        return np.pad(of_splits, (0, leaves))[order].tolist()

    # The operator lists the values one by one, so those that add nothing can be left out.
    is_listed = arrays["values"] != 0
    is_listed[:, 0] |= ~is_listed.any(1)
    leaf, place = np.nonzero(is_listed)
    leaf_trees = tree_of[splits + leaf]
    sums = graph.op(
        "TreeEnsembleRegressor",
        x,
        domain="ai.onnx.ml",
        n_targets=len(arrays["bias"]),
        nodes_treeids=tree_of[order].tolist(),
        nodes_nodeids=numbers[order].tolist(),
        nodes_modes=["BRANCH_LEQ" if node < splits else "LEAF" for node in order.tolist()],
        nodes_featureids=of_nodes(arrays["inputs"]),
        nodes_values=of_nodes(arrays["thresholds"]),
        nodes_truenodeids=of_nodes(numbers[arrays["children"][:, 0]]),
        nodes_falsenodeids=of_nodes(numbers[arrays["children"][:, 1]]),
        target_treeids=leaf_trees.tolist(),
        target_nodeids=numbers[splits + leaf].tolist(),
        target_ids=arrays["columns"][leaf_trees, place].tolist(),
        target_weights=arrays["values"][leaf, place].tolist(),
    )
    # ONNX Runtime leaves the operator's own `base_values` out of an output that no tree adds to.
    return graph.op("Add", sums, arrays["bias"])


def _tree_of_each_node(trees: Trees) -> np.ndarray:
    children = trees.tensors["children"].numpy()
    nodes = trees.tensors["roots"].numpy()
    tree_of = np.zeros(len(children) + len(trees.tensors["values"]), np.int64)
    tree_of[nodes] = np.arange(len(nodes))
    while len(nodes):
        parents = nodes[nodes < len(children)]
        tree_of[children[parents]] = tree_of[parents, None]
        nodes = children[parents].ravel()
    return tree_of
