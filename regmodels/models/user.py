"""A user's `nn.Module` as a network: stacked by `torch.func.vmap`, or run as a stack of one."""

import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from regmodels.models import anatomy
from regmodels.models.anatomy import Anatomy, ModuleTensor, UnfitModule
from regmodels.models.chain import Chain, chain_of
from regmodels.models.forward_hooks import forward_hooks_for
from regmodels.models.layers import affine
from regmodels.models.layout import Kind, Layout, Slot, Tensors
from regmodels.models.network import Mode, Network, Pass
from regmodels.randomness import derive, globally_seeded, torch_seeded

Build = Callable[[Any, tuple[int, ...], int], nn.Module]


@dataclass(frozen=True, eq=False)
class UserModel:
    """Wraps a function that builds the user's `nn.Module`.

    `build(arguments, input_shape, outputs)` returns a module from rows to logits, or to values.
    Methods on hidden units act after the submodules that `layers` names, which may be patterns such
    as `blocks.*.norm`; without any, after its activation modules.
    """

    build: Build
    layers: Sequence[str] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _networks: dict[object, "UserNetwork"] = field(default_factory=dict, init=False, repr=False)

    def network(self, input_shape: tuple[int, ...], outputs: int) -> "UserNetwork":
        if (shape := (input_shape, outputs)) not in self._networks:
            self._networks[shape] = UserNetwork(self, input_shape, outputs)
        return self._networks[shape]


