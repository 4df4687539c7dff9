"""Augmentation: new training rows made from the batch's own, each row in its own way."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from regmodels.randomness import Rng, derive
from regmodels.regularizers.base import Batch, Regularizer, Setup, per_member, state
from regmodels.settings import FLOATS, IMAGES, ROW_TARGETS, Cost, Span, setting

_BETA_QUANTILES = 4096


def _draw_per_row(batch: Batch, count: int, rng: Rng) -> tuple[Tensor, ...]:
    """Draw `count` uniform tensors [members, rows]."""
    return rng.uniform(batch.x.new_empty(*batch.x.shape[:2], count)).unbind(-1)


@dataclass(frozen=True, eq=False)
class Warp(Regularizer):
    """Shifts, rotates and scales in one resampling, since each blurs. New pixels are 0."""

    translate: Tensor = setting(
        "Largest shift of an image, in pixels",
        off=0.0,
        at_least=0.0,
        search=Span(0.0, 2.0),
        requires=(IMAGES, ROW_TARGETS),
        formula="uniform within ± this, along each axis",
        advice="First, on images whose subject is not always in the same place.",
        cost=Cost.HIGH,
        source="Simard et al., 2003",
    )
    rotate: Tensor = setting(
        "Largest rotation of an image, in degrees",
        off=0.0,
        at_least=0.0,
        search=Span(0.0, 25.0),
        requires=(IMAGES, ROW_TARGETS),
        formula="uniform within ± this, about the centre",
        advice="Small angles for handwriting; up to 180 for cells or aerial views.",
        cost=Cost.HIGH,
        source="Simard et al., 2003",
    )
    scale: Tensor = setting(
        "Largest change of an image's size, as a share",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.25),
        requires=(IMAGES, ROW_TARGETS),
        formula="a factor uniform within 1 ± this",
        advice="When subjects vary in size.",
        cost=Cost.HIGH,
        source="Simard et al., 2003",
    )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        right, down, turn, zoom = (2 * u - 1 for u in _draw_per_row(batch, 4, rng))
        height, width = batch.x.shape[-2:]
        angle, factor = turn * self.rotate[:, None].deg2rad(), 1 + zoom * self.scale[:, None]
        cos, sin, shift = angle.cos() / factor, angle.sin() / factor, 2 * self.translate[:, None]
        # The grid runs from −1 to 1 along both sides, whatever their lengths.
        entries = [cos, -sin * height / width, right * shift / width]
        entries += [sin * width / height, cos, down * shift / height]
        images = batch.x.flatten(0, 1)
        grid = F.affine_grid(torch.stack(entries, -1).view(-1, 2, 3), list(images.shape), False)
        warped = F.grid_sample(images, grid, align_corners=False).view_as(batch.x)
        on = per_member(self.translate + self.rotate + self.scale > 0, batch.x)
        return replace(batch, x=torch.where(on, warped, batch.x))


@dataclass(frozen=True, eq=False)
class Flip(Regularizer):
    flip: Tensor = setting(
        "Probability of mirroring an image left to right",
        off=0.0,
        at_least=0.0,
        at_most=1.0,
        search=(0.0, 0.5),
        requires=(IMAGES, ROW_TARGETS),
        formula="x[…, ::-1]",
        advice="On photographs. Never on digits or letters, whose label it changes.",
        source="Krizhevsky et al., 2012",
        by_name_only=True,
    )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        mirrored = _draw_per_row(batch, 1, rng)[0] < self.flip[:, None]
        return replace(
            batch, x=torch.where(per_member(mirrored, batch.x), batch.x.flip(-1), batch.x)
        )


def _boxes(batch: Batch, side: Tensor, rng: Rng) -> Tensor:
    """Draw masks [members, rows, 1, height, width] of boxes with this share of each side."""
    inside = []
    for centre, size in zip(_draw_per_row(batch, 2, rng), batch.x.shape[-2:], strict=True):
        pixels = (torch.arange(size, device=centre.device) + 0.5) / size
        inside.append((pixels - centre[..., None]).abs() < side[..., None] / 2)
    return (inside[0].unsqueeze(-1) & inside[1].unsqueeze(-2)).unsqueeze(2)


@dataclass(frozen=True, eq=False)
class Cutout(Regularizer):
    cutout: Tensor = setting(
        "Side of a box that is blanked, as a share of the image's",
        off=0.0,
        at_least=0.0,
        at_most=1.0,
        search=Span(0.0, 0.5),
        requires=(IMAGES,),
        formula="x = 0 in a box with a uniform centre, cut off at the image's edges",
        advice="When the network leans on one part of the subject.",
        source="DeVries and Taylor, 2017",
    )

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        return replace(batch, x=batch.x.masked_fill(_boxes(batch, self.cutout[:, None], rng), 0))


def _beta_quantiles(alphas: Tensor) -> Tensor:
    """Tabulate Beta(α, α) as [members, quantiles], so that members can share their draws.

    For α = 0 every quantile is 1.
    """
    tables = [
        np.sort(np.random.default_rng(derive("beta")).beta(alpha, alpha, _BETA_QUANTILES))
        if alpha
        else np.ones(_BETA_QUANTILES)
        for alpha in alphas.tolist()
    ]
    return torch.from_numpy(np.stack(tables)).to(alphas)


def _draw_shares(batch: Batch, quantiles: Tensor, rng: Rng) -> Tensor:
    return quantiles.gather(1, rng.integers(_BETA_QUANTILES, batch.indices))


def _blend(x: Tensor, own: Tensor) -> Tensor:
    """Blend each row with the one before it, which in a shuffled batch is a random one."""
    return x + per_member(1 - own, x) * (x.roll(1, 1) - x)


@dataclass(frozen=True, eq=False)
class Mixup(Regularizer):
    mixup: Tensor = setting(
        "α of the Beta distribution by which pairs of rows are blended",
        off=0.0,
        at_least=0.0,
        search=Span(0.03, 1.0, log=True),
        formula="λ·(x, y) + (1 − λ)·(x₂, y₂), λ from Beta(α, α) for each row",
        advice="When the model is overconfident between classes.",
        source="Zhang et al., 2018",
        requires=(FLOATS, ROW_TARGETS),
    )
    quantiles: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        return replace(self, quantiles=_beta_quantiles(self.mixup))

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        own = _draw_shares(batch, self.quantiles, rng)
        return replace(batch, x=_blend(batch.x, own), y=_blend(batch.y, own))


@dataclass(frozen=True, eq=False)
class Cutmix(Regularizer):
    cutmix: Tensor = setting(
        "α of the Beta distribution by which a box of another image is pasted in",
        off=0.0,
        at_least=0.0,
        search=Span(0.03, 1.0, log=True),
        requires=(IMAGES, ROW_TARGETS),
        formula="a box of area 1 − λ, λ from Beta(α, α); labels are blended by the area pasted",
        advice="In place of mixup and cutout, with long trainings.",
        source="Yun et al., 2019",
    )
    quantiles: Tensor = state()

    def start(self, setup: Setup, rng: Rng) -> Self:
        return replace(self, quantiles=_beta_quantiles(self.cutmix))

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        boxes = _boxes(batch, (1 - _draw_shares(batch, self.quantiles, rng)).sqrt(), rng)
        pasted = boxes.flatten(2).sum(2).to(batch.y) / math.prod(boxes.shape[2:])
        x = torch.where(boxes, batch.x.roll(1, 1), batch.x)
        return replace(batch, x=x, y=_blend(batch.y, 1 - pasted))
