"""This module holds every use of torch's private names, each with the reason for it.

`test_torch_internals.py` compares each with torch's public route, and so fails when one changes.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor, nn


def adam_direction(
    gradient: Tensor,
    mean: Tensor,
    square: Tensor,
    steps: list[Tensor],
    betas: tuple[float, float],
    epsilon: float,
) -> None:
    """Update Adam's moments, and overwrite `gradient` with the step for a learning rate of 1.

    The fused kernel takes one rate for all members. With a rate and a decay of 1 it forgets the
    tensor that it updates, and leaves the bare step there.

    The public `torch.optim.adamw.adamw` checks and groups its tensors at each step. With it, 48
    trials of `benchmarks/tpe.yaml` take 8% more CPU time.
    """
    torch._fused_adamw_(
        [gradient],
        [gradient],
        [mean],
        [square],
        [],
        steps,
        lr=1.0,
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=1.0,
        eps=epsilon,
        amsgrad=False,
        maximize=False,
    )


def has_hooks(module: nn.Module) -> bool:
    """Tell whether the user has registered a hook on this module. There is no public route."""
    forward = module._forward_hooks or module._forward_pre_hooks
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)


def onednn_linear(x: Tensor, weight: Tensor) -> Tensor:
    """Multiply `x` [n, k] by the transpose of `weight` [m, k], with oneDNN.

    The public route converts both matrices with `to_mkldnn` at each call. With it, two trials of
    `benchmarks/wide.yaml` take over a third more CPU time.
    """
    return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")


@contextlib.contextmanager
def without_checkpointing() -> Iterator[None]:
    """Make `torch.utils.checkpoint` a plain call within the block. Torch has no switch for that.

    It would run a part again in the backward pass, when the module has its own weights back and
    the regularizers' hooks are gone. Users import `checkpoint` by name, so this replaces what that
    calls: one thing for the reentrant form, and one for the other.
    """
    module: Any = torch.utils.checkpoint
    before = module.CheckpointFunction.apply, module._checkpoint_without_reentrant_generator
    module.CheckpointFunction.apply = lambda function, _, *args: function(*args)
    module._checkpoint_without_reentrant_generator = _do_nothing_around
    try:
        yield
    finally:
        module.CheckpointFunction.apply, module._checkpoint_without_reentrant_generator = before


def _do_nothing_around(*args: Any, **named: Any) -> Iterator[None]:
    yield