class UserNetwork(Network):
    def __init__(self, model: UserModel, input_shape: tuple[int, ...], outputs: int) -> None:
        self._model, self._input_shape, self._outputs = model, input_shape, outputs
        self._module = self._build(0)
        # Parts that were built in evaluation mode, such as a frozen encoder, stay in it.
        parts = self._module.modules() if self._module.training else ()
        self._always_in_eval = [part for part in parts if not part.training]
        self._recurrent = any(isinstance(part, nn.RNNBase) for part in self._module.modules())
        with _plain_kernels(self._recurrent), globally_seeded(0):
            self.anatomy = Anatomy(self._module.eval(), model.layers, input_shape, outputs)
        self._own, self._training = anatomy.tensors_of(self._module), False
        self._copies: dict[object, Tensor] = {}

    def _build(self, seed: int) -> nn.Module:
        with globally_seeded(seed):
            arguments = copy.deepcopy(self._model.arguments)
            module = self._model.build(arguments, self._input_shape, self._outputs)
            if not isinstance(module, nn.Module):
                raise UnfitModule(f"it is a {type(module).__name__}, and must be an nn.Module")
            if any(map(nn.parameter.is_lazy, anatomy.tensors_of(module.cpu()).values())):
                modes = [(part, part.training) for part in module.modules()]
                module.eval()(anatomy.blank_rows(module, 2, *self._input_shape))
                for part, training in modes:
                    part.training = training
        return module

    @property
    def hidden_layers(self) -> int:
        return sum(map(len, self.anatomy.places.values()))

    @property
    def output(self) -> str:
        return f"{anatomy.PREFIX}{self.anatomy.head}".rstrip(".")

    @functools.cached_property
    def chain(self) -> Chain | None:
        with globally_seeded(0):
            return chain_of(self._module, self.anatomy, len(self._input_shape) == 1)

    @functools.cached_property
    def stacking_error(self) -> str | None:
        if self.chain:
            return None
        try:
            self._dry_run(members=2)
        except Exception as error:
            return " ".join(str(error).split()).removeprefix("vmap: ").partition(". ")[0]
        return None

    def dry_run(self) -> None:
        """Run one member forward and backward, to raise any error that is the module's own."""
        self._dry_run(members=1)

    def _dry_run(self, members: int) -> None:
        layout = Layout(self.slots(self._input_shape, self._outputs))
        x = anatomy.blank_rows(self._module, members, 3, *self._input_shape)
        flat = x.new_zeros(len(x), layout.size)
        self.start(layout.views(flat), [0] * members)
        tensors = {name: view.clone() for name, view in layout.views(flat).items()}
        for slot in layout.slots:
            tensors[slot.name].requires_grad_(slot.kind is not Kind.STATISTIC)
        with warnings.catch_warnings(action="ignore"), torch.enable_grad():
            self.forward(x, Pass(tensors))
            self.forward(x, Pass(tensors, Mode.TRAIN)).sum().backward()

    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        return [entry.slot for entry in self.anatomy.tensors]

    def start(self, tensors: Tensors, seeds: Sequence[int]) -> None:
        for seed in set(seeds):
            own = anatomy.tensors_of(self._build(seed))
            members = [member for member, theirs in enumerate(seeds) if theirs == seed]
            for entry in self.anatomy.tensors:
                x, into = own[entry.name].detach(), tensors[entry.slot.name]
                into[members] = (x.movedim(0, -1) if entry.transposed else x).to(into)

    def multiplications(self, input_shape: tuple[int, ...], outputs: int) -> int:
        return self.anatomy.multiplications

    def activations(self, input_shape: tuple[int, ...]) -> int:
        return self.anatomy.activations

    def trunk(self, x: Tensor, run: Pass) -> Tensor:
        return self._run(x, run, features=True)

    @property
    def stacks(self) -> bool:
        return not (self.stacking_error or torch.compiler.is_exporting())

    def forward(self, x: Tensor, run: Pass) -> Tensor:
        return self._run(x, run, features=False)

    def _run(self, x: Tensor, run: Pass, features: bool) -> Tensor:
        if self.chain:
            return self._run_chain(self.chain, x, run, features)
        given = [entry for entry in self.anatomy.tensors if entry.slot.name in run.tensors]
        stacked = {entry.name: self._module_tensor(entry, run) for entry in given}
        shared = {name: self._shared(name, x) for name in self._own if name not in stacked}
        buffers, seen = [entry for entry in given if entry.is_buffer], list[Tensor]()

        def member(tensors: dict[str, Tensor], rows: Tensor) -> list[Tensor]:
            tensors = tensors | shared
            result = torch.func.functional_call(self._module, tensors, (rows,))
            outputs = anatomy.as_outputs(result, rows.shape[0], self._outputs)
            return [seen[0] if features else outputs, *(tensors[entry.name] for entry in buffers)]

        hooks = forward_hooks_for(self.anatomy, run, len(x))
        if features:
            hooks.append((self.anatomy.head or "", lambda _, given, __: seen.append(given[0])))
        self._set_mode(run.mode not in (Mode.EVALUATE, Mode.SAMPLE))
        x = run.features(run.inputs(x)).clone()  # the module may write to its inputs
        # The module's own noise follows the step alone, so that no member's depends on its pack.
        with (
            anatomy.with_forward_hooks(self._module, hooks),
            _plain_kernels(self._recurrent),
            torch.autocast(x.device.type, torch.bfloat16, run.uses_bfloat16),
            torch_seeded(derive("module", run.step), x.device),
        ):
            if len(x) == 1:
                alone = member({name: t[0] for name, t in stacked.items()}, x[0])
                result, *updated = (t.unsqueeze(0) for t in alone)
            else:
                result, *updated = torch.func.vmap(member, randomness="same")(stacked, x)
        run.statistics |= {h.slot.name: t.detach() for h, t in zip(buffers, updated, strict=True)}
        return result.to(x.dtype)

    @staticmethod
    def _run_chain(chain: Chain, x: Tensor, run: Pass, features: bool) -> Tensor:
        """Compute what the module does with the stacked layers, which spares `vmap`."""
        h = run.features(run.inputs(x)).flatten(2)
        for name, place in zip(chain.layers, chain.places, strict=False):
            h = affine(name, h, run).relu()
            h = run.hidden(place, h) if place else h
        return h if features else affine(chain.layers[-1], h, run)

    def _shared(self, name: str, like: Tensor) -> Tensor:
        """Return a tensor that is no part of the weights, copied to the inputs' device once."""
        own, key = self._own[name].detach(), (name, like.device, like.dtype)
        if torch.compiler.is_exporting():
            return own.to(like if own.is_floating_point() else like.device)
        if key not in self._copies:
            self._copies[key] = own.to(like if own.is_floating_point() else like.device)
        return self._copies[key]

    def _module_tensor(self, entry: ModuleTensor, run: Pass) -> Tensor:
        name, own = entry.slot.name, self._own[entry.name]
        x = run.weight(name) if entry.slot.kind is Kind.WEIGHT else run.tensors[name]
        if not own.is_floating_point():
            return x.round().to(own.dtype)
        # A buffer is copied, since only a step's first pass may change it.
        return x.clone() if entry.is_buffer else x.movedim(-1, 1) if entry.transposed else x

    def _set_mode(self, training: bool) -> None:
        if training != self._training:
            self._training = training
            self._module.train(training)
            for part in self._always_in_eval:
                part.training = False


@contextlib.contextmanager
def _plain_kernels(recurrent: bool) -> Iterator[None]:
    """Turn off fused attention, and cuDNN if the module is recurrent, within the block.

    Neither has a second derivative. Fused attention also skips submodules and cannot be stacked,
    and cuDNN's recurrent layers need their weights in a layout of their own.
    """
    cudnn = torch.backends.cudnn
    before = torch.backends.mha.get_fastpath_enabled(), cudnn.enabled
    torch.backends.mha.set_fastpath_enabled(False)
    cudnn.enabled = cudnn.enabled and not recurrent
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before[0])
        cudnn.enabled = before[1]
