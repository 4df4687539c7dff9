"""The inputs of a batch as a user's collate function gives them: a tensor, a tuple or a mapping."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


@dataclass(frozen=True)
class SharedInputs:
    """Holds inputs that are no single tensor of floats, such as tokens. No method changes them.

    All members see the same ones, so they have no member axis. `dtype` is that of training.
    """

    given: Any
    rows: int
    dtype: torch.dtype
    device: torch.device
    members: int = 1

    def __len__(self) -> int:
        return self.members


@dataclass(frozen=True)
class OneBatch:
    """Stands in for the tensor of all inputs, so that a model predicts this batch as it is."""

    x: Any
    input_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return -1, *self.input_shape

    def split(self, size: int) -> list[Any]:
        return [self.x]


def as_inputs(given: Any, rows: int, dtype: torch.dtype, device: torch.device) -> Any:
    """Move a batch's inputs to the device, as a tensor of floats or else as `SharedInputs`."""
    moved = _moved(given, dtype, device)
    is_plain = isinstance(moved, Tensor) and moved.is_floating_point() and moved.ndim > 1
    return moved if is_plain and len(moved) == rows else SharedInputs(moved, rows, dtype, device)


def _moved(x: Any, dtype: torch.dtype, device: torch.device) -> Any:
    if isinstance(x, PackedSequence):
        return x.to(_moved(x.data[:0], dtype, device))
    if isinstance(x, Tensor):
        return to_device(x, device, dtype if x.is_floating_point() else x.dtype)
    if isinstance(x, Mapping):
        return {key: _moved(each, dtype, device) for key, each in x.items()}
    if isinstance(x, tuple | list):
        each = [_moved(part, dtype, device) for part in x]
        return each if isinstance(x, list) else tuple(each)
    return x


def to_device(x: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Move a tensor. One in pinned memory is copied while the GPU goes on computing."""
    return x.to(device, dtype, non_blocking=x.is_cpu and device.type == "cuda")


def for_members(x: Any, like: Tensor) -> Any:
    """Give one batch of inputs to each of the members of `like` [members, ...], without a copy."""
    if isinstance(x, SharedInputs):
        return replace(x, members=len(like))
    return x.to(like).expand(len(like), *x.shape)


def call(module: nn.Module, x: Any, tensors: dict[str, Tensor] | None = None) -> Any:
    """Call a module on one batch, with other `tensors` in place of its own if these are given."""
    given = x.given if isinstance(x, SharedInputs) else x
    args = () if isinstance(given, dict) else given if type(given) is tuple else (given,)
    named = given if isinstance(given, dict) else {}
    if tensors is None:
        return module(*args, **named)
    return torch.func.functional_call(module, tensors, args, named)
