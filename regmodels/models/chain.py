"""Describes a network that is a plain chain of linear layers with ReLU between them.

Steppers that need no autograd train these. A user's module is one if `torch.fx` shows it to be.
"""

import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional as F

from regmodels.models.anatomy import PREFIX, Anatomy
from regmodels.models.embedding import Embedding
from regmodels.models.layout import Kind
from regmodels.torch_internals import has_hooks

_RELUS = (torch.relu, torch.relu_, F.relu, "relu", "relu_")


@dataclass(frozen=True)
class Chain:
    layers: Sequence[str]  # Each has the tensors NAME.weight [inputs, units] and NAME.bias.
    places: Sequence[str]  # Where regularizers act after each hidden layer; "" if they cannot.
    embedding: Embedding | None = None


def chain_of(module: nn.Module, anatomy: Anatomy, is_flat: bool) -> Chain | None:
    """Return the chain that a module computes in training and in evaluation alike, if any.

    Unless its inputs are flat, it must flatten them first.
    """
    linears = [part for part in module.modules() if type(part) is nn.Linear]
    if len(anatomy.tensors) != 2 * len(linears) or any(map(has_hooks, module.modules())):
        return None
    try:
        # Tracing runs the module's code, which may change it.
        first, second = (
            [*_operations(deepcopy(module).train(on), anatomy)] for on in (True, False)
        )
    except Exception:  # The module's code depends on its inputs' values, or is no chain.
        return None
    steps = list(itertools.dropwhile(lambda step: step[0] == "flatten", first))
    # A dropout layer that regsweep drives is the place of the ReLU before it.
    for n in reversed(range(1, len(steps))):
        if (steps[n - 1][0], steps[n][0]) == ("relu", "dropout"):
            steps[n - 1 : n + 1] = [("relu", steps[n][1])]
    kinds = [kind for kind, _ in steps]
    names = [name for _, name in steps]
    trained = {t.name for t in anatomy.tensors if t.slot.kind is not Kind.STATISTIC}
    tensors = [f"{name}.{part}" for name in names[::2] for part in ("weight", "bias")]
    is_chain = (
        first == second
        and (is_flat or ("flatten", "") in first)
        and kinds == ["linear", "relu"] * (len(steps) // 2) + ["linear"]
        and sorted(tensors) == sorted(trained) == sorted(t.name for t in anatomy.tensors)
        and {p.name for calls in anatomy.places.values() for p in calls} <= set(names[1::2])
    )
    return Chain([PREFIX + name for name in names[::2]], names[1::2]) if is_chain else None


def _operations(module: nn.Module, anatomy: Anatomy) -> Iterator[tuple[str, str]]:
    """List what is applied to the inputs, in turn. Raises ValueError for anything else."""
    places = {name: iter(calls) for name, calls in anatomy.places.items()}
    last, *nodes = fx.Tracer().trace(module).nodes
    parts: Mapping[Any, nn.Module] = dict(module.named_modules())
    for node in nodes:
        if _asks_for_size(node):
            continue
        if node.args[:1] != (last,):
            raise ValueError
        last = node
        part = parts[node.target] if node.op == "call_module" else None
        if type(part) is nn.Linear:
            yield "linear", node.target
        elif type(part) is nn.ReLU or (part is None and node.target in _RELUS):
            place = next(places.get(node.target, iter(())), None) if part else None
            yield "relu", place.name if place else ""
        elif node.target in anatomy.driven:
            yield "dropout", next(places[node.target]).name
        elif _flattens(node, part):
            yield "flatten", ""
        elif node.op != "output" and not _does_nothing(part):
            raise ValueError


def _asks_for_size(node: fx.Node) -> bool:
    if node.target is operator.getitem and isinstance(node.args[0], fx.Node):
        return _asks_for_size(node.args[0])
    is_shape = node.target is getattr and node.args[1] == "shape"
    return is_shape or (node.op, node.target) == ("call_method", "size")


def _flattens(node: fx.Node, part: nn.Module | None) -> bool:
    """A view with two axes keeps the rows apart, or the outputs would have been refused."""
    if part is not None:
        return type(part) is nn.Flatten and (part.start_dim, part.end_dim) == (1, -1)
    if node.target in (torch.flatten, "flatten"):
        return (*node.args[1:], *node.kwargs.values()) == (1,)
    return node.target in ("view", "reshape") and len(node.args) == 3


def _does_nothing(part: nn.Module | None) -> bool:
    return type(part) is nn.Identity or (type(part) is nn.Dropout and not part.p)
