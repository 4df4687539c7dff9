"""Applies a user's linear or convolutional layer with another weight, as fast dropout needs."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F


def apply_with_weight(layer: Any, x: Tensor, weight: Tensor) -> Tensor:
    """Apply a linear or convolutional layer with another weight, and without its bias or hooks."""
    if isinstance(layer, nn.Linear):
        return F.linear(x, weight)
    padding = layer.padding
    if layer.padding_mode != "zeros":
        x, padding = F.pad(x, _padding_sides(layer), layer.padding_mode), 0
    convolve = (F.conv1d, F.conv2d, F.conv3d)[len(layer.kernel_size) - 1]
    return convolve(x, weight, None, layer.stride, padding, layer.dilation, layer.groups)


def can_apply(layer: Any, x: Tensor | None, result: Tensor | None) -> bool:
    """Tell whether `apply_with_weight` fits a call. A subclass may pad or reshape on its own."""
    if x is None or result is None:
        return False
    try:
        return apply_with_weight(layer, x, layer.weight).shape == result.shape
    except RuntimeError:
        return False


def _padding_sides(layer: Any) -> list[int]:
    """Return a convolution's padding before and after each axis, in the order of `F.pad`."""
    if isinstance(layer.padding, str):
        sizes = zip(layer.dilation, layer.kernel_size, strict=True)
        totals = [step * (size - 1) if layer.padding == "same" else 0 for step, size in sizes]
    else:
        totals = [2 * side for side in layer.padding]
    return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]
