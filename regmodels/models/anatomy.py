"""What an `nn.Module` is made of, found by looking at it and by running it on blank rows."""

import contextlib
import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from regmodels.inputs import call as call_module
from regmodels.models.layout import Kind, Slot
from regmodels.models.reweighting import can_apply

# Keeps a module's names apart from those of the heads and places that regularizers add.
PREFIX = "module."
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)

_ACTIVATIONS = tuple(
    getattr(nn, name)
    for name in nn.modules.activation.__all__
    if "softm" not in name.lower() and name != "MultiheadAttention"
)
_UNITS_FIRST = (
    *CONVOLUTIONS,
    *(nn.Linear, nn.Bilinear, nn.Embedding, nn.MultiheadAttention, nn.RNNBase, nn.RNNCellBase),
)
_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout)
PROBE_ROWS = (3, 5)
_GAIN = re.compile(r"(bias\w*|weight_g|original0)$")  # the last two are weight norm's
_EXACT_IN_FLOAT32 = 1 << 24

ForwardHook = Callable[[Any, tuple[Any, ...], Any], Any]


class UnfitModule(ValueError):
    """The user's module cannot be trained."""

    function: object = None  # Its `forward`, if that is at fault.


@dataclass(frozen=True)
class ModuleTensor:
    """Says how one of the module's tensors lies in the flat weights. Tied ones appear once."""

    name: str
    slot: Slot
    transposed: bool  # its first axis, which counts its units, is stored last
    is_buffer: bool


@dataclass(frozen=True)
class Place:
    """Names the hidden units that one call of a submodule gives, with their row and unit axes."""

    name: str
    axes: tuple[int, int] = (0, -1)


@dataclass(frozen=True)
class _Call:
    name: str
    module: nn.Module
    input: Tensor | None
    result: Tensor | None


