"""Directions in which an input can move without changing its class."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from regmodels.data import Data
from regmodels.settings import IMAGES, Need, Role, setting

_UNITS = 64
_STEPS = 1500
_BATCH = 64
_CONTRACTION = 0.1


@dataclass(frozen=True)
class TangentSource:
    tangents: str = setting(
        "Where tangents come from: shift, rotation and scale, or a contractive autoencoder",
        default="transforms",
        role=Role.SHAPE,
        choices=("transforms", "learned"),
        search=("transforms", "learned"),
        requires=(replace(IMAGES, of="transforms"),),
    )
    tangent_count: int = setting(
        "Learned tangents for each row",
        default=4,
        role=Role.SHAPE,
        at_least=1,
        search=(1, 2, 4, 8),
        needs=(Need("tangents", lambda source: source == "learned", "tangents is learned"),),
    )


def transform_tangents(x: Tensor) -> Tensor:
    """Return the tangents of shifting images across and down, rotating and scaling them.

    It maps [..., channels, height, width] to [..., 4, inputs]. Each tangent is the change for a
    motion of one pixel, at the image's edge for the last two.
    """
    height, width = x.shape[-2:]
    padded = F.pad(x, (1, 1, 1, 1))
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) / 2
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2
    radius = max(height, width) / 2
    u = (torch.arange(width, dtype=x.dtype, device=x.device) - (width - 1) / 2) / radius
    v = (torch.arange(height, dtype=x.dtype, device=x.device)[:, None] - (height - 1) / 2) / radius
    return torch.stack([across, down, u * down - v * across, u * across + v * down], -4).flatten(-3)


@dataclass(frozen=True)
class Encoder:
    """Encodes as a contractive autoencoder does: sigmoid(x·weight + bias) (Rifai et al., 2011)."""

    weight: Tensor  # [inputs, units]
    bias: Tensor

    def mixes(self, x: Tensor, count: int) -> Tensor:
        """Return [rows, count, units] coefficients, which times `weight.T` give the tangents."""
        count, gram = min(count, *self.weight.shape), self.weight.T @ self.weight
        parts = []
        for rows in x.flatten(1).split(1024):
            h = (rows @ self.weight + self.bias).sigmoid()
            slope = F.normalize(h * (1 - h), dim=1, eps=1e-30)
            squares, vectors = torch.linalg.eigh(slope[:, :, None] * gram * slope[:, None, :])
            lengths = squares[:, -count:, None].clamp_min(1e-12).sqrt()
            parts.append((vectors[:, :, -count:].mT * slope[:, None, :] / lengths).flip(1))
        return torch.cat(parts)

    def tangents(self, x: Tensor, count: int) -> Tensor:
        """Return the Jacobian's leading singular vectors [rows, count, inputs], of length 1."""
        return self.mixes(x, count) @ self.weight.T


def learned_encoder(data: Data) -> Encoder:
    return data.derived("contractive autoencoder", lambda: _train(data.all_inputs.flatten(1)))


def _train(x: Tensor) -> Encoder:
    source, inputs = np.random.default_rng(0), x.shape[1]
    weight = torch.from_numpy(source.normal(0, inputs**-0.5, (inputs, _UNITS))).to(x)
    tensors = [weight, x.new_zeros(_UNITS), x.mean(0)]
    _, bias, output_bias = (tensor.requires_grad_() for tensor in tensors)
    optimizer = torch.optim.Adam(tensors, lr=0.01)
    for rows in source.integers(len(x), size=(_STEPS, _BATCH)):
        h = (x[rows] @ weight + bias).sigmoid()
        error = ((h - 0.5) @ weight.T + output_bias - x[rows]).square().sum(1)
        jacobian = (h * (1 - h)).square() @ weight.square().sum(0)
        optimizer.zero_grad()
        (error + _CONTRACTION * jacobian).mean().backward()
        optimizer.step()
    return Encoder(weight.detach(), bias.detach())
