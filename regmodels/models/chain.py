"""Describes a network that is a plain chain of linear layers, activations and layer norms.

Steppers that need no autograd train these. A user's module is one if `torch.fx` shows it to be.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from regmodels.models.anatomy import PREFIX, Anatomy
from regmodels.models.embedding import Embedding
from regmodels.models.layout import Kind
from regmodels.torch_internals import has_hooks

LINEAR, NORM, RELU = "linear", "norm", "relu"
PLACE = "place"  # where regularizers act on the units
_FLATTEN = "flatten"

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    RELU: torch.relu,
    "tanh": torch.tanh,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_by_tanh": functools.partial(F.gelu, approximate="tanh"),
}
# How a module may write each: as a layer, a function or a method.
_SPELLINGS = {
    RELU: (nn.ReLU, torch.relu, torch.relu_, F.relu, "relu", "relu_"),
    "tanh": (nn.Tanh, torch.tanh, "tanh", "tanh_"),
    "silu": (nn.SiLU, F.silu),
    "gelu": (nn.GELU, F.gelu),
}


@dataclass(frozen=True)
class Layer:
    kind: str  # LINEAR, NORM, PLACE or one of ACTIVATIONS
    # A linear layer has the tensors NAME.weight [inputs, units] and NAME.bias, and so has a norm.
    name: str = ""
    epsilon: float = 0.0  # of a norm


@dataclass(frozen=True)
class Chain:
    layers: Sequence[Layer]  # The last one is linear.
    embedding: Embedding | None = None

    @classmethod
    def rectified(
        cls, linears: Sequence[str], places: Sequence[str], embedding: Embedding | None = None
    ) -> "Chain":
        """Put ReLU between these linear layers, and after each one its place, unless that is ""."""
        layers = []
        for name, place in zip(linears[:-1], places, strict=True):
            layers += [Layer(LINEAR, name), Layer(RELU)]
            if place:
                layers.append(Layer(PLACE, place))
        return cls([*layers, Layer(LINEAR, linears[-1])], embedding)

    @property
    def linears(self) -> list[str]:
        return [layer.name for layer in self.layers if layer.kind == LINEAR]

    @property
    def rectified_places(self) -> list[str] | None:
        """The places from which `rectified` makes this chain, or None if it cannot."""
        pairs = itertools.pairwise(self.layers)
        places = [b.name if b.kind == PLACE else "" for a, b in pairs if a.kind == RELU]
        if len(places) != len(self.linears) - 1:
            return None
        return places if self == self.rectified(self.linears, places, self.embedding) else None


def chain_of(module: nn.Module, anatomy: Anatomy, example: Tensor) -> Chain | None:
    """Return the chain that a module computes in training and in evaluation alike, if any.

    Unless the `example` of its inputs has flat rows, it must flatten them first.
    """
    weighted = [part for part in module.modules() if type(part) in (nn.Linear, nn.LayerNorm)]
    if len(anatomy.tensors) != 2 * len(weighted) or any(map(has_hooks, module.modules())):
        return None
    try:
        # Tracing runs the module's code, which may change it.
        first, second = ([*_layers(deepcopy(module).train(on), anatomy)] for on in (True, False))
        has_plain_gradient = _has_plain_gradient(deepcopy(module).train(), example)
    except Exception:  # The module's code depends on its inputs' values, or is no chain.
        return None
    layers = list(itertools.dropwhile(lambda layer: layer.kind == _FLATTEN, first))
    kinds = [layer.kind for layer in layers if layer.kind != PLACE]
    names = [layer.name for layer in layers if layer.kind in (LINEAR, NORM)]
    tensors = [f"{name}.{part}" for name in names for part in ("weight", "bias")]
    slots = [tensor.slot for tensor in anatomy.tensors]
    places = {place.name for calls in anatomy.places.values() for place in calls}
    is_chain = (
        first == second
        and has_plain_gradient
        and (example.ndim == 2 or len(layers) < len(first))
        and _FLATTEN not in kinds
        and [layer.kind for layer in layers[-1:]] == [LINEAR]
        and not any(a in ACTIVATIONS and b in ACTIVATIONS for a, b in itertools.pairwise(kinds))
        and sorted(tensors) == sorted(slot.name for slot in slots)
        and all(slot.kind is not Kind.STATISTIC for slot in slots)
        and places == {layer.name for layer in layers if layer.kind == PLACE}
    )
    return Chain(layers) if is_chain else None


def _has_plain_gradient(module: nn.Module, example: Tensor) -> bool:
    """A trace shows neither `torch.no_grad` nor the backward pass of an `autograd.Function`."""
    with torch.enable_grad():
        waiting = [module(example.clone()).grad_fn]
    reached = set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            return False
        if node is not None:
            reached.add(id(getattr(node, "variable", None)))
            waiting += [earlier for earlier, _ in node.next_functions]
    return all(id(parameter) in reached for parameter in module.parameters())


def _layers(module: nn.Module, anatomy: Anatomy) -> Iterator[Layer]:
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
            yield Layer(LINEAR, PREFIX + node.target)
        elif type(part) is nn.LayerNorm and len(part.normalized_shape) == 1:
            yield Layer(NORM, PREFIX + node.target, part.eps)
        elif activation := _activation(node, part):
            yield Layer(activation)
        elif _flattens(node, part):
            yield Layer(_FLATTEN)
        elif node.op != "output" and not _does_nothing(part):
            raise ValueError
        if part is not None and (place := next(places.get(node.target, iter(())), None)):
            yield Layer(PLACE, place.name)


def _activation(node: fx.Node, part: nn.Module | None) -> str | None:
    written = node.target if part is None else type(part)
    name = next((name for name, spellings in _SPELLINGS.items() if written in spellings), None)
    options = node.kwargs if part is None else vars(part)
    return "gelu_by_tanh" if name == "gelu" and options.get("approximate") == "tanh" else name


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