class Anatomy:
    """Finds a module's tensors, hidden layers and output layer.

    `layers` are patterns for the submodules whose results are hidden units. With `drives_dropout`,
    they are those of its own dropout layers, which are switched off. `example(n)` gives the inputs
    of n rows. The parameters named in `frozen` stay in the module, and are no part of the weights.
    Without a number of `outputs`, the module may return any shape that starts with the rows.
    """

    def __init__(
        self,
        module: nn.Module,
        layers: Sequence[str],
        example: Callable[[int], Any],
        outputs: int | None,
        frozen: Collection[str] = (),
        drives_dropout: bool = False,
    ) -> None:
        self._module, self.frozen = module, frozen
        (calls, given), (more_rows, _) = (_trace(module, example(n)) for n in PROBE_ROWS)
        try:
            result = as_outputs(given, PROBE_ROWS[0], outputs)
        except UnfitModule as error:
            error.function = type(module).forward
            raise
        self.output_shape = tuple(logits_of(given).shape[1:])  # of one row, as the module gives it
        self.head = self._head(calls, result)
        self.tensors = self._tensors()
        self.places: dict[str, list[Place]] = {}
        self.driven = self._take_over_dropout(calls) if drives_dropout else []
        hidden = self.driven or self._hidden(layers)
        self.hidden_layers = self._find_places(hidden, calls, more_rows, result)
        self.dropouts = [x for x in module.modules() if isinstance(x, _DROPOUTS) and x.p]
        # What comes before the first trained weights is not saved for the gradient.
        sizes = (c.result.numel() for c in calls if c.result is not None and c.result.requires_grad)
        self.activations = max(sum(sizes) // PROBE_ROWS[0], 1)
        self.multiplications = max(sum(map(_multiplications, calls)) // PROBE_ROWS[0], 1)
        weights = {t.name: t.slot for t in self.tensors if t.slot.kind is Kind.WEIGHT}
        self.products = {
            call.name: weights[name]
            for call in calls
            if isinstance(call.module, (nn.Linear, *CONVOLUTIONS))
            and (name := _joined(call.name, "weight")) in weights
            and can_apply(call.module, call.input, call.result)
        }

    def _head(self, calls: list[_Call], result: Tensor) -> str | None:
        """Name the linear layer that gives the outputs, if it is trained and used only once."""
        uses = Counter(id(x) for _, x in self._module.named_parameters(remove_duplicate=False))
        for call in calls:
            if (
                isinstance(layer := call.module, nn.Linear)
                and call.result is not None
                and (call.result.data_ptr(), call.result.shape) == (result.data_ptr(), result.shape)
                and [other.module for other in calls].count(layer) == 1
                and all(uses[id(x)] == 1 and x.requires_grad for x in (layer.weight, layer.bias))
            ):
                return call.name
        return None

    def _tensors(self) -> list[ModuleTensor]:
        """List the module's tensors, with the output layer last as in the built-in networks."""
        parameters = sorted(
            (item for item in self._module.named_parameters() if item[0] not in self.frozen),
            key=lambda item: _owner(item[0]) == self.head,
        )
        buffers = [(name, x) for name, x in self._module.named_buffers() if _fits_flat_weights(x)]
        layers: dict[str, int] = {}
        blocks: dict[str, int] = {}
        tensors = [
            ModuleTensor(name, Slot(PREFIX + name, tuple(x.shape), Kind.STATISTIC, 0), False, True)
            for name, x in buffers
        ]
        for name, x in parameters:
            owner = self._module.get_submodule(_owner(name))
            if x.is_complex():
                raise UnfitModule(f"its parameter {name} is complex. Hold it as two real ones")
            kind = _kind_of(owner, name, x)
            transposed = is_transposed(self._module, name)
            layer = layers.setdefault(_owner(name), len(layers)) if kind is Kind.WEIGHT else 0
            shape = tuple((x.movedim(0, -1) if transposed else x).shape)
            if kind is Kind.WEIGHT:
                blocks.setdefault(_block(name), len(blocks))
            block = blocks.get(_block(name), max(len(blocks) - 1, 0))
            slot = Slot(PREFIX + name, shape, kind, layer, block=block)
            tensors.append(ModuleTensor(name, slot, transposed, False))
        if all(each.slot.kind is Kind.STATISTIC for each in tensors):
            raise UnfitModule("it has no parameter to train")
        return tensors

    def _take_over_dropout(self, calls: list[_Call]) -> list[str]:
        """Switch off and name the `nn.Dropout` layers that come after all frozen weights.

        Those before stay as they are, so that all members share the frozen part's result.
        """
        is_frozen = [_weights(c.module) and not _is_trained(c.module) for c in calls]
        start = max((n + 1 for n, frozen in enumerate(is_frozen) if frozen), default=0)
        before = {c.name for c in calls[:start]}
        names = [
            c.name for c in calls[start:] if type(c.module) is nn.Dropout and c.name not in before
        ]
        for name, part in self._module.named_modules():
            # Attention often reads a dropout layer's rate without calling it.
            beside = _is_trained(self._module.get_submodule(name.rpartition(".")[0]))
            if (
                names
                and type(part) is nn.Dropout
                and name not in before
                and (name in names or beside)
            ):
                part.p = 0.0
        return list(dict.fromkeys(names))

    def _hidden(self, layers: Sequence[str]) -> list[str]:
        modules = {name: module for name, module in self._module.named_modules() if name}
        for pattern in layers:
            if not fnmatch.filter(modules, pattern):
                raise UnfitModule(
                    f"`layers` names {pattern!r}, which is none of its submodules: "
                    f"{', '.join(modules):.600}"
                )
        if layers:
            return [name for name in modules if any(fnmatch.fnmatch(name, p) for p in layers)]
        return [name for name, module in modules.items() if isinstance(module, _ACTIVATIONS)]

    def _find_places(
        self, hidden: list[str], calls: list[_Call], more_rows: list[_Call], outputs: Tensor
    ) -> int:
        """Fill in `places`, and count those that blank rows reach. Other rows may reach more."""
        last = max((n for n, call in enumerate(calls) if _weights(call.module)), default=0)
        count, channels_first = 0, False
        for number, call in enumerate(calls):
            if _weights(call.module):
                channels_first = isinstance(call.module, CONVOLUTIONS)
            # What comes of the last weights is the output, and no hidden layer.
            is_inner = call.result is not None and call.result.data_ptr() != outputs.data_ptr()
            if call.name in hidden and call.result is not None and is_inner and number < last:
                other = more_rows[number].result if len(more_rows) == len(calls) else None
                sizes = [
                    *zip(call.result.shape, () if other is None else other.shape, strict=False)
                ]
                # Where lengths vary, the rows' axis is not the only one that differs.
                differing = [axis for axis, (a, b) in enumerate(sizes) if a != b] or [0]
                rows = sizes.index(PROBE_ROWS) if PROBE_ROWS in sizes else differing[0]
                units = 1 if channels_first and not rows else -1
                place = Place(f"hidden{count}", (rows, units))
                self.places.setdefault(call.name, []).append(place)
                count += 1
        unreached = [name for name in hidden if name not in {call.name for call in calls}]
        self.places |= {name: [Place(f"hidden{n}")] for n, name in enumerate(unreached, count)}
        return count


def _kind_of(owner: nn.Module, name: str, parameter: Tensor) -> Kind:
    if not parameter.requires_grad:
        return Kind.STATISTIC
    is_gain = isinstance(owner, nn.LayerNorm | nn.RMSNorm) or _GAIN.search(name)
    return Kind.WEIGHT if parameter.ndim > 1 and not is_gain else Kind.PLAIN


def is_transposed(module: nn.Module, name: str) -> bool:
    """Tell whether this parameter is stored with its first axis, which counts its units, last."""
    owner = module.get_submodule(_owner(name))
    kind = _kind_of(owner, name, module.get_parameter(name))
    return kind is Kind.WEIGHT and isinstance(owner, _UNITS_FIRST)


def first_tensor(result: Any) -> Tensor | None:
    """Return a layer's result without the states or attention weights that may follow it."""
    first = result[0] if type(result) is tuple and result else result
    return first if isinstance(first, Tensor) else None


@contextlib.contextmanager
def with_forward_hooks(
    module: nn.Module, hooks: Sequence[tuple[str, ForwardHook]]
) -> Iterator[None]:
    """Register each hook on the submodule of that name, for the length of the block."""
    with contextlib.ExitStack() as handles:
        for name, hook in hooks:
            handles.enter_context(module.get_submodule(name).register_forward_hook(hook))
        yield


def blank_rows(module: nn.Module, *shape: int) -> Tensor:
    return torch.zeros(shape, dtype=next(module.parameters(), torch.empty(0)).dtype)


def tensors_of(module: nn.Module) -> Mapping[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def logits_of(result: Any) -> Any:
    """Take the outputs from an object such as a Hugging Face model returns."""
    if isinstance(result, Mapping) and "logits" in result:
        return result["logits"]
    return getattr(result, "logits", result)


def as_outputs(result: object, rows: int, outputs: int | None) -> Tensor:
    """Reshape a module's result to [rows, outputs]. It may have squeezed out axes of size 1."""
    result = logits_of(result)
    if outputs is None:
        return _of_any_shape(result, rows)
    squeezed = tuple(size for size in (rows, outputs) if size != 1)
    if isinstance(result, Tensor) and result.squeeze().shape == squeezed:
        return result.reshape(rows, outputs)
    got = list(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
    meaning = "one value" if outputs == 1 else "one logit for each class"
    raise UnfitModule(
        f"for {rows} rows it returns {got}, and must return [{rows}, {outputs}]: {meaning}"
    )


def _of_any_shape(result: object, rows: int) -> Tensor:
    if isinstance(result, Tensor) and result.shape[:1] == (rows,):
        return result
    if isinstance(result, Tensor) and rows == 1:
        return result.unsqueeze(0)
    got = list(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
    raise UnfitModule(f"for {rows} rows it returns {got}, and must return a tensor [{rows}, ...]")


def _trace(module: nn.Module, x: Any) -> tuple[list[_Call], Any]:
    calls = []

    def hook(name: str) -> ForwardHook:
        return lambda own, args, result: calls.append(
            _Call(name, own, first_tensor(args), first_tensor(result))
        )

    with (
        torch.enable_grad(),
        with_forward_hooks(module, [(name, hook(name)) for name, _ in module.named_modules()]),
    ):
        return calls, call_module(module, x)


def _is_trained(module: nn.Module) -> bool:
    return any(x.requires_grad for x in module.parameters())


def _block(name: str) -> str:
    """Name a parameter's numbered block, such as encoder.layer.3, or else its layer."""
    numbered = re.match(r"(.*?\.)??\d+(?=\.)", name)
    return numbered[0] if numbered else _owner(name)


def _weights(module: nn.Module) -> int:
    """Count the weights of a submodule, without its biases and gains."""
    if isinstance(module, parametrize.ParametrizationList):
        return 0
    if parametrize.is_parametrized(module, "weight"):
        return max(x.numel() for x in module.get_submodule("parametrizations.weight").parameters())
    own = module.parameters(recurse=isinstance(module, nn.MultiheadAttention))
    return sum(x.numel() for x in own if x.ndim > 1)


def _multiplications(call: _Call) -> int:
    """Count multiply-adds: one for each weight, at each position where it is applied."""
    if isinstance(call.module, nn.Embedding) or call.input is None or call.result is None:
        return 0
    if isinstance(call.module, CONVOLUTIONS):
        return _weights(call.module) * call.result[:, 0].numel()
    return _weights(call.module) * call.input.shape[:-1].numel()


def _fits_flat_weights(buffer: Tensor) -> bool:
    """Tell whether a buffer can be stored as finite floats. Others stay in the module."""
    if buffer.is_complex() or buffer.is_floating_point():
        return not buffer.is_complex() and bool(buffer.isfinite().all())
    return bool((buffer.long().abs() < _EXACT_IN_FLOAT32).all())


def _owner(name: str) -> str:
    """Name the layer that owns a parameter, even through a parametrization such as weight norm."""
    return re.sub(r"(^|\.)parametrizations\..*", "", name.rpartition(".")[0])


def _joined(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name
