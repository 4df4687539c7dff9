"""The dropout family."""

from dataclasses import dataclass, replace

from torch import Tensor

from regmodels.models.mlp import HIDDEN_UNITS
from regmodels.randomness import Rng
from regmodels.regularizers.base import Batch, Regularizer, Site, per_member
from regmodels.settings import Span, setting


def drop(x: Tensor, rate: Tensor, rng: Rng) -> Tensor:
    """Zero each entry of `x` with its member's probability, and scale up the others."""
    rate = per_member(rate, x)
    return x * rng.uniform(x).ge_(rate).mul_(1 / (1 - rate))


@dataclass(frozen=True, eq=False)
class Dropout(Regularizer):
    """Zero hidden units at random, keeping their mean (Srivastava et al., 2014)."""

    site = Site.UNITS
    dropout: Tensor = setting(
        "Probability of dropping a hidden unit",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.6),
        needs=(HIDDEN_UNITS,),
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        return drop(h, self.dropout, rng)


@dataclass(frozen=True, eq=False)
class InputDropout(Regularizer):
    """Zero inputs at random, keeping their mean (Srivastava et al., 2014)."""

    input_dropout: Tensor = setting(
        "Probability of dropping an input", off=0.0, at_least=0.0, below=1.0, search=Span(0.0, 0.4)
    )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        return replace(batch, x=drop(batch.x, self.input_dropout, rng))
