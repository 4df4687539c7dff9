"""Finds a user's loss or metric that pairs each row's output with every row's target."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from regmodels.tasks.own import UnfitFunction

Scoring = Callable[[Tensor, Tensor], Any]


def refuse_broadcasting(function: Scoring, outputs: Tensor, targets: Tensor) -> None:
    """Call the function, and refuse it if torch broadcasts [rows, 1] against [rows] in it."""
    with _Watcher(outputs, targets) as watcher:
        function(outputs, targets)
    if watcher.has_broadcast:
        raise _refusal(function, outputs, targets)


def refuse_unpaired_metrics(function: Scoring, outputs: Tensor, targets: Tensor) -> None:
    """Find broadcasting outside torch, as in NumPy.

    Such a metric is the same for perfect outputs and for these in another order, and tells the two
    apart once the outputs have the targets' shape.
    """
    if outputs.shape == targets.shape or outputs.numel() != targets.numel():
        return
    perfect, is_unpaired = targets.float(), False
    # A function that minds the shapes may well fail on others.
    with contextlib.suppress(Exception):
        given = function(perfect.reshape(outputs.shape).clone(), targets.clone())
        moved = function(perfect.roll(1, 0).reshape(outputs.shape), targets.clone())
        alike = function(perfect.clone(), targets.clone())
        alike_moved = function(perfect.roll(1, 0), targets.clone())
        is_unpaired = any(
            _is_close(given[name], moved[name]) and not _is_close(alike[name], alike_moved[name])
            for name in given
        )
    if is_unpaired:
        raise _refusal(function, outputs, targets)


def _is_close(one: Any, other: Any) -> bool:
    return math.isclose(one, other, rel_tol=1e-5)


def _refusal(function: Scoring, outputs: Tensor, targets: Tensor) -> UnfitFunction:
    rows = len(targets)
    return UnfitFunction(
        function,
        f"for outputs {list(outputs.shape)} and targets {list(targets.shape)} it broadcasts "
        f"[{rows}, 1] against [{rows}], which pairs each row with every other. Give both sides one "
        "shape, as with .squeeze(1). If all pairs are meant, write x[:, None] and y[None, :]",
    )


class _Watcher(TorchFunctionMode):
    """Follows what each tensor is computed from, since a ranking may pair outputs with outputs."""

    def __init__(self, outputs: Tensor, targets: Tensor) -> None:
        super().__init__()
        self.has_broadcast, self._rows = False, len(targets)
        self._sources = {outputs: {"outputs"}, targets: {"targets"}}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        given = [x for x in _tensors([*args, *kwargs.values()]) if x in self._sources]
        rows, name = self._rows, getattr(function, "__name__", "")
        columns = [self._sources[x] for x in given if x.shape == (rows, 1)]
        vectors = [self._sources[x] for x in given if x.shape == (rows,)]
        made = _tensors([result])
        # Torch's own losses may reduce what they have broadcast.
        if name.endswith("_loss") or any(x.shape == (rows, rows) for x in made):
            self.has_broadcast |= any(one != other for one in columns for other in vectors)
        # Functions such as `type_as` take no values from their second tensor.
        used = given[:1] if name == "to" or name.endswith("_as") else given
        for x in made if used else ():
            self._sources[x] = set().union(*(self._sources[source] for source in used))
        return result


def _tensors(values: Any) -> list[Tensor]:
    if isinstance(values, tuple | list):
        return [x for value in values for x in _tensors(value)]
    return [values] if torch.is_tensor(values) else []
