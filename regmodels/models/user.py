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

from regmodels.inputs import SharedInputs, call, for_members
from regmodels.models import anatomy
from regmodels.models.anatomy import Anatomy, ModuleTensor, UnfitModule
from regmodels.models.chain import Chain, chain_of
from regmodels.models.forward_hooks import forward_hooks_for
from regmodels.models.generators import Generators
from regmodels.models.layers import apply_in_turn
from regmodels.models.layout import Kind, Layout, Slot, Tensors
from regmodels.models.lookups import speed_up_lookups
from regmodels.models.network import Mode, Network, Pass
from regmodels.models.precision import Widening, is_narrow
from regmodels.randomness import derive, globally_seeded, torch_seeded
from regmodels.torch_internals import without_checkpointing

Build = Callable[[Any, Any, int], nn.Module]

# A trained model holds the sum and the norm of each frozen tensor, in place of the tensor.
_FROZEN = "frozen.fingerprint"


@dataclass(frozen=True, eq=False)
class UserModel:
    """Wraps a function that builds the user's `nn.Module`.

    `build(arguments, input_shape, outputs)` returns a module from rows to logits, or to values.
    Methods on hidden units act after the submodules that `layers` names, which may be patterns such
    as `blocks.*.norm`; without any, after its activation modules. With `drives_dropout`, they act
    in place of its own `nn.Dropout` layers, if it has any. `example(n)` gives the inputs of n rows,
    for a module that cannot be tried on zeros. With `any_shape`, its outputs are [rows, ...].
    """

    build: Build
    layers: Sequence[str] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)
    drives_dropout: bool = False
    example: Callable[[int], Any] | None = None
    any_shape: bool = False
    _networks: dict[object, "UserNetwork"] = field(default_factory=dict, init=False, repr=False)

    def network(self, input_shape: tuple[int, ...], outputs: int) -> "UserNetwork":
        shape = (input_shape, outputs)
        if shape not in self._networks:
            self._networks[shape] = UserNetwork(self, input_shape, outputs)
        return self._networks[shape]


