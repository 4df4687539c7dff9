"""The regularizers that are on in one stack, bound to their places and their members."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from regmodels.models.layout import Layout, Tensors
from regmodels.models.network import Network, Pass
from regmodels.randomness import Rng
from regmodels.regularizers.base import Batch, Regularizer, Site, Step, Update
from regmodels.regularizers.registry import REGULARIZERS
from regmodels.settings import Params, settings_of

_HOOKS = ("batch", "weight", "hidden", "penalty", "decay", "project")


@dataclass
class _Bound:
    regularizer: Regularizer
    rng: Rng
    place: str


class Hooks:
    """Calls each hook on the regularizers that override it, so one that is off costs nothing."""

    def __init__(
        self,
        network: Network,
        layout: Layout,
        params: Sequence[Params],
        seeds: Sequence[int],
        like: Tensor,
    ) -> None:
        places = {
            Site.NETWORK: [""],
            Site.WEIGHTS: [slot.name for slot in layout.weights],
            Site.UNITS: [f"hidden{layer}" for layer in range(network.hidden_layers)],
        }
        self._bound = [
            _Bound(
                regularizer, Rng(seeds, f"{type(regularizer).__name__}/{place}", like.device), place
            )
            for regularizer in _switched_on(params, like)
            for place in places[regularizer.site]
        ]
        self._by_hook: dict[str, list[_Bound]] = defaultdict(list)
        for hook in _HOOKS:
            for bound in self._bound:
                if getattr(type(bound.regularizer), hook) is not getattr(Regularizer, hook):
                    self._by_hook[hook].append(bound)

    def keep(self, members: list[int]) -> None:
        for bound in self._bound:
            fields = vars(bound.regularizer).items()
            kept = {name: x[members] for name, x in fields if isinstance(x, Tensor)}
            bound.regularizer = dataclasses.replace(bound.regularizer, **kept)
            bound.rng.keep(members)

    def batch(self, batch: Batch, step: int) -> Batch:
        for bound in self._by_hook["batch"]:
            batch = bound.regularizer.batch(batch, bound.rng.at(step))
        return batch

    def forward(self, hook: str, place: str, x: Tensor, step: int) -> Tensor:
        """Run the `weight` or `hidden` hooks of one place."""
        for bound in self._by_hook[hook]:
            if bound.place == place:
                x = getattr(bound.regularizer, hook)(x, bound.rng.at(step))
        return x

    def penalties(self, state: Step, step: int) -> list[Tensor]:
        return [b.regularizer.penalty(state, b.rng.at(step)) for b in self._by_hook["penalty"]]

    def adjust(self, hook: str, tensors: Tensors, update: Update) -> None:
        """Run the `decay` or `project` hooks on the stored weights."""
        for bound in self._by_hook[hook]:
            stored = tensors[bound.place]
            adjusted = getattr(bound.regularizer, hook)(stored, update)
            if adjusted is not stored:
                stored.copy_(adjusted)


class HookedPass(Pass):
    def __init__(self, tensors: Tensors, hooks: Hooks, step: int) -> None:
        super().__init__(tensors)
        self._hooks = hooks
        self._step = step

    def weight(self, name: str) -> Tensor:
        return self._hooks.forward("weight", name, self.tensors[name], self._step)

    def hidden(self, h: Tensor, layer: int) -> Tensor:
        return self._hooks.forward("hidden", f"hidden{layer}", h, self._step)


def _switched_on(params: Sequence[Params], like: Tensor) -> Iterator[Regularizer]:
    for method in REGULARIZERS:
        settings = settings_of(method)
        values = {s.key: [p.get(s.key, s.default) for p in params] for s in settings}
        if any(value != s.default for s in settings if s.has_off for value in values[s.key]):
            yield method(**{key: like.new_tensor(column) for key, column in values.items()})
