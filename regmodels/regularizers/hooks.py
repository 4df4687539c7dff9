"""The regularizers that are on in one stack, bound to their places and their members."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from regmodels.data import Data
from regmodels.models.layout import Layout, Slot, Tensors
from regmodels.models.network import NOISE_SEEDS, Mode, Network, Pass, Site
from regmodels.randomness import Rng
from regmodels.regularizers.base import Batch, Regularizer, Setup, Step, Update
from regmodels.regularizers.registry import REGULARIZERS
from regmodels.settings import Params, Role, Setting, Value, settings_of

_HOOKS = [
    name
    for name, x in vars(Regularizer).items()
    if callable(x) and name[0] != "_" and name != "compiled"
]


def hooks_of(method: type[Regularizer]) -> set[str]:
    """Name the hooks that a regularizer overrides."""
    return {hook for hook in _HOOKS if getattr(method, hook) is not getattr(Regularizer, hook)}


@dataclass
class BoundRegularizer:
    """Pairs a regularizer with one place in the network, and with its draws there."""

    regularizer: Regularizer
    rng: Rng
    place: str

    @property
    def state(self) -> dict[str, Tensor]:
        keys = {setting.key for setting in settings_of(type(self.regularizer))}
        fields = vars(self.regularizer).items()
        return {name: x for name, x in fields if isinstance(x, Tensor) and name not in keys}

    def saved_as(self, name: str) -> str:
        return f"{type(self.regularizer).__name__}/{self.place}/{name}"


class Hooks:
    """Calls each hook on the regularizers that override it, so one that is off costs nothing."""

    def __init__(
        self,
        network: Network,
        layout: Layout,
        params: Sequence[Params],
        seeds: Sequence[int],
        like: Tensor,
        rng: type[Rng] = Rng,
    ) -> None:
        self._rng, self._device, self._seeds, self._layout = rng, like.device, list(seeds), layout
        self._network_rngs: dict[str, Rng] = {}
        self.shared_seed: int | None = None  # It keys the noise that a user's module draws.
        places = places_of(network.hidden_layers, layout)
        self._index(
            [
                BoundRegularizer(
                    made, self._new_rng(f"{method.draws_as or method.__name__}/{place}"), place
                )
                for method in enabled_regularizers(params)
                for place, layer in places[method.site]
                if (layer is None or layer >= method.first_layer)
                and (made := _make(method, params, layer, like))
            ]
        )

    def _new_rng(self, purpose: str) -> Rng:
        return self._rng(self._seeds, purpose, self._device)

    def _index(self, bound: list[BoundRegularizer]) -> None:
        self.bound = bound
        self._by_hook: dict[str, list[BoundRegularizer]] = {hook: [] for hook in _HOOKS}
        for each in bound:
            for hook in hooks_of(type(each.regularizer)):
                self._by_hook[hook].append(each)

    def start(
        self, data: Data, params: Params, steps: int, weights: Tensor, tensors: Tensors
    ) -> None:
        """Fill in the regularizers' state, for training."""
        started = []
        for bound in self.bound:
            here = tensors.get(bound.place, weights)
            setup = Setup(data, params, steps, bound.place, here, self._layout)
            if regularizer := bound.regularizer.start(setup, bound.rng.at(0)):
                started.append(dataclasses.replace(bound, regularizer=regularizer))
        self._index(started)

    def saved(self) -> dict[str, Tensor]:
        """Return the state that is part of the trained model."""
        lasting = (bound for bound in self.bound if Mode.EVALUATE in bound.regularizer.modes)
        return {b.saved_as(name): x for b in lasting for name, x in b.state.items()}

    def restore(self, tensors: Tensors) -> None:
        """Take the regularizers' state from a trained model, for prediction."""
        if NOISE_SEEDS in tensors:
            self.shared_seed = int(tensors[NOISE_SEEDS][0])  # Such members predict one by one.
        for bound in self.bound:
            names = {name: bound.saved_as(name) for name in vars(bound.regularizer)}
            found = {name: tensors[saved] for name, saved in names.items() if saved in tensors}
            bound.regularizer = dataclasses.replace(bound.regularizer, **found)

    def keep(self, members: list[int]) -> None:
        self._seeds = [self._seeds[member] for member in members]
        self._network_rngs.clear()
        for bound in self.bound:
            fields = vars(bound.regularizer).items()
            kept = {name: x[members] for name, x in fields if isinstance(x, Tensor)}
            bound.regularizer = dataclasses.replace(bound.regularizer, **kept)
            bound.rng.keep(members)

    def network_rng(self, purpose: str) -> Rng:
        if purpose not in self._network_rngs:
            self._network_rngs[purpose] = self._new_rng(purpose)
        return self._network_rngs[purpose]

    def hold_draws(self, step: int) -> None:
        """Make the draws of `step` come from the same addresses as those of the last held step."""
        for rng in (*(bound.rng for bound in self.bound), *self._network_rngs.values()):
            rng.hold(step)

    def only_scale_units(self) -> bool:
        """Tell whether the regularizers change the gradient only by scaling hidden units."""
        others = any(self._by_hook[hook] for hook in ("weight", "preactivation", "penalty"))
        return not others and all(b.regularizer.scales_units for b in self._by_hook["hidden"])

    def has(self, hook: str, place: str, mode: Mode) -> bool:
        return any(b.place == place and mode in b.regularizer.modes for b in self._by_hook[hook])

    def batch(self, batch: Batch, step: int) -> Batch:
        for bound in self._by_hook["batch"]:
            batch = bound.regularizer.batch(batch, bound.rng.at(step))
        return batch

    def forward(self, hook: str, place: str, run: "HookedPass", x: Tensor, *more: object) -> Tensor:
        for bound in self._by_hook[hook]:
            if bound.place == place and run.mode in bound.regularizer.modes:
                x = getattr(bound.regularizer, hook)(x, *more, bound.rng.at(run.step))
        return x

    def penalties(self, step: Step, run: "HookedPass") -> Iterator[Tensor]:
        for bound in self._by_hook["penalty"]:
            # A user's module may take another path for this batch.
            if bound.regularizer.site is Site.UNITS and bound.place not in run.activations:
                continue
            here = run.activations.get(bound.place, run.tensors.get(bound.place, step.here))
            yield bound.regularizer.penalty(
                dataclasses.replace(step, here=here), bound.rng.at(run.step)
            )

    def gradient(self, gradient: Tensor) -> Tensor:
        for bound in self._by_hook["gradient"]:
            gradient = bound.regularizer.gradient(gradient)
        return gradient

    def adjust(
        self, hook: str, weights: Tensor, tensors: Tensors, update: Callable[[str], Update]
    ) -> None:
        """Run the `decay` or `project` hooks on the stored weights."""
        for bound in self._by_hook[hook]:
            stored = tensors.get(bound.place, weights)
            adjusted = getattr(bound.regularizer, hook)(stored, update(bound.place))
            if adjusted is not stored:
                stored.copy_(adjusted)

    def evaluated(self, weights: Tensor, step: int) -> Tensor:
        for bound in self._by_hook["evaluated"]:
            weights = bound.regularizer.evaluated(weights, step)
        return weights


