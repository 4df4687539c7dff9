"""Stacked layers. Units come last: [members, rows, units], with height and width for images."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from regmodels.models.chain import ACTIVATIONS, LINEAR, NORM, PLACE, Layer
from regmodels.models.layout import Kind, Slot
from regmodels.models.network import Mode, Pass
from regmodels.models.products import product

_BATCH_NORM_MOMENTUM = 0.1
_BATCH_NORM_EPSILON = 1e-5
_MOST_OUTPUTS_GROUPED = 1 << 14


def affine(name: str, x: Tensor, run: Pass) -> Tensor:
    """Apply a linear layer, or a convolution if its weight is [members, height, width, in, out]."""
    w = run.weight(f"{name}.weight")
    z = _apply_weights(x, w, run.tensors[f"{name}.bias"], run)
    return run.preactivation(f"{name}.weight", z, lambda: _apply_weights(x * x, w * w, None, run))


def apply_in_turn(layers: Sequence[Layer], h: Tensor, run: Pass) -> Tensor:
    """Send `h` [members, rows, units] through the layers of a chain."""
    for layer in layers:
        if layer.kind == LINEAR:
            h = affine(layer.name, h, run)
        elif layer.kind == NORM:
            gain, shift = (run.tensors[f"{layer.name}.{part}"] for part in ("weight", "bias"))
            standard = F.layer_norm(h, h.shape[-1:], eps=layer.epsilon)
            h = standard * gain.unsqueeze(1) + shift.unsqueeze(1)
        elif layer.kind == PLACE:
            h = run.hidden(layer.name, h)
        else:
            h = ACTIVATIONS[layer.kind](h)
    return h


def _apply_weights(x: Tensor, w: Tensor, bias: Tensor | None, run: Pass) -> Tensor:
    apply = convolve if w.ndim == 5 else _multiply
    if not run.uses_bfloat16:
        return apply(x, w, bias)
    return apply(x.bfloat16(), w.bfloat16(), None if bias is None else bias.bfloat16()).to(x.dtype)


def _multiply(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    if x.ndim > 3:
        return product(x.flatten(1, -2), w, bias).unflatten(1, x.shape[1:-1])
    return product(x, w, bias)


def convolve(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve with padding that keeps the size. On a CPU, all but small members go in turn."""
    if (
        x.is_cuda
        or torch.compiler.is_exporting()
        or x.shape[1:-1].numel() * w.shape[-1] <= _MOST_OUTPUTS_GROUPED
    ):
        return convolve_grouped(x, w, bias)
    return convolve_in_turn(x, w, bias)


def convolve_in_turn(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    biases = [None] * len(w) if bias is None else bias.unbind()
    # With one channel, only the kernel's layout tells torch to put the result's units last.
    each = [
        F.conv2d(
            images, kernel.clone(memory_format=torch.channels_last), b, padding=w.shape[1] // 2
        ).permute(0, 2, 3, 1)
        for images, kernel, b in zip(
            x.permute(0, 1, 4, 2, 3).unbind(),
            w.permute(0, 4, 3, 1, 2).unbind(),
            biases,
            strict=True,
        )
    ]
    return each[0].unsqueeze(0) if len(each) == 1 else torch.stack(each)


def convolve_grouped(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    images, kernels = x.permute(1, 0, 4, 2, 3).flatten(1, 2), w.permute(0, 4, 3, 1, 2).flatten(0, 1)
    biases = None if bias is None else bias.flatten()
    z = F.conv2d(images, kernels, biases, padding=w.shape[1] // 2, groups=len(w))
    return z.unflatten(1, (len(w), -1)).permute(1, 0, 3, 4, 2)


def batch_norm_slots(name: str, units: int, layer: int) -> list[Slot]:
    return [
        Slot(f"{name}.gain", (units,), Kind.PLAIN, layer, centre=1.0),
        Slot(f"{name}.shift", (units,), Kind.PLAIN, layer),
        Slot(f"{name}.mean", (units,), Kind.STATISTIC, layer),
        Slot(f"{name}.variance", (units,), Kind.STATISTIC, layer, centre=1.0),
    ]


def batch_norm(name: str, z: Tensor, run: Pass) -> Tensor:
    """Normalize as `nn.BatchNorm1d` and `2d` do, with each member's own statistics."""
    gain, shift, mean, variance = (
        run.tensors[f"{name}.{part}"].unsqueeze(1) for part in ("gain", "shift", "mean", "variance")
    )
    flat = z.flatten(1, -2)
    if run.mode not in (Mode.EVALUATE, Mode.SAMPLE):
        source = flat.detach() if run.mode is Mode.SEPARATE else flat
        mean = source.mean(1, keepdim=True)
        variance = (source - mean).square().mean(1, keepdim=True)
        count = flat.shape[1]
        unbiased = variance.detach() * count / max(count - 1, 1)
        for key, seen in ((f"{name}.mean", mean.detach()), (f"{name}.variance", unbiased)):
            run.statistics[key] = run.tensors[key].lerp(seen[:, 0], _BATCH_NORM_MOMENTUM)
    scale = gain * (variance + _BATCH_NORM_EPSILON).rsqrt()
    return torch.addcmul(shift - mean * scale, flat, scale).view(z.shape)


def max_pool(h: Tensor) -> Tensor:
    """Take the maximum of each 2 × 2 window."""
    pooled = F.max_pool2d(h.flatten(0, 1).permute(0, 3, 1, 2), 2)
    return pooled.permute(0, 2, 3, 1).unflatten(0, h.shape[:2])


def stochastic_pool(name: str, h: Tensor, run: Pass) -> Tensor:
    """Pick one value of each 2 × 2 window, with a probability in proportion to its size.

    In a pass without noise, return the expected value.
    """
    height, width = h.shape[2] // 2 * 2, h.shape[3] // 2 * 2
    window = torch.stack([h[:, :, i:height:2, j:width:2] for i in (0, 1) for j in (0, 1)])
    if (rng := run.rng(name)) is None:
        return window.square().sum(0) / window.sum(0).clamp_min(1e-30)
    running = window.detach().cumsum(0)
    picked = (running[:-1] < rng.uniform(running[-1]) * running[-1]).sum(0, keepdim=True)
    return window.gather(0, picked)[0]
