"""Every key, gathered from the code that declares it."""

from collections.abc import Hashable

from regmodels.models.mlp import Mlp
from regmodels.models.network import Network
from regmodels.regularizers.registry import REGULARIZERS
from regmodels.settings import Params, Role, Setting, Value, settings_of
from regmodels.training.batches import Batching
from regmodels.training.ensembles import Ensembling
from regmodels.training.optimizer import Descent
from regmodels.training.stopping import EarlyStopping

NETWORKS: dict[str, type[Network]] = {"mlp": Mlp}

_OWNERS = (*NETWORKS.values(), Batching, Descent, *REGULARIZERS, EarlyStopping, Ensembling)

SETTINGS: dict[str, Setting] = {s.key: s for owner in _OWNERS for s in settings_of(owner)}


def clean(params: Params) -> dict[str, Value]:
    """`params` in their settings' own types. Raises ValueError for a bad key or value."""
    cleaned = {}
    for key, value in params.items():
        if key not in SETTINGS:
            raise ValueError(f"unknown key {key!r}")
        try:
            cleaned[key] = SETTINGS[key].clean(value)
        except ValueError as error:
            raise ValueError(f"{key} {error}, not {value!r}") from None
    return cleaned


def signature(params: Params, *roles: Role) -> Hashable:
    """Equal for two sets of params that agree in every setting of these roles."""
    return tuple(
        (key, value)
        for key, value in sorted(params.items())
        if SETTINGS[key].role in roles and value != SETTINGS[key].default
    )
