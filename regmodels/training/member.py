"""One network to train, and the result of its training."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from regmodels.models.layout import Tensors
from regmodels.settings import Params


@dataclass(frozen=True)
class Member:
    """Describes one network to train."""

    params: Params
    seed: int
    patiences: Collection[int | None] = (None,)
    fold: int = 0
    initial_weights: Tensor | None = None  # Flat weights to continue from, in place of new ones.
    earlier_stages: tuple[Tensor, ...] = ()  # Frozen flat weights, whose outputs are added.
    last_step: int | None = None
    horizon: int | None = None  # the steps that schedules span, if not those of max_epochs
    target_loss: float = -np.inf  # a validation loss below which to stop
    # For pruning: the patience of each recipe that shares it, and the recipes judged by it.
    patience_by_recipe: Mapping[int, int | None] = field(default_factory=dict)
    judged_for: Collection[int] = ()


@dataclass(frozen=True)
class Checkpoint:
    """Holds the weights that one patience keeps. `best` and `last` number evaluations from 0."""

    weights: Tensor | None  # None if the loss stopped being finite first, or it was pruned
    best: int
    last: int


@dataclass(frozen=True)
class TrainingResult:
    """Holds what one member's training gave. The arrays have one entry for each evaluation."""

    checkpoints: dict[int | None, Checkpoint]
    snapshots: dict[int, Tensor]  # flat weights, by the steps done
    state: Tensors  # of the regularizers that are part of the trained model
    steps: NDArray[np.int64]
    epochs: NDArray[np.float64]
    train_loss: NDArray[np.float64]
    validation_loss: NDArray[np.float64]
