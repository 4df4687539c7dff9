"""Transforms of the inputs that keep their shape, and apply in training and in prediction."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from regmodels.features.pursuit import learn_dictionary, pursue
from regmodels.randomness import Rng
from regmodels.regularizers.base import ALWAYS, Regularizer, Setup, per_member, state
from regmodels.settings import IN_MEMORY, MLP, Cost, Span, setting


def _expand(members: Tensor, shared: Tensor) -> Tensor:
    return shared.expand(len(members), *shared.shape)


def _largest(counts: Tensor, limit: int) -> int:
    return min(int(counts.nan_to_num(posinf=1).max()), limit)


@dataclass(frozen=True, eq=False)
class FeatureFraction(Regularizer):
    modes = ALWAYS
    feature_fraction: Tensor = setting(
        "Share of the inputs that each member sees",
        off=1.0,
        above=0.0,
        at_most=1.0,
        search=Span(0.5, 0.95),
        formula="the other inputs are 0; each member of an ensemble draws its own",
        advice="With a fixed `ensemble_size` of 4 or more, and many redundant columns.",
        source="Ho, 1998",
        requires=(IN_MEMORY,),
    )
    seen: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        row = setup.data.train.x[0]
        ranks = rng.once(lambda source: source.permutation(row.numel()))
        seen = ranks < (self.feature_fraction[:, None] * row.numel()).round().clamp_min(1)
        return replace(self, seen=seen.to(row).view(-1, 1, *row.shape))

    def inputs(self, x: Tensor, rng: Rng) -> Tensor:
        return x * self.seen


@dataclass(frozen=True, eq=False)
class Pca(Regularizer):
    modes = ALWAYS
    pca: Tensor = setting(
        "Principal components of the inputs that are kept",
        off=None,
        kind=int,
        at_least=1,
        search=Span(4, 48, log=True),
        formula="μ + (x − μ)·V·Vᵀ, fitted to the training rows with the unlabelled ones",
        advice="With many correlated inputs and few labels.",
        source="Goodfellow et al., 2016, 7.6",
        reads_rows=True,
        requires=(IN_MEMORY,),
    )
    mean: Tensor = state()  # [members, 1, inputs]
    basis: Tensor = state()  # [members, inputs, components], zero beyond a member's own

    def start(self, setup: Setup, rng: Rng) -> Self:
        data = setup.data.origin or setup.data
        x = data.all_inputs.flatten(1)
        axes = data.derived("pca", lambda: _principal_axes(x))
        count = _largest(self.pca, x.shape[1])
        own = torch.arange(count, device=x.device) < self.pca[:, None, None]
        return replace(self, mean=_expand(self.pca, x.mean(0)[None]), basis=axes[:, :count] * own)

    def inputs(self, x: Tensor, rng: Rng) -> Tensor:
        projected = self.mean + (x.flatten(2) - self.mean) @ self.basis @ self.basis.mT
        return torch.where(per_member(self.pca.isfinite(), x), projected.view(x.shape), x)


def _principal_axes(x: Tensor) -> Tensor:
    """Return the principal axes as columns [inputs, inputs], by falling variance."""
    return torch.linalg.eigh(torch.atleast_2d(x.T.cov()).double()).eigenvectors.flip(1).to(x)


@dataclass(frozen=True, eq=False)
class Omp(Regularizer):
    modes = ALWAYS
    omp_k: Tensor = setting(
        "Atoms of a learned dictionary that encode each row",
        off=None,
        kind=int,
        at_least=1,
        search=Span(2, 12, log=True),
        requires=(MLP, IN_MEMORY),
        formula="argmin ‖x − h·D‖² with at most k of h not 0, by orthogonal matching pursuit; "
        "D has an atom for each input",
        advice="On signals that are sums of a few patterns, with many unlabelled rows.",
        cost=Cost.HIGH,
        source="Pati et al., 1993; Coates and Ng, 2011",
        reads_rows=True,
    )
    atoms: Tensor = state()  # [members, atoms, inputs]
    most: int = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        data = setup.data.origin or setup.data
        x = data.all_inputs.flatten(1)
        atoms = data.derived("dictionary", lambda: learn_dictionary(x))
        return replace(
            self, atoms=_expand(self.omp_k, atoms), most=_largest(self.omp_k, len(atoms))
        )

    def inputs(self, x: Tensor, rng: Rng) -> Tensor:
        most = self.most or _largest(self.omp_k, self.atoms.shape[1])
        codes = pursue(x.flatten(2), self.atoms[0], self.omp_k[:, None], most)
        return torch.where(per_member(self.omp_k.isfinite(), x), codes.view(x.shape), x)
