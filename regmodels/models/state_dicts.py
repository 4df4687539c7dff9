"""Puts a trained member's tensors back into the user's own module, for use without this package."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from regmodels.models.anatomy import PREFIX, UnfitModule, is_transposed, tensors_of


def load_member(module: nn.Module, member: Mapping[str, Tensor]) -> None:
    """Load one member's stored tensors. The module keeps those that are not stored, as frozen."""
    parameters = dict(module.named_parameters())
    for name, own in tensors_of(module).items():
        stored = member.get(PREFIX + name)
        if stored is None:
            continue
        if nn.parameter.is_lazy(own):
            own.materialize(stored.shape)
        if name in parameters and is_transposed(module, name):
            stored = stored.movedim(-1, 0)
        own.data = stored.clone() if own.is_floating_point() else stored.round().to(own.dtype)


def whole_state(module: nn.Module) -> dict[str, Tensor]:
    """Copy the `state_dict`. Tied weights appear under each name, as a strict load needs them."""
    state = {}
    for name, x in module.state_dict().items():
        if not isinstance(x, Tensor):
            raise UnfitModule(f"its state_dict holds {name}, which is no tensor")
        state[name] = x.to("cpu", copy=True).contiguous()
    return state


def unsaved_differences(trained: nn.Module, fresh: nn.Module) -> list[str]:
    """Name the buffers outside the `state_dict` that a fresh module would have otherwise."""
    saved = {id(x) for x in trained.state_dict(keep_vars=True).values()}
    fresh_buffers = dict(fresh.named_buffers())
    return [
        name
        for name, x in trained.named_buffers()
        if id(x) not in saved and not _is_close(x, fresh_buffers.get(name))
    ]


def _is_close(one: Tensor, other: Tensor | None) -> bool:
    if other is None or one.shape != other.shape:
        return False
    return torch.allclose(one.cpu(), other.to("cpu", one.dtype), equal_nan=True)