class UserNetwork(Network):
    def __init__(self, model: UserModel, input_shape: tuple[int, ...], outputs: int) -> None:
        self._model = model
        self._input_shape = input_shape
        self._outputs = outputs
        self._expected_outputs = None if model.any_shape else outputs
        self._was_narrow = False
        self._module = self._build(0)
        frozen = self._frozen_alike()
        # Parts that were built in evaluation mode, such as a frozen encoder, stay in it.
        parts = self._module.modules() if self._module.training else ()
        self._always_in_eval = [part for part in parts if not part.training]
        self._recurrent = any(isinstance(part, nn.RNNBase) for part in self._module.modules())
        self._generators = Generators(self._module)
        with self._running(), self._generators.watched() as has_drawn:
            self.anatomy = Anatomy(
                self._module.eval(),
                model.layers,
                functools.partial(self._example, self._module),
                self._expected_outputs,
                frozen,
                model.drives_dropout,
            )
            self._draws_in_evaluation = has_drawn()
        speed_up_lookups(self._module)
        self._tensors = anatomy.tensors_of(self._module)
        self._training = False
        self._copies: dict[object, Tensor] = {}

    def _build(self, seed: int) -> nn.Module:
        with globally_seeded(seed):
            arguments = copy.deepcopy(self._model.arguments)
            module = self._model.build(arguments, self._input_shape or None, self._outputs)
            if not isinstance(module, nn.Module):
                raise UnfitModule(f"it is a {type(module).__name__}, and must be an nn.Module")
            # Hugging Face's checkpointing adds a hook that `vmap` cannot run. There may be none.
            for part in module.modules():
                with contextlib.suppress(AttributeError):
                    part.disable_input_require_grads()  # type: ignore[operator]
            # Small updates would be lost in float16 or bfloat16.
            for x in filter(is_narrow, anatomy.tensors_of(module).values()):
                x.data = x.data.float()
                self._was_narrow = True
            if any(map(nn.parameter.is_lazy, anatomy.tensors_of(module.cpu()).values())):
                modes = [(part, part.training) for part in module.modules()]
                call(module.eval(), self._example(module, 2))
                for part, training in modes:
                    part.training = training
        return module

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        with (
            _plain_kernels(self._recurrent),
            without_checkpointing(),
            Widening() if self._was_narrow else contextlib.nullcontext(),
        ):
            yield

    def _example(self, module: nn.Module, rows: int) -> Any:
        given = self._model.example
        return given(rows) if given else anatomy.blank_rows(module, rows, *self._input_shape)

    def _frozen_alike(self) -> set[str]:
        """Name the frozen parameters that every seed builds alike, as pretrained ones are."""
        frozen = {name: x for name, x in self._module.named_parameters() if not x.requires_grad}
        other = dict(self._build(1).named_parameters()) if frozen else {}
        return {name for name, x in frozen.items() if name in other and torch.equal(x, other[name])}

    @functools.cached_property
    def _fingerprint(self) -> Tensor:
        each = (self._tensors[name].detach().float() for name in sorted(self.anatomy.frozen))
        return torch.tensor([[x.sum().item(), x.norm().item()] for x in each])

    def saved(self, members: int) -> dict[str, Tensor]:
        return {_FROZEN: self._fingerprint.repeat(members, 1, 1)} if self.anatomy.frozen else {}

    def check_saved(self, tensors: Tensors) -> None:
        if _FROZEN in tensors:
            then, now = tensors[_FROZEN][0].cpu().float(), self._fingerprint
            if then.shape != now.shape or ((then - now).abs() > 1e-3 * now[:, 1:] + 1e-6).any():
                raise UnfitModule("its frozen weights differ from those that it was trained with")

    @property
    def drops_units(self) -> bool:
        """Whether the module has dropout of its own that acts in training."""
        return any(part not in self._always_in_eval for part in self.anatomy.dropouts)

    @property
    def draws_in_evaluation(self) -> bool:
        return self._draws_in_evaluation

    @functools.cached_property
    def draws_noise(self) -> bool:
        if self._draws_in_evaluation:
            return True
        # The pass gets copies, since it may update the module's buffers.
        names = [entry.name for entry in self.anatomy.tensors]
        copies = {name: self._tensors[name].detach().clone() for name in names}
        x = self._example(self._module, 3)
        self._set_mode(training=True)
        with (
            self._running(),
            warnings.catch_warnings(action="ignore"),
            self._generators.watched() as has_drawn,
        ):
            # The module's own errors are for `dry_run` and the training to raise.
            with contextlib.suppress(Exception), torch.enable_grad():
                call(self._module, x, copies)
            return has_drawn()

    @property
    def hidden_layers(self) -> int:
        return sum(map(len, self.anatomy.places.values()))

    @property
    def output(self) -> str:
        return f"{anatomy.PREFIX}{self.anatomy.head}".rstrip(".")

    @functools.cached_property
    def chain(self) -> Chain | None:
        example = self._example(self._module, 2)
        if self.anatomy.frozen or not isinstance(example, Tensor):
            return None
        # A chain gives [rows, outputs], and the user's loss must get the module's own shape.
        if self._model.any_shape and len(self.anatomy.output_shape) != 1:
            return None
        with globally_seeded(0), without_checkpointing():
            chain = chain_of(self._module, self.anatomy, example)
        # A trace shows only one side of a random choice, such as `if random.random() < p`.
        return None if chain and self.draws_noise else chain

    @property
    def runs_user_code(self) -> bool:
        return not self.chain

    @property
    def shared_bytes(self) -> int:
        stacked = {entry.name for entry in self.anatomy.tensors}
        return sum(x.nbytes for name, x in self._tensors.items() if name not in stacked)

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
        flat = anatomy.blank_rows(self._module, members, layout.size)
        x = for_members(self._example(self._module, 3), flat)
        x = x if self._model.example else x.clone()  # In memory, each member has its own rows.
        self._copy(self._module, layout.views(flat), list(range(members)))
        tensors = {name: view.clone() for name, view in layout.views(flat).items()}
        for slot in layout.slots:
            tensors[slot.name].requires_grad_(slot.kind is not Kind.STATISTIC)
        with warnings.catch_warnings(action="ignore"), torch.enable_grad(), globally_seeded(0):
            self.forward(x, Pass(tensors))
            total = self.forward(x, Pass(tensors, Mode.TRAIN)).sum()
            hooks = [(name, _refuse_recomputing) for name, _ in self._module.named_modules()]
            with anatomy.with_forward_hooks(self._module, hooks):
                total.backward()

    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        return [entry.slot for entry in self.anatomy.tensors]

    def start(self, tensors: Tensors, seeds: Sequence[int]) -> None:
        for seed in set(seeds):
            members = [member for member, theirs in enumerate(seeds) if theirs == seed]
            self._copy(self._build(seed), tensors, members)

    def _copy(self, module: nn.Module, tensors: Tensors, members: list[int]) -> None:
        built = anatomy.tensors_of(module)
        for entry in self.anatomy.tensors:
            x = built[entry.name].detach()
            into = tensors[entry.slot.name]
            into[members] = (x.movedim(0, -1) if entry.transposed else x).to(into)

    def multiplications(self, input_shape: tuple[int, ...], outputs: int) -> int:
        return self.anatomy.multiplications

    def activations(self, input_shape: tuple[int, ...]) -> int:
        return self.anatomy.activations

    def trunk(self, x: Tensor, run: Pass) -> Tensor:
        return self._run(x, run, features=True)

    @property
    def stacks(self) -> bool:
        return not self._draws_in_evaluation and self._can_map

    @property
    def _can_map(self) -> bool:
        return not (self.stacking_error or torch.compiler.is_exporting())

    def _maps_lone_member(self, device: torch.device, is_training: bool) -> bool:
        """Tell whether a stack of one needs `vmap`, to draw the noise that it would in company.

        Under `vmap`, dropout draws other masks on a GPU, and for a transposed tensor on a CPU too.
        """
        if is_training:
            return (device.type == "cuda" or self.draws_noise) and self._can_map
        return self._draws_in_evaluation and self._can_map

    def _seeded(self, run: Pass, device: torch.device) -> contextlib.AbstractContextManager[None]:
        """Key the module's own noise by the step and the seed, which all in the stack share."""
        if run.seed is not None:
            return self._generators.seeded(derive("module", run.step, run.seed), device)
        # No draw is expected here. One that the first passes missed must not depend on the pack.
        return torch_seeded(derive("module", run.step), device)

    def forward(self, x: Tensor, run: Pass) -> Tensor:
        return self._run(x, run, features=False)

    def _run(self, x: Tensor, run: Pass, features: bool) -> Tensor:
        if self.chain:
            # The stacked layers compute what the module does, which spares `vmap`.
            layers = self.chain.layers[:-1] if features else self.chain.layers
            return apply_in_turn(layers, run.features(run.inputs(x)).flatten(2), run)
        given = [entry for entry in self.anatomy.tensors if entry.slot.name in run.tensors]
        stacked = {entry.name: self._module_tensor(entry, run) for entry in given}
        shared = {name: self._shared(name, x) for name in self._tensors if name not in stacked}
        buffers = [entry for entry in given if entry.is_buffer]
        seen: list[Tensor] = []
        mapped: list[Tensor] = []
        inputs, rows, axis = self._inputs(x, run)
        is_wanted = any(torch.is_tensor(t) and t.requires_grad for t in (inputs, *stacked.values()))
        is_training = run.mode not in (Mode.EVALUATE, Mode.SAMPLE)
        is_mapped = len(x) > 1 or self._maps_lone_member(x.device, is_training)

        def member(tensors: dict[str, Tensor], member_inputs: Any) -> list[Tensor]:
            mapped.append(next(iter(tensors.values())))
            tensors = tensors | shared
            result = call(self._module, inputs if axis is None else member_inputs, tensors)
            outputs = anatomy.as_outputs(result, rows, self._expected_outputs)
            return [seen[0] if features else outputs, *(tensors[entry.name] for entry in buffers)]

        hooks = forward_hooks_for(self.anatomy, run, (lambda: mapped[0]) if is_mapped else None)
        if features:
            hooks.append((self.anatomy.head or "", lambda _, given, __: seen.append(given[0])))
        self._set_mode(is_training)
        with (
            anatomy.with_forward_hooks(self._module, hooks),
            self._running(),
            torch.autocast(x.device.type, torch.bfloat16, run.uses_bfloat16),
            self._seeded(run, x.device),
        ):
            if not is_mapped:
                first = {name: t[0] for name, t in stacked.items()}
                alone = member(first, None if axis is None else inputs[0])
                result, *updated = (t.unsqueeze(0) for t in alone)
            else:
                each = torch.func.vmap(member, (0, axis), randomness="same")
                result, *updated = each(stacked, None if axis is None else inputs)
        run.statistics |= {h.slot.name: t.detach() for h, t in zip(buffers, updated, strict=True)}
        # For the sake of checkpointing, a module may ask for gradients that nobody else wants.
        if not is_wanted:
            result = result.detach()
        return result.to(x.dtype)

    def _inputs(self, x: Any, run: Pass) -> tuple[Any, int, int | None]:
        """Return the inputs, their rows, and their member axis, or None if all share them.

        `vmap` then runs a frozen part once. A tensor is copied, since the module may write to it.
        """
        if isinstance(x, SharedInputs):
            return x, x.rows, None
        x = run.features(run.inputs(x))
        if self.anatomy.frozen and not x.requires_grad and not x.stride(0):
            return x[0].clone(), x.shape[1], None
        return x.clone(), x.shape[1], 0

    def _shared(self, name: str, like: Tensor) -> Tensor:
        """Return a tensor that is no part of the weights, copied to the inputs' device once."""
        original = self._tensors[name].detach()
        dtype = like.dtype if original.is_floating_point() else original.dtype
        if torch.compiler.is_exporting():
            return original.to(like.device, dtype)
        key = (name, like.device, like.dtype)
        if key not in self._copies:
            self._copies[key] = original.to(like.device, dtype)
        return self._copies[key]

    def _module_tensor(self, entry: ModuleTensor, run: Pass) -> Tensor:
        name = entry.slot.name
        x = run.weight(name) if entry.slot.kind is Kind.WEIGHT else run.tensors[name]
        original = self._tensors[entry.name]
        if not original.is_floating_point():
            return x.round().to(original.dtype)
        if entry.is_buffer:
            return x.clone()  # Only a step's first pass may change it.
        return x.movedim(-1, 1) if entry.transposed else x

    def _set_mode(self, training: bool) -> None:
        if training != self._training:
            self._training = training
            self._module.train(training)
            for part in self._always_in_eval:
                part.training = False


def _refuse_recomputing(layer: nn.Module, args: Any, result: Any) -> None:
    raise UnfitModule(
        f"its backward pass runs a {type(layer).__name__} again, which would get other weights. "
        "Turn that checkpointing off, or use torch.utils.checkpoint"
    )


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
