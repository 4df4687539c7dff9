"""Local smoothness: the prediction should change little near a training row."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from regmodels.features.tangents import TangentSource, learned_encoder, transform_tangents
from regmodels.models.network import Mode
from regmodels.randomness import Rng
from regmodels.regularizers.auxiliary import sample_inputs
from regmodels.regularizers.base import Regularizer, Setup, Step, per_member, row_means, state
from regmodels.settings import (
    FLOATS,
    IN_MEMORY,
    ROW_TARGETS,
    Cost,
    Role,
    Span,
    is_on,
    read,
    setting,
)


def _input_gradient(step: Step, differentiable: bool) -> Tensor:
    """Return the gradient of each row's loss with respect to that row's inputs."""
    x = step.batch.x.detach().requires_grad_()
    losses = step.task.losses(step.passes.outputs(x, Mode.SEPARATE), step.batch.y)
    return torch.autograd.grad(losses.sum(), x, create_graph=differentiable)[0]


@dataclass(frozen=True, eq=False)
class Adversarial(Regularizer):
    adversarial: Tensor = setting(
        "Size of the adversarial change to each scaled input; pixels lie in [0, 1]",
        off=0.0,
        at_least=0.0,
        search=Span(0.01, 0.3, log=True),
        formula="½·J(x) + ½·J(x + ε·sign(∇ₓJ))",
        advice="For accuracy under attack. Small values often help the plain score too.",
        cost=Cost.HIGH,
        source="Goodfellow, Shlens and Szegedy, 2015",
        passes=2,
        requires=(FLOATS,),
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        x = step.batch.x
        x = x + per_member(self.adversarial, x) * _input_gradient(step, False).sign()
        attacked = step.task.losses(step.passes.outputs(x), step.batch.y)
        return (self.adversarial > 0) * (attacked - step.losses).mean(1) / 2


@dataclass(frozen=True, eq=False)
class Vat(Regularizer):
    vat: Tensor = setting(
        "Weight of virtual adversarial training, which needs no labels",
        off=0.0,
        at_least=0.0,
        search=Span(0.1, 10.0, log=True),
        formula="J + α·KL(p(x) ‖ p(x + r)), for the worst r of length `vat_radius`; "
        "half the squared change in a regression",
        advice="With few labels and many unlabelled rows. Sweep `vat_radius` too: with very few "
        "labels, a small one can collapse the predictions onto a few classes. "
        "`output_batch_norm` works against that.",
        cost=Cost.HIGH,
        source="Miyato et al., 2018",
        reads_rows=True,
        passes=2.5,
        requires=(FLOATS, ROW_TARGETS),
    )
    vat_radius: Tensor = setting(
        "Euclidean length of the virtual adversarial change",
        default=1.0,
        above=0.0,
        search=Span(0.2, 5.0, log=True),
        needs=(is_on("vat"),),
    )
    vat_iterations: int = setting(
        "Power iterations to find its direction",
        default=1,
        role=Role.SHAPE,
        at_least=1,
        needs=(is_on("vat"),),
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        x = sample_inputs(step, rng)
        with torch.no_grad():
            outputs = step.passes.full_precision_outputs(x)
            target = step.task.soft_targets(outputs)
        # Small enough to probe the curvature, and large enough to survive rounding.
        probe, direction = 30 * torch.finfo(x.dtype).eps ** 0.5, rng.normal(x)
        for _ in range(self.vat_iterations):
            r = (probe * _unit(direction)).requires_grad_()
            losses = step.task.losses(step.passes.full_precision_outputs(x + r), target)
            (direction,) = torch.autograd.grad(losses.sum(), r)
        r = per_member(self.vat_radius, x) * _unit(direction)
        perturbed = step.task.losses(step.passes.outputs(x + r), target)
        return self.vat * (perturbed - step.task.losses(outputs, target)).mean(1)


def _unit(direction: Tensor) -> Tensor:
    """Scale each row to length 1, in two steps, since the squares of a tiny one would vanish."""
    flat = direction.flatten(2)
    flat = flat / flat.abs().amax(2, keepdim=True).clamp_min(torch.finfo(flat.dtype).tiny)
    return (flat / flat.norm(dim=2, keepdim=True).clamp_min(1)).view(direction.shape)


@dataclass(frozen=True, eq=False)
class DoubleBackprop(Regularizer):
    double_backprop: Tensor = setting(
        "Penalty on the loss's gradient with respect to the inputs",
        off=0.0,
        at_least=0.0,
        search=Span(1e-3, 3.0, log=True),
        formula="J + α‖∇ₓJ‖²",
        advice="In place of input noise, of which it is the limit without sampling.",
        cost=Cost.HIGH,
        source="Drucker and LeCun, 1992",
        passes=2,
        requires=(FLOATS,),
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        return self.double_backprop * row_means(_input_gradient(step, True).square())


@dataclass(frozen=True)
class _LearnedTangents:
    mixes: Tensor  # [training rows, tangents, units]
    weight: Tensor


@dataclass(frozen=True, eq=False)
class TangentProp(Regularizer):
    tangent_prop: Tensor = setting(
        "Penalty on the outputs' change along each row's `tangents`",
        off=0.0,
        at_least=0.0,
        search=Span(1e-4, 1e-1, log=True),
        formula="J + α·Σᵢ‖∇ₓf·vᵢ‖², with f the logits; with learned tangents it is the manifold "
        "tangent classifier",
        advice="In place of augmentation; or on tables whose rows lie near a curved surface.",
        cost=Cost.HIGH,
        source="Simard et al., 1992; Rifai et al., 2011",
        reads_rows=True,
        passes=5,
        requires=(IN_MEMORY,),
    )
    learned: _LearnedTangents | None = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        data, source = setup.data, read(TangentSource, setup.params)
        if source.tangents == "transforms":
            return self
        encoder, count = learned_encoder(data), source.tangent_count
        mixes = data.derived(("tangents", count), lambda: encoder.mixes(data.train.x, count))
        return replace(self, learned=_LearnedTangents(mixes, encoder.weight))

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        if self.learned is None:
            tangents = transform_tangents(step.batch.x)
        else:
            tangents = self.learned.mixes[step.batch.indices] @ self.learned.weight.T
        x = step.batch.x.detach().requires_grad_()
        outputs = step.passes.outputs(x, Mode.SEPARATE)
        # Jᵀ·u is linear in u, so its gradient with respect to u along v is J·v.
        u = torch.zeros_like(outputs, requires_grad=True)
        (pulled,) = torch.autograd.grad(outputs, x, u, create_graph=True)
        changes = [
            torch.autograd.grad(pulled, u, v.view(x.shape), create_graph=True)[0]
            for v in tangents.unbind(2)
        ]
        return self.tangent_prop * row_means(torch.stack(changes, 2).square())
