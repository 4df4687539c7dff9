"""How regularizers, which take all members' tensors, reach into one member's forward pass."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from regmodels.models.anatomy import Anatomy, Place, Tap, first_tensor
from regmodels.models.network import Pass

# Applies a function of tensors [members, ...] from inside one member's forward pass.
Across = Callable[..., Tensor]


def taps_of(anatomy: Anatomy, run: Pass, members: int) -> list[tuple[str, Tap]]:
    """For each submodule at which a regularizer acts in this pass."""
    across = _from_alone if members == 1 else _FromVmap.apply
    products = [
        (name, _product_tap(slot.name, run, across))
        for name, slot in anatomy.products.items()
        if run.acts("preactivation", slot.name)
    ]
    return products + [
        (name, _hidden_tap(places, run, across))
        for name, places in anatomy.places.items()
        if any(run.acts("hidden", place.name) for place in places)
    ]


def _hidden_tap(places: list[Place], run: Pass, across: Across) -> Tap:
    """Each call of a submodule is a place of its own."""
    calls = itertools.chain(places, itertools.repeat(places[-1]))

    def tap(module: nn.Module, given: Any, result: Any) -> Any:
        place, h = next(calls), first_tensor(result)
        if h is None or h.ndim < 2 or not h.numel():
            return result
        hidden, h = functools.partial(run.hidden, place.name), _widened(h)
        h = across(hidden, h.movedim(place.axes, (0, -1))).movedim((0, -1), place.axes)
        h = h.contiguous()  # the module may take views of it
        return (h, *result[1:]) if isinstance(result, tuple) else h

    return tap


def _product_tap(name: str, run: Pass, across: Across) -> Tap:
    def tap(layer: Any, given: tuple[Tensor], z: Tensor) -> Tensor:
        product = F.linear if isinstance(layer, nn.Linear) else layer._conv_forward
        squares = product(given[0].square(), layer.weight.square(), None)
        return across(
            lambda z, squares: run.preactivation(name, z, lambda: squares),
            _widened(z),
            _widened(squares),
        )

    return tap


def _widened(x: Tensor) -> Tensor:
    """Regularizers' draws need more digits than bfloat16 has."""
    return x.float() if x.dtype is torch.bfloat16 else x


def _from_alone(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    return function(*(x.unsqueeze(0) for x in tensors))[0]


class _FromVmap(torch.autograd.Function):
    """Its rule for `vmap` gets all members' tensors, and autograd records what that rule does."""

    @staticmethod
    def forward(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        """Reached only with constants, which are no member's hidden units."""
        return tensors[0].clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is no backward pass of its own to prepare."""

    @staticmethod
    def vmap(info: Any, in_dims: Any, *given: Any) -> tuple[Tensor, int]:
        function, *tensors = given
        return function(*(x.movedim(d, 0) for x, d in zip(tensors, in_dims[1:], strict=True))), 0