class HookedPass(Pass):
    """Runs the regularizers' hooks in a forward pass."""

    def __init__(self, tensors: Tensors, mode: Mode, hooks: Hooks, step: int = 0) -> None:
        super().__init__(tensors, mode, step)
        self._hooks = hooks
        self.seed = hooks.shared_seed

    def uses_hook(self, hook: str, place: str) -> bool:
        watched = hook == "hidden" and self._hooks.has("penalty", place, self.mode)
        return watched or self._hooks.has(hook, place, self.mode)

    def inputs(self, x: Tensor) -> Tensor:
        return self._hooks.forward("inputs", "", self, x)

    def features(self, x: Tensor) -> Tensor:
        return self._hooks.forward("features", "", self, x)

    def weight(self, name: str) -> Tensor:
        return self._hooks.forward("weight", name, self, self.tensors[name])

    def preactivation(self, name: str, z: Tensor, squares: Callable[[], Tensor]) -> Tensor:
        return self._hooks.forward("preactivation", name, self, z, squares)

    def hidden(self, place: str, h: Tensor) -> Tensor:
        return self._hooks.forward("hidden", place, self, super().hidden(place, h))

    def rng(self, purpose: str) -> Rng | None:
        noisy = self.mode in Regularizer.modes
        return self._hooks.network_rng(purpose).at(self.step) if noisy else None


def places_of(hidden_layers: int, layout: Layout) -> dict[Site, Sequence[tuple[str, int | None]]]:
    """List the name and the layer of each place, for each site."""
    return {
        Site.NETWORK: [("", None)],
        Site.WEIGHTS: [(slot.name, slot.layer) for slot in layout.weights],
        Site.UNITS: [(f"hidden{layer}", layer) for layer in range(hidden_layers)],
        Site.BRANCHES: [(f"branch{layer}", layer) for layer in range(hidden_layers)],
    }


def enabled_regularizers(params: Sequence[Params]) -> Iterator[type[Regularizer]]:
    """Yield the regularizers that any of `params` has on, in any layer."""
    written = {item for each in params for item in each.items()}
    given: dict[str, set[Value]] = defaultdict(set)
    for key, value in written:
        given[key.partition(".")[0]].add(value)
    for method in REGULARIZERS:
        if any(given[s.key] - {s.default} for s in settings_of(method) if s.has_off):
            yield method


def extra_slots(data: Data, own: list[Slot], params: Sequence[Params]) -> list[Slot]:
    return [
        slot
        for method in enabled_regularizers(params)
        for slot in method.slots(data, own, params[0])
    ]


def _make(
    method: type[Regularizer], params: Sequence[Params], layer: int | None, like: Tensor
) -> Regularizer | None:
    """Build a regularizer for one layer, or return None if it is off there for every member."""
    settings = settings_of(method)
    values = {s.key: _values(params, s, layer) for s in settings}
    if all(value == s.default for s in settings if s.has_off for value in values[s.key]):
        return None
    return method(
        **{
            s.key: values[s.key][0]
            if s.role is Role.SHAPE
            else like.new_tensor([math.inf if x is None else x for x in values[s.key]])
            for s in settings
        }
    )


def _values(params: Sequence[Params], setting: Setting, layer: int | None) -> list[Value]:
    key, of_layer = setting.key, f"{setting.key}.layer{layer}"
    return [each.get(of_layer, each.get(key, setting.default)) for each in params]
