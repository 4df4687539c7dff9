"""Averages of the weights along the way. They include biases and batch-norm statistics."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from regmodels.randomness import Rng
from regmodels.regularizers.base import Regularizer, Setup, Update, state
from regmodels.settings import Span, is_on, setting


@dataclass(frozen=True, eq=False)
class Lookahead(Regularizer):
    lookahead: Tensor = setting(
        "Steps after which the weights are pulled back towards where they started",
        off=None,
        kind=int,
        at_least=1,
        search=Span(3, 20, log=True),
        formula="every k steps, slow ← slow + β·(w − slow), and w ← slow",
        advice="With a high learning rate.",
        source="Zhang et al., 2019",
    )
    lookahead_rate: Tensor = setting(
        "The share β of those steps that is kept",
        default=0.5,
        above=0.0,
        at_most=1.0,
        search=Span(0.3, 0.8),
        needs=(is_on("lookahead"),),
    )
    slow: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        return replace(self, slow=setup.weights.clone())

    def project(self, w: Tensor, update: Update) -> Tensor:
        due = ((update.step + 1) % self.lookahead == 0).to(w)[:, None]
        self.slow.lerp_(w, due * self.lookahead_rate[:, None])
        return w.lerp_(self.slow, due)


@dataclass(frozen=True, eq=False)
class WeightAveraging(Regularizer):
    weight_averaging: Tensor = setting(
        "Share of `max_epochs`, at the end, over which the weights are averaged",
        off=0.0,
        at_least=0.0,
        at_most=1.0,
        search=Span(0.0, 0.8),
        formula="the mean of the weights after each of those steps is evaluated and kept",
        advice="With a high, constant learning rate. Stopping early can leave nothing to average.",
        source="Izmailov et al., 2018",
    )
    skipped: Tensor = state()  # [members, 1]: the steps before the first that counts
    mean: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        skipped = (setup.steps * (1 - self.weight_averaging.double())).round().long()
        return replace(self, skipped=skipped[:, None], mean=setup.weights.clone())

    def project(self, w: Tensor, update: Update) -> Tensor:
        self.mean.lerp_(w, 1 / (update.step + 1 - self.skipped).clamp_min(1).to(w))
        return w

    def evaluated(self, weights: Tensor, step: int) -> Tensor:
        return torch.where(step >= self.skipped, self.mean, weights)
