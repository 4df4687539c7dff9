"""From a model, built in or the user's, to its network, and the methods without a place in it."""

from regmodels.catalogue import MODULE, NETWORKS
from regmodels.models.layout import Layout
from regmodels.models.network import Network, Site
from regmodels.models.user import UserModel, UserNetwork
from regmodels.regularizers.hooks import enabled_regularizers, places_of
from regmodels.settings import Params, read, settings_of

Architecture = str | UserModel

_NEED_A_HEAD = ("boosting", "reconstruction", "auxiliary_weight")


def kind_of(model: Architecture) -> str:
    """Its name in the catalogue."""
    return model if isinstance(model, str) else MODULE


def network_of(
    model: Architecture, params: Params, input_shape: tuple[int, ...], outputs: int
) -> Network:
    if isinstance(model, str):
        return read(NETWORKS[model], params)
    return model.network(input_shape, outputs)


def inapplicable_method(network: Network, params: Params) -> tuple[str, str] | None:
    """A method that is on and would do nothing in a user's module, and why."""
    if not isinstance(network, UserNetwork):
        return None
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
