"""Forward hooks that apply regularizers inside a user's module.

The module computes one member, and a regularizer takes the tensors of all members at once.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from regmodels.models.anatomy import Anatomy, ForwardHook, Place, first_tensor
from regmodels.models.network import Pass
from regmodels.models.reweighting import apply_with_weight

# Applies a function of tensors [members, ...] from inside one member's forward pass.
ApplyStacked = Callable[..., Tensor]


def forward_hooks_for(
    anatomy: Anatomy, run: Pass, marker: Callable[[], Tensor] | None
) -> list[tuple[str, ForwardHook]]:
    """Return a hook for each submodule at which a regularizer acts in this pass.

    Under `vmap`, `marker` gives any mapped tensor. With it, each member also gets its own masks for
    units that all share, such as those of a frozen encoder.
    """

    def apply_mapped(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        assert marker
        return _ApplyOutsideVmap.apply(function, marker(), *tensors)

    apply_stacked = apply_mapped if marker else _apply_unmapped
    products = [
        (name, _preactivation_hook(slot.name, run, apply_stacked))
        for name, slot in anatomy.products.items()
        if run.uses_hook("preactivation", slot.name)
    ]
    return products + [
        (name, _hidden_hook(places, run, apply_stacked))
        for name, places in anatomy.places.items()
        if any(run.uses_hook("hidden", place.name) for place in places)
    ]


def _hidden_hook(places: list[Place], run: Pass, apply_stacked: ApplyStacked) -> ForwardHook:
    """Make a hook that regularizes hidden units. Each call of the submodule is its own place."""
    calls = itertools.chain(places, itertools.repeat(places[-1]))

    def hook(module: nn.Module, args: Any, result: Any) -> Any:
        place, h = next(calls), first_tensor(result)
        if h is None or h.ndim < 2 or not h.numel():
            return result
        hidden, h = functools.partial(run.hidden, place.name), _to_float32(h)
        h = apply_stacked(hidden, h.movedim(place.axes, (0, -1))).movedim((0, -1), place.axes)
        h = h.contiguous()  # the module may take views of it
        return (h, *result[1:]) if isinstance(result, tuple) else h

    return hook


def _preactivation_hook(name: str, run: Pass, apply_stacked: ApplyStacked) -> ForwardHook:
    def hook(layer: Any, args: tuple[Tensor], z: Tensor) -> Tensor:
        squares = apply_with_weight(layer, args[0].square(), layer.weight.square())
        return apply_stacked(
            lambda z, squares: run.preactivation(name, z, lambda: squares),
            _to_float32(z),
            _to_float32(squares),
        )

    return hook


def _to_float32(x: Tensor) -> Tensor:
    """Convert bfloat16 to float32, since regularizers' draws need more digits."""
    return x.float() if x.dtype is torch.bfloat16 else x


def _apply_unmapped(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    return function(*(x.unsqueeze(0) for x in tensors))[0]


class _ApplyOutsideVmap(torch.autograd.Function):
    """Calls a function on all members' tensors, from inside `vmap`.

    Its `vmap` rule receives the stacked tensors, and autograd records what that rule does.
    """

    @staticmethod
    def forward(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        raise NotImplementedError("It is only called under vmap.")

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is no backward pass of its own to prepare."""

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> tuple[Tensor, int]:
        function, _, *tensors = args
        stacked = (
            x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)
            for x, axis in zip(tensors, in_dims[2:], strict=True)
        )
        return function(*stacked), 0
