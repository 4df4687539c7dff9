"""Penalties and constraints on weights."""

from dataclasses import dataclass

from torch import Tensor

from regmodels.regularizers.base import Regularizer, Site, Update, per_member
from regmodels.settings import Span, setting


@dataclass(frozen=True, eq=False)
class WeightDecay(Regularizer):
    """w ← (1 − lr·α)·w each step, apart from the gradient (Loshchilov and Hutter, 2019)."""

    site = Site.WEIGHTS
    weight_decay: Tensor = setting(
        "Decoupled decay of the weights, not of the biases",
        off=0.0,
        at_least=0.0,
        search=Span(1e-3, 10.0, log=True),
    )

    def decay(self, w: Tensor, update: Update) -> Tensor:
        return w.mul_(per_member(1 - update.lr * self.weight_decay, w))
