"""Penalties and constraints on weights. None touches a bias or a gain."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from regmodels.models.embedding import SCALE, SCALE_PACE, scale_of
from regmodels.models.layout import Layout
from regmodels.models.network import Site
from regmodels.randomness import Rng
from regmodels.regularizers.auxiliary import AUXILIARY, TOWER, TOWERS
from regmodels.regularizers.base import (
    Regularizer,
    Setup,
    Step,
    Update,
    member_sums,
    per_member,
    state,
)
from regmodels.regularizers.compiled import (
    ON_GRADIENT,
    PROJECTION,
    PROXIMAL,
    Decay,
    Flat,
    Form,
    Loop,
)
from regmodels.settings import IN_MEMORY, Cost, Requirement, Role, Span, is_on, setting


@dataclass(frozen=True, eq=False)
class WeightDecay(Regularizer):
    site = Site.WEIGHTS
    weight_decay: Tensor = setting(
        "Decoupled decay of the weights",
        off=0.0,
        at_least=0.0,
        search=Span(1e-3, 10.0, log=True),
        formula="w ← (1 − lr·α)·w each step, apart from the gradient",
        advice="First. What counts is lr·α·steps, so short trainings want large values.",
        cost=Cost.SLIGHT,
        source="Loshchilov and Hutter, 2019",
    )

    def decay(self, w: Tensor, update: Update) -> Tensor:
        return w.addcmul_(w, per_member(update.lr * self.weight_decay, w), value=-1)

    def compiled(self, layout: Layout) -> list[Form]:
        return [Decay(self.weight_decay)]


@dataclass(frozen=True, eq=False)
class L2(Regularizer):
    site = Site.WEIGHTS
    l2: Tensor = setting(
        "Penalty on the squared weights",
        off=0.0,
        at_least=0.0,
        search=Span(1e-5, 3e-2, log=True),
        formula="J + (α/2)‖w‖²",
        advice="With SGD, or for ridge regression. Under Adam it is not weight decay.",
        source="Goodfellow et al., 2016, 7.1.1",
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        return self.l2 / 2 * member_sums(step.here * step.here)

    def compiled(self, layout: Layout) -> list[Form]:
        return [Loop(ON_GRADIENT, _l2_loop, self.l2)]


def _l2_loop(gradient: Flat, w: Flat, rows: int, columns: int, strength: Any) -> None:
    for n in range(rows * columns):
        gradient[n] += strength * w[n]


@dataclass(frozen=True, eq=False)
class L2Init(Regularizer):
    site = Site.WEIGHTS
    l2_init: Tensor = setting(
        "Penalty on the distance from the starting weights",
        off=0.0,
        at_least=0.0,
        search=Span(1e-5, 3e-2, log=True),
        formula="J + (α/2)‖w − w₀‖²",
        advice="When decay towards zero kills units.",
        source="McAllester, TTIC 31230",
    )
    origin: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        return replace(self, origin=setup.weights.clone())

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        return self.l2_init / 2 * member_sums((step.here - self.origin).square())


@dataclass(frozen=True, eq=False)
class L1(Regularizer):
    """Applies the penalty as a proximal step, so that zeros are exact."""

    site = Site.WEIGHTS
    l1: Tensor = setting(
        "Penalty on the absolute weights, which sets some to zero",
        off=0.0,
        at_least=0.0,
        search=Span(1e-6, 3e-3, log=True),
        formula="J + α‖w‖₁: each step shrinks w by α times the optimizer's own step size",
        advice="With many useless columns. `l1.layer0` alone selects inputs.",
        source="Tibshirani, 1996",
    )

    def project(self, w: Tensor, update: Update) -> Tensor:
        threshold = per_member(self.l1, w) * update.step_sizes()
        return w.sub_(w.clamp(-threshold, threshold))

    def compiled(self, layout: Layout) -> list[Form]:
        return [Loop(PROXIMAL, _l1_loop, self.l1)]


def _l1_loop(w: Flat, step_sizes: Flat, rows: int, columns: int, strength: Any) -> None:
    for n in range(rows * columns):
        threshold = strength * step_sizes[n]
        w[n] -= math.copysign(threshold, w[n]) if abs(w[n]) > threshold else w[n]


@dataclass(frozen=True, eq=False)
class InputLasso(Regularizer):
    input_lasso: Tensor = setting(
        "Penalty on each input as a whole, which fades out the useless ones",
        off=0.0,
        at_least=0.0,
        search=Span(1e-5, 1e-2, log=True),
        requires=(Requirement(lambda problem: problem.model == "mlp", "model: mlp"),),
        formula="J + α·Σ(‖w‖ + abs(g)) over the inputs, with each one's weights w in the first "
        "layer, and its scale g if there is an embedding",
        advice="With `embedding: periodic`, when few of the columns matter.",
        source="Yuan and Lin, 2006",
    )

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        total = step.tensors["layer0.weight"].norm(dim=2).sum(1)
        if SCALE in step.tensors:
            total = total + scale_of(step.tensors).abs().sum(1)
        return self.input_lasso * total

    def compiled(self, layout: Layout) -> list[Form]:
        loops: list[Form] = [Loop(ON_GRADIENT, _lasso_loop, self.input_lasso, "layer0.weight")]
        if SCALE in layout.offsets:
            loops.append(Loop(ON_GRADIENT, _lasso_loop, self.input_lasso * SCALE_PACE, SCALE))
        return loops


def _lasso_loop(gradient: Flat, w: Flat, rows: int, columns: int, strength: Any) -> None:
    """Add the gradient of `strength` times the sum of the rows' norms."""
    for i in range(rows):
        square = type(strength)(0)
        for j in range(columns):
            square += w[i * columns + j] * w[i * columns + j]
        factor = strength / math.sqrt(square) if square else square
        for j in range(columns):
            gradient[i * columns + j] += factor * w[i * columns + j]


