"""Weights for the classes of an imbalanced target."""

from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from regmodels.randomness import Rng
from regmodels.regularizers.base import Batch, Regularizer, Setup, state
from regmodels.settings import CLASSES, Cost, Role, setting


@dataclass(frozen=True, eq=False)
class ClassWeight(Regularizer):
    class_weight: str = setting(
        "Weigh each row's loss by the rarity of its class",
        off="none",
        role=Role.SHAPE,
        choices=("none", "balanced"),
        search=("none", "balanced"),
        requires=(CLASSES,),
        formula="n/(k·nᵧ) for a class with nᵧ of the n training rows; scores stay unweighted",
        advice="With imbalanced classes and `search.metric: balanced_accuracy`. It skews the "
        "probabilities, so the loss gets worse.",
        cost=Cost.SLIGHT,
        source="King and Zeng, 2001",
        reads_rows=True,
        by_name_only=True,
    )
    weights: Tensor = state()  # [members, 1, classes]

    def start(self, setup: Setup, rng: Rng) -> Self:
        train = setup.data.train
        counts = train.y.bincount(train.weight, setup.data.classes).to(setup.weights)
        weights = counts.sum() / ((counts > 0).sum() * counts.where(counts > 0, 1))
        return replace(self, weights=weights.expand(len(setup.weights), 1, -1))

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        return replace(batch, y=batch.y * self.weights)
