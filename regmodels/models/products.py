"""Stacked matrix products, each by the route that is fastest for its shape and precision.

On one core, torch's batched product is slow for narrow matrices, and on AMD it leaves out the
widest instructions. NumPy is quicker for small matrices, and oneDNN for large ones. The route
follows from shapes alone, never from timing, so that a sweep repeats its rounding.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regmodels.torch_internals import onednn_linear

# Multiply-adds. Below the first two, for a whole stack, leaving torch costs more than it saves.
_MIN_OUTSIDE_TORCH = 1 << 15
_MIN_WITH_AUTOGRAD = 1 << 19  # with autograd
_MIN_FOR_ONEDNN = 1 << 22  # for one member
_HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"
# NumPy's threads ignore torch's limit, and those of several processes would fight for the cores.
_numpy_has_one_thread = (
    os.environ.get("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS")) == "1"
)


@contextlib.contextmanager
def numpy_threads(count: int) -> Iterator[None]:
    """Declare that the caller has limited NumPy to `count` threads within the block."""
    global _numpy_has_one_thread
    before, _numpy_has_one_thread = _numpy_has_one_thread, count == 1
    try:
        yield
    finally:
        _numpy_has_one_thread = before


def multiply(a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    """Multiply [members, n, k] by [members, k, m], without autograd. `out` may be a wider type."""
    members, n, k = a.shape
    each = n * k * (m := b.shape[2])
    if a.is_cuda and out is not None and out.dtype is a.dtype:
        return torch.bmm(a, b, out=out)
    if members * each < _MIN_OUTSIDE_TORCH or not _may_leave_torch(a):
        return torch.bmm(a, b) if out is None else out.copy_(torch.bmm(a, b))
    out = a.new_empty(members, n, m) if out is None else out
    if each >= _MIN_FOR_ONEDNN and _HAS_ONEDNN and a.dtype is torch.float32:
        for left, right, into in zip(a, b.mT, out, strict=True):
            into.copy_(onednn_linear(left, right))
    elif _numpy_has_one_thread:
        with np.errstate(all="ignore"):
            np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    else:
        out.copy_(torch.bmm(a, b))
    return out


def product(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    """Compute x·w + bias, which autograd can differentiate any number of times."""
    if not _may_leave_torch(x) or x.numel() * w.shape[2] < _MIN_WITH_AUTOGRAD:
        return torch.bmm(x, w) if bias is None else torch.baddbmm(bias.unsqueeze(1), x, w)
    z = _Product.apply(x, w)
    return z if bias is None else z.add_(bias.unsqueeze(1))


def _may_leave_torch(a: Tensor) -> bool:
    """Tell whether another library may be faster. With several threads, torch is."""
    one_core = a.is_cpu and torch.get_num_threads() == 1
    return one_core and a.dtype is not torch.bfloat16 and not torch.compiler.is_exporting()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor) -> Tensor:
        ctx.save_for_backward(x, w)
        return multiply(x.detach(), w.detach())

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (x, w), (gradient,) = ctx.saved_tensors, given
        return (
            _Product.apply(gradient, w.mT) if ctx.needs_input_grad[0] else None,
            _Product.apply(x.mT, gradient) if ctx.needs_input_grad[1] else None,
        )