@dataclass(frozen=True, eq=False)
class MaxNorm(Regularizer):
    site = Site.WEIGHTS
    max_norm: Tensor = setting(
        "Largest norm of a unit's incoming weights",
        off=None,
        kind=float,
        above=0.0,
        search=Span(0.5, 4.0, log=True),
        formula="w ← w·min(1, c/‖w‖) for each unit, after each step",
        advice="With dropout and a high learning rate.",
        source="Srebro and Shraibman, 2005; Srivastava et al., 2014",
    )

    def project(self, w: Tensor, update: Update) -> Tensor:
        norms = (w * w).sum(tuple(range(1, w.ndim - 1)), keepdim=True).sqrt_()
        return w.mul_((per_member(self.max_norm, w) / norms).clamp_(max=1))

    def compiled(self, layout: Layout) -> list[Form]:
        return [Loop(PROJECTION, _max_norm_loop, self.max_norm)]


def _max_norm_loop(w: Flat, factors: Flat, rows: int, columns: int, limit: Any) -> None:
    for j in range(columns):
        factors[j] = 0
    for i in range(rows):
        for j in range(columns):
            factors[j] += w[i * columns + j] * w[i * columns + j]
    for j in range(columns):
        norm = math.sqrt(factors[j])
        factors[j] = limit / norm if norm > limit else type(limit)(1)
    for i in range(rows):
        for j in range(columns):
            w[i * columns + j] *= factors[j]


@dataclass(frozen=True, eq=False)
class Tie(Regularizer):
    site = Site.WEIGHTS
    tie: Tensor = setting(
        "Penalty on the distance from another model's weights",
        off=0.0,
        at_least=0.0,
        search=Span(1e-5, 1e-1, log=True),
        needs=(replace(is_on("tie_to"), text="tie_to names a model"),),
        formula="J + α‖w − w_B‖², in each layer that B has in the same shape",
        advice="With few rows, and a model of a related task with the same columns.",
        source="Lasserre et al., 2006",
        by_name_only=True,
        requires=(IN_MEMORY,),
    )
    tie_to: str | None = setting(
        f"A saved model's folder, or `{TOWERS}` for a second tower on the auxiliary targets",
        default=None,
        kind=str,
        role=Role.SHAPE,
        needs=(is_on("tie"),),
        requires=(replace(AUXILIARY, of=TOWERS),),
    )
    place: str = state()
    other: Tensor | None = state()

    def start(self, setup: Setup, rng: Rng) -> Self | None:
        if self.tie_to == TOWERS:
            return replace(self, place=setup.place)
        other = setup.data.references[str(self.tie_to)].get(setup.place)
        if other is None or other.shape[1:] != setup.weights.shape[1:]:
            return None
        return replace(self, other=other[:1].to(setup.weights).expand_as(setup.weights))

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        other = step.tensors.get(TOWER + self.place) if self.other is None else self.other
        if other is None:
            return torch.zeros_like(self.tie)
        return self.tie * member_sums((step.here - other).square())
