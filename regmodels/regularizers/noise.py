"""Noise on inputs, units, weights and labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from regmodels.models.layered import HIDDEN_UNITS
from regmodels.models.layout import Layout
from regmodels.models.network import Site
from regmodels.randomness import Rng
from regmodels.regularizers.base import Batch, Regularizer, Setup, per_member, state
from regmodels.regularizers.compiled import ON_WEIGHTS, Flat, Form, Loop, Smoothing
from regmodels.settings import CLASSES, FLOATS, INDEXED, ROW_TARGETS, Span, setting
from regmodels.tasks import Task


def jitter(x: Tensor, deviation: Tensor, rng: Rng) -> Tensor:
    return x + rng.normal(x).mul_(per_member(deviation, x))


@dataclass(frozen=True, eq=False)
class InputNoise(Regularizer):
    input_noise: Tensor = setting(
        "Deviation of Gaussian noise on the scaled inputs",
        off=0.0,
        at_least=0.0,
        search=Span(0.0, 0.5),
        formula="x + N(0, σ²)",
        advice="When inputs are measurements. On a linear model it is ridge with α = σ².",
        source="Bishop, 1995",
        requires=(FLOATS,),
    )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        return replace(batch, x=jitter(batch.x, self.input_noise, rng))


@dataclass(frozen=True, eq=False)
class HiddenNoise(Regularizer):
    site = Site.UNITS
    hidden_noise: Tensor = setting(
        "Deviation of Gaussian noise on the hidden units",
        off=0.0,
        at_least=0.0,
        search=Span(0.0, 1.0),
        needs=(HIDDEN_UNITS,),
        formula="h + N(0, σ²)",
        advice="With a limit on the weights, or the network outgrows the noise.",
        source="Poole et al., 2014",
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        return jitter(h, self.hidden_noise, rng)


@dataclass(frozen=True, eq=False)
class WeightNoise(Regularizer):
    site = Site.WEIGHTS
    weight_noise: Tensor = setting(
        "Deviation of Gaussian noise on the weights, for one step",
        off=0.0,
        at_least=0.0,
        search=Span(3e-3, 0.2, log=True),
        formula="w + N(0, σ²)",
        advice="To prefer flat minima.",
        source="Graves, 2011",
    )

    def weight(self, w: Tensor, rng: Rng) -> Tensor:
        return jitter(w, self.weight_noise, rng)

    def compiled(self, layout: Layout) -> list[Form]:
        return [Loop(ON_WEIGHTS, _jitter_loop, self.weight_noise)]


def _jitter_loop(w: Flat, normal: Flat, rows: int, columns: int, deviation: Any) -> None:
    for n in range(rows * columns):
        w[n] += deviation * normal[n]


@dataclass(frozen=True, eq=False)
class LabelCorruption(Regularizer):
    label_corruption: Tensor = setting(
        "Share of training labels replaced at random, once",
        off=0.0,
        at_least=0.0,
        at_most=1.0,
        search=Span(0.0, 0.5),
        formula="a uniformly drawn class, or in a regression another row's target",
        advice="As an experiment: to see how much the network can memorize.",
        source="Zhang et al., 2017",
        reads_rows=True,
        by_name_only=True,
        requires=(INDEXED, ROW_TARGETS),
    )
    labels: Tensor = state()  # [members, training rows, ...]
    task: Task = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        y, task = setup.data.train.y, setup.data.task
        pool = torch.arange(task.classes, device=y.device) if task.classes else y
        swapped = rng.once(lambda source: source.random(len(y))) < self.label_corruption[:, None]
        drawn = rng.once(lambda source: source.integers(len(pool), size=len(y)))
        return replace(
            self, labels=torch.where(per_member(swapped, pool[drawn]), pool[drawn], y), task=task
        )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        own = self.labels.take_along_dim(per_member(batch.indices, self.labels), 1)
        y = self.task.targets(own, batch.y.dtype)
        return replace(batch, y=y)


@dataclass(frozen=True, eq=False)
class LabelSmoothing(Regularizer):
    label_smoothing: Tensor = setting(
        "Share of each label that is spread over all classes",
        off=0.0,
        at_least=0.0,
        at_most=1.0,
        search=Span(0.0, 0.2),
        requires=(CLASSES,),
        formula="1 − ε + ε/k on the true class and ε/k elsewhere, as in PyTorch; "
        "the ε of Goodfellow et al. is this ε·(k − 1)/k",
        advice="When the model is overconfident or labels are noisy.",
        source="Szegedy et al., 2016",
    )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        share = per_member(self.label_smoothing, batch.y)
        return replace(batch, y=batch.y * (1 - share) + share / batch.y.shape[-1])

    def compiled(self, layout: Layout) -> list[Form]:
        return [Smoothing(self.label_smoothing)]
