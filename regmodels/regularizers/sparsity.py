"""Sparse representations. Penalties are summed over a row's units and averaged over the rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.models.layered import HIDDEN_UNITS
from regmodels.models.network import Site
from regmodels.randomness import Rng
from regmodels.regularizers.base import ALWAYS, Regularizer, Step, per_member, row_means
from regmodels.settings import Cost, Span, is_on, setting


@dataclass(frozen=True, eq=False)
class ActivationL1(Regularizer):
    site = Site.UNITS
    activation_l1: Tensor = setting(
        "Penalty on the absolute activations",
        off=0.0,
        at_least=0.0,
        search=Span(1e-5, 1e-2, log=True),
        needs=(HIDDEN_UNITS,),
        formula="J + α‖h‖₁",
        advice="When few units should answer to each row.",
        source="Goodfellow et al., 2016, 7.10",
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        return self.activation_l1 * row_means(step.here.abs())


@dataclass(frozen=True, eq=False)
class ActivationStudentT(Regularizer):
    site = Site.UNITS
    activation_student_t: Tensor = setting(
        "Penalty on activations that spares the large ones",
        off=0.0,
        at_least=0.0,
        search=Span(1e-5, 1e-2, log=True),
        needs=(HIDDEN_UNITS,),
        formula="J + α·Σ log(1 + h²)",
        advice="When L1 on activations shrinks the useful ones too.",
        source="Olshausen and Field, 1996",
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        return self.activation_student_t * row_means(step.here.square().log1p())


@dataclass(frozen=True, eq=False)
class ActivationKl(Regularizer):
    """ReLU units are unbounded, so a unit's rate is tanh of its activation."""

    site = Site.UNITS
    activation_kl: Tensor = setting(
        "Penalty on units whose mean activation is off target",
        off=0.0,
        at_least=0.0,
        search=Span(1e-4, 1e-1, log=True),
        needs=(HIDDEN_UNITS,),
        formula="J + α·Σ KL(ρ ‖ r), with r a unit's mean of tanh(h) over the batch",
        advice="For sparse units of which none is dead or always on.",
        source="Lee et al., 2008",
    )
    activation_target: Tensor = setting(
        "The target ρ",
        default=0.1,
        above=0.0,
        below=1.0,
        search=Span(0.02, 0.3),
        needs=(is_on("activation_kl"),),
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        # Checkpoint inside (0, 1) by a margin, which bounds the gradient for an almost silent unit.
        rate = step.here.tanh().flatten(1, -2).mean(1) * (1 - 2e-3) + 1e-3
        target = self.activation_target[:, None]
        divergence = (
            target * (target / rate).log() + (1 - target) * ((1 - target) / (1 - rate)).log()
        )
        return self.activation_kl * divergence.sum(1)


@dataclass(frozen=True, eq=False)
class KSparse(Regularizer):
    site = Site.UNITS
    modes = ALWAYS
    k_sparse: Tensor = setting(
        "Units of a hidden layer, or channels at a position, that stay active",
        off=None,
        kind=int,
        at_least=1,
        search=Span(4, 32, log=True),
        needs=(HIDDEN_UNITS,),
        formula="all but the k largest become 0, in prediction too",
        advice="For an exact level of sparsity.",
        cost=Cost.HIGH,
        source="Makhzani and Frey, 2014",
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        kept = torch.arange(h.shape[-1], device=h.device) < per_member(self.k_sparse, h)
        order = h.detach().argsort(dim=-1, descending=True, stable=True)
        return h * torch.empty_like(h).scatter_(-1, order, kept.to(h).expand_as(h))
