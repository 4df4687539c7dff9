"""Methods for training on from pretrained weights. `l2_init` and `warmup` also serve that."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from regmodels.models.network import Site
from regmodels.randomness import Rng
from regmodels.regularizers.base import Regularizer, Setup, Update, state
from regmodels.regularizers.dropout import drop
from regmodels.settings import Span, setting


@dataclass(frozen=True, eq=False)
class GradientClipping(Regularizer):
    gradient_clip: Tensor = setting(
        "Largest norm of a network's whole gradient",
        off=None,
        kind=float,
        above=0.0,
        search=Span(0.1, 5.0, log=True),
        formula="g ← g·min(1, c/‖g‖), as in `torch.nn.utils.clip_grad_norm_`",
        advice="In transformers and recurrent networks, or when the loss has spikes.",
        source="Pascanu et al., 2013",
        by_name_only=True,
    )

    def gradient(self, gradient: Tensor) -> Tensor:
        norms = torch.linalg.vector_norm(gradient, dim=1)
        return gradient.mul_((self.gradient_clip / (norms + 1e-6)).clamp_(max=1)[:, None])


@dataclass(frozen=True, eq=False)
class LayerwiseDecay(Regularizer):
    """Takes back a part of each update, which is the same as a lower rate under SGD and AdamW."""

    layer_lr_decay: Tensor = setting(
        "Factor by which the learning rate falls with each layer below the output",
        off=1.0,
        above=0.0,
        at_most=1.0,
        search=Span(0.5, 1.0),
        formula="lr·γᵏ in the kth trained layer from the top; a numbered block counts as one layer",
        advice="In fine-tuning, where the lower layers need the least change.",
        source="Howard and Ruder, 2018",
        by_name_only=True,
    )
    taken_back: Tensor = state()  # [members, slots]
    before: Tensor = state()
    sizes: list[int] = state()  # of the slots, each with the padding after it

    def start(self, setup: Setup, rng: Rng) -> Self:
        layout, top = setup.layout, max(slot.depth for slot in setup.layout.slots)
        shares = [1 - self.layer_lr_decay ** (top - slot.depth) for slot in layout.slots]
        bounds = [*layout.offsets.values(), layout.size]
        sizes = [end - start for start, end in itertools.pairwise(bounds)]
        return replace(
            self, taken_back=torch.stack(shares, 1), before=setup.weights.clone(), sizes=sizes
        )

    def decay(self, w: Tensor, update: Update) -> Tensor:
        self.before.copy_(w)
        return w

    def project(self, w: Tensor, update: Update) -> Tensor:
        slots = (x.split(self.sizes, 1) for x in (w, self.before.sub_(w)))
        for own, undoing, share in zip(*slots, self.taken_back.split(1, 1), strict=True):
            own.addcmul_(undoing, share)
        return w


@dataclass(frozen=True, eq=False)
class Mixout(Regularizer):
    site = Site.WEIGHTS

    mixout: Tensor = setting(
        "Probability of putting a weight back to its starting value, for one step",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.9),
        formula="w₀ + (w − w₀)·m/(1 − p), with one mask for the whole batch",
        advice="In fine-tuning on few rows.",
        source="Lee et al., 2020",
        by_name_only=True,
    )
    origin: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        return replace(self, origin=setup.weights.clone())

    def weight(self, w: Tensor, rng: Rng) -> Tensor:
        moved = w - self.origin
        return w + (drop(moved, self.mixout, rng) - moved)
