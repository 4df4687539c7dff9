"""One network to train, and what its training leaves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from regmodels.models.layout import Tensors
from regmodels.settings import Params


@dataclass(frozen=True)
class Member:
    """Rows here are one member's weights, flat, in the layout of its network."""

    params: Params
    seed: int
    patiences: Collection[int | None] = (None,)
    fold: int = 0
    start: Tensor | None = None  # the row to go on from, in place of new weights
    earlier: tuple[Tensor, ...] = ()  # frozen rows, whose outputs are added to this member's
    last_step: int | None = None
    horizon: int | None = None  # the steps that schedules span, if not those of max_epochs
    enough_loss: float = -np.inf  # a validation loss below which to stop
    # For pruning: the patience of each recipe that reads it, and the recipes that it is judged for.
    readers: Mapping[int, int | None] = field(default_factory=dict)
    stands_for: Collection[int] = ()


@dataclass(frozen=True)
class Kept:
    """What one patience reads off one member. Evaluations count from 0."""

    row: Tensor | None  # None if the loss stopped being finite first, or it was pruned
    best: int
    last: int


@dataclass(frozen=True)
class Trace:
    """One member's training. The arrays have one entry for each evaluation of its stack."""

    kept: dict[int | None, Kept]
    snapshots: dict[int, Tensor]  # rows, by the steps done
    state: Tensors  # of the regularizers that are part of the trained model
    steps: NDArray[np.int64]
    epochs: NDArray[np.float64]
    train_loss: NDArray[np.float64]
    validation_loss: NDArray[np.float64]
