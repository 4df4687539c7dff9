"""The kinds of model. Only `family_of` asks whether one is built in or a user's module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from regmodels.catalogue import MODULE, NETWORKS
from regmodels.input_kinds import InputKinds
from regmodels.models.layout import Layout
from regmodels.models.network import Network, Site
from regmodels.models.user import UserModel, UserNetwork
from regmodels.regularizers.hooks import enabled_regularizers, places_of
from regmodels.settings import Params, read, settings_of

Architecture = str | UserModel

_NEED_A_HEAD = ("boosting", "reconstruction", "auxiliary_weight")


class Family(Protocol):
    """Hides whether a model is built in or a user's module."""

    @property
    def name(self) -> str:
        """The model's name in the catalogue."""

    @property
    def has_network(self) -> bool:
        """False for nearest neighbours, which store their rows and train nothing."""

    def with_arguments(self, arguments: Mapping[str, Any]) -> Architecture:
        """Return the model with a recipe's `arguments`, or raise ValueError if it takes none."""

    def network(self, params: Params, input_shape: tuple[int, ...], outputs: int) -> Network:
        """Return the network that `params` describe."""

    def check(self, params: Params, input_shape: tuple[int, ...], outputs: int) -> None:
        """Raise ValueError if a method in `params` has nowhere to act in the network."""


@dataclass(frozen=True)
class _BuiltIn:
    name: str

    @property
    def has_network(self) -> bool:
        return self.name in NETWORKS

    def with_arguments(self, arguments: Mapping[str, Any]) -> str:
        if arguments:
            raise ValueError(f"the model {self.name} takes no arguments")
        return self.name

    def network(self, params: Params, input_shape: tuple[int, ...], outputs: int) -> Network:
        return read(NETWORKS[self.name], params)

    def check(self, params: Params, input_shape: tuple[int, ...], outputs: int) -> None:
        """Do nothing, since the catalogue already knows what applies to a built-in model."""


@dataclass(frozen=True)
class _UserDefined:
    model: UserModel
    name = MODULE
    has_network = True

    def with_arguments(self, arguments: Mapping[str, Any]) -> UserModel:
        if not arguments:
            return self.model  # It keeps the networks that it has built.
        return replace(self.model, arguments={**self.model.arguments, **arguments})

    def network(self, params: Params, input_shape: tuple[int, ...], outputs: int) -> Network:
        return self.model.network(input_shape, outputs)

    def check(self, params: Params, input_shape: tuple[int, ...], outputs: int) -> None:
        if found := inapplicable_method(self.model.network(input_shape, outputs), params):
            raise ValueError("{} finds nowhere to act: {}".format(*found))


def family_of(model: Architecture) -> Family:
    return _BuiltIn(model) if isinstance(model, str) else _UserDefined(model)


def network_of(
    model: Architecture,
    params: Params,
    input_shape: tuple[int, ...],
    outputs: int,
    kinds: Callable[[], InputKinds] = InputKinds,
) -> Network:
    return family_of(model).network(params, input_shape, outputs).for_inputs(input_shape, kinds)


def inapplicable_method(network: UserNetwork, params: Params) -> tuple[str, str] | None:
    """Return the key of a method that is on but would do nothing in the module, and why."""
    anatomy = network.anatomy
    for key in _NEED_A_HEAD:
        if params.get(key) and anatomy.head is None:
            return key, "the module does not end in a trained nn.Linear with a bias"
    places = places_of(anatomy.hidden_layers, Layout([entry.slot for entry in anatomy.tensors]))
    for key, value in params.items():
        whole, _, number = key.partition(".layer")
        for method in enabled_regularizers([{key: value}]):
            if method.site is Site.NETWORK or whole not in {s.key for s in settings_of(method)}:
                continue
            layers = {layer or 0 for _, layer in places[method.site]}
            if whole == "fast_dropout":
                layers = {slot.layer for slot in anatomy.products.values()}
            layers -= set(range(method.first_layer))
            if number and layers and int(number) not in layers:
                return key, f"the module's layers for it are {min(layers)} to {max(layers)}"
            if not layers and method.site is Site.UNITS:
                return key, (
                    "the module calls no activation module, such as nn.ReLU, before its last "
                    "weights. Name the submodules that it should follow in `layers`"
                )
            if not layers:
                return key, "the module has no trained weights that it applies to"
    return None
