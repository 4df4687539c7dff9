"""Fitted decision trees, whose leaves add up to a model's outputs."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from regmodels.models.layout import Tensors
from regmodels.tasks import Task

# A step down a tree multiplies nothing. It takes about as long as so many of a network's products.
MULTIPLICATIONS_IN_A_STEP = 100
# So many pairs of a row and a tree are walked at once, which keeps them in the cache.
_PAIRS_AT_ONCE = 2**16
# A forest counts as so many voters, which says how far it may rule out a class that it never saw.
_VOTERS = 50


@dataclass(frozen=True, eq=False)
class Trees(ABC):
    """Holds trees as `tensors`. Nodes are numbered through all trees: splits first, then leaves.

    - `inputs` and `thresholds` [splits]: the input that a split reads, and where it cuts it.
    - `children` [splits, 2]: the next node for a value up to the threshold, and for a larger one.
    - `values` [leaves, width]: what a leaf adds.
    - `roots` and `depths` [trees]: where a tree starts, and the most steps from there to a leaf.
    - `columns` [trees, width]: the outputs that a tree's values are added to.
    - `bias` [outputs]: what the sums start from.
    """

    task: Task
    tensors: Tensors

    @classmethod
    def mean_of(cls, models: Sequence[Self]) -> Self:
        """Make the model whose sums are the mean of these models' sums."""
        tensors = added([model.tensors for model in models])
        for name in ("values", "bias"):
            tensors[name] = tensors[name] / len(models)
        return cls(models[0].task, tensors)

    @property
    def multiplications(self) -> int:
        """The number of multiply-adds that take as long as predicting one row does."""
        steps = int(self.tensors["depths"].sum()) + len(self.tensors["roots"])
        return MULTIPLICATIONS_IN_A_STEP * steps

    def predict(self, x: Tensor) -> Tensor:
        return self.from_sums(self.sums(x))

    @abstractmethod
    def from_sums(self, sums: Tensor) -> Tensor:
        """Turn the sums [rows, outputs] into the task's predictions."""

    def sums(self, x: Tensor) -> Tensor:
        """Add up the leaves that the rows `x` [rows, inputs] reach, as [rows, outputs]."""
        rows_at_once = max(_PAIRS_AT_ONCE // max(len(self.tensors["roots"]), 1), 1)
        return torch.cat([self._sums(rows) for rows in x.split(rows_at_once)])

    def _sums(self, x: Tensor) -> Tensor:
        tensors = self.tensors
        leaves = self._walk.leaves(x)
        # In single precision, a sum of thousands of trees would lose its last digits.
        values = tensors["values"][leaves].double()
        columns = tensors["columns"][self._walk.order].flatten()
        sums = tensors["bias"].double()[:, None].repeat(1, len(x))
        sums.index_add_(0, columns, values.mT.flatten(0, 1))
        return sums.T.to(x.dtype)

    @functools.cached_property
    def _walk(self) -> "_Walk":
        return _Walk(self.tensors)


class BoostedTrees(Trees):
    """The sums are outputs like a network's: logits, or values."""

    def from_sums(self, sums: Tensor) -> Tensor:
        return self.task.link(sums[None])[0]


class Forest(Trees):
    """The sums are mean targets: the shares of the classes, or values."""

    def from_sums(self, sums: Tensor) -> Tensor:
        return self.task.vote(sums[:, None].expand(-1, _VOTERS, -1))


class _Walk:
    """Takes rows down all trees at once, a level at a time. A leaf leads to itself."""

    def __init__(self, tensors: Tensors) -> None:
        self._splits = len(tensors["inputs"])
        count = len(tensors["values"])
        leaves = torch.arange(self._splits, self._splits + count, dtype=torch.int32)
        self._inputs = torch.cat([tensors["inputs"], torch.zeros_like(leaves)])
        self._thresholds = torch.cat([tensors["thresholds"], torch.zeros(count)])
        self._children = torch.cat([tensors["children"].flatten(), leaves.repeat_interleave(2)])
        # With the deepest trees first, those that have ended can be left out of later steps.
        depths, self.order = tensors["depths"].sort(descending=True, stable=True)
        self._roots = tensors["roots"][self.order]
        deepest = max(depths.tolist(), default=0)
        self._trees_by_level = [int((depths > level).sum()) for level in range(deepest)]

    def leaves(self, x: Tensor) -> Tensor:
        """Return the leaf [trees, rows] that each row reaches, with the trees in `order`."""
        rows, width = x.shape
        cells = x.flatten()
        row_starts = width * torch.arange(rows, dtype=torch.int32)
        reached = self._roots[:, None].repeat(1, rows)
        for trees in self._trees_by_level:
            nodes = reached[:trees].flatten()
            places = self._inputs.index_select(0, nodes).view(trees, rows) + row_starts
            values = cells.index_select(0, places.flatten())
            is_larger = values > self._thresholds.index_select(0, nodes)
            children = self._children.index_select(0, 2 * nodes + is_larger)
            reached[:trees] = children.view(trees, rows)
        return reached - self._splits


def added(parts: Sequence[Tensors]) -> dict[str, Tensor]:
    """Join the tensors of several sets of trees, so that their sums add up."""
    all_splits = sum(len(part["inputs"]) for part in parts)
    splits_before = 0
    leaves_before = 0
    renumbered = []
    for part in parts:
        splits = len(part["inputs"])
        leaf_shift = all_splits + leaves_before - splits
        changed = dict(part)
        for name in ("children", "roots"):
            nodes = part[name]
            changed[name] = torch.where(nodes < splits, nodes + splits_before, nodes + leaf_shift)
        renumbered.append(changed)
        splits_before += splits
        leaves_before += len(part["values"])
    joined = {name: torch.cat([part[name] for part in renumbered]) for name in parts[0]}
    joined["bias"] = torch.stack([part["bias"] for part in parts]).sum(0)
    return joined
