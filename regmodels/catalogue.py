"""Every key, gathered from the code that declares it, and where each can apply."""

import functools
import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace

from regmodels.features.tangents import TangentSource
from regmodels.models.cnn import Cnn
from regmodels.models.mlp import Mlp
from regmodels.models.neighbours import Neighbours, Voting
from regmodels.models.network import Network, Site
from regmodels.models.precision import Precision
from regmodels.regularizers.auxiliary import TOWERS
from regmodels.regularizers.dropout import DropoutInference
from regmodels.regularizers.registry import REGULARIZERS
from regmodels.regularizers.weights import InputLasso
from regmodels.settings import Need, Params, Problem, Role, Setting, Value, settings_of
from regmodels.training.batches import Batching
from regmodels.training.ensembles import Ensembling
from regmodels.training.optimizer import OptimizerSettings, Warmup
from regmodels.training.stopping import EarlyStopping

NETWORKS: dict[str, type[Network]] = {"mlp": Mlp, "cnn": Cnn}
MODULE = "module"  # a user's own

_TRAINING = (
    Batching,
    OptimizerSettings,
    Precision,
    *REGULARIZERS,
    Warmup,
    DropoutInference,
    TangentSource,
    EarlyStopping,
    Ensembling,
)
_OWNERS: dict[str, tuple[type, ...]] = {
    **{name: (network, *_TRAINING) for name, network in NETWORKS.items()},
    Neighbours.model: (Voting, TangentSource),
    MODULE: tuple(
        owner
        for owner in _TRAINING
        if getattr(owner, "site", None) != Site.BRANCHES and owner is not InputLasso
    ),
}
MODELS = tuple(_OWNERS)

# The keys that can be given for one layer, with their regularizers.
LAYER_KEYS = {
    s.key: method
    for method in REGULARIZERS
    for s in settings_of(method)
    if s.has_off and all(m.site is not Site.NETWORK for m in REGULARIZERS if issubclass(m, method))
}


class _Settings(dict[str, Setting]):
    """Maps keys to settings, including the per-layer keys `key.layer0`, `key.layer1` and so on."""

    def __missing__(self, key: str) -> Setting:
        named = re.fullmatch(r"(\w+)\.layer(0|[1-9]\d{0,3})", key)
        if (
            not named
            or named[1] not in LAYER_KEYS
            or int(named[2]) < LAYER_KEYS[named[1]].first_layer
        ):
            raise KeyError(key)
        # The output layer has weights, and no hidden units.
        whole, depth = (
            self[named[1]],
            int(named[2]) + (LAYER_KEYS[named[1]].site is not Site.WEIGHTS),
        )
        deep_enough = Need("depth", lambda layers: layers >= depth, f"depth is at least {depth}")
        return replace(whole, key=key, needs=(*whole.needs, deep_enough))

    def __contains__(self, key: object) -> bool:
        try:
            return bool(self[str(key)])
        except KeyError:
            return False


SETTINGS: dict[str, Setting] = _Settings(
    (s.key, s) for owner in (*NETWORKS.values(), *_TRAINING, Voting) for s in settings_of(owner)
)


def keys_of(model: str) -> frozenset[str]:
    return _keys(_OWNERS[model])


@functools.cache
def _keys(owners: tuple[type, ...]) -> frozenset[str]:
    return frozenset(s.key for owner in owners for s in settings_of(owner))


def companion_of(model: str, key: str, tie_to: Collection[Value]) -> str | None:
    """Name the method that `key` needs, where that depends on the model or on `tie_to`."""
    if key.partition(".")[0] == "tie" and TOWERS in tie_to:
        return "auxiliary_weight"
    return "tangent_prop" if key == "tangents" and not _always_uses_tangents(model) else None


def _always_uses_tangents(model: str) -> bool:
    return model == Neighbours.model


def unmet(problem: Problem, key: str, value: Value) -> str | None:
    """Describe what the problem lacks for `key` to take `value`, or return None."""
    setting, whole = SETTINGS[key], key.partition(".")[0]
    if whole not in keys_of(problem.model):
        models = (model for model in MODELS if model != MODULE and whole in keys_of(model))
        return "model: " + " or ".join(models)
    if setting.has_off and value == setting.default:
        return None
    asked = (r for r in setting.requires if r.of is None or r.of == value)
    return next((requirement.text for requirement in asked if not requirement.holds(problem)), None)


def unmet_by_model(problem: Problem) -> str | None:
    """Describe what the data lacks for the problem's model, or return None."""
    requires = NETWORKS[problem.model].requires if problem.model in NETWORKS else ()
    return next(
        (requirement.text for requirement in requires if not requirement.holds(problem)), None
    )


def clean(problem: Problem, params: Params) -> dict[str, Value]:
    """Convert `params` to their settings' types. Raises ValueError for what cannot be trained."""
    return clean_all(problem, [params])[0]


def clean_all(problem: Problem, each: Iterable[Params]) -> list[dict[str, Value]]:
    """Clean the params of a whole pack, and check each value that they share only once."""
    if lacking := unmet_by_model(problem):
        raise ValueError(f"the model {problem.model} needs {lacking}")
    known: dict[tuple[str, str], Value] = {}
    results = []
    for params in each:
        cleaned = {}
        for key, value in params.items():
            written = key, repr(value)
            if written not in known:
                known[written] = _clean_value(problem, key, value)
            cleaned[key] = known[written]
        results.append(_with_companions(problem, cleaned))
    return results


def _clean_value(problem: Problem, key: str, value: Value) -> Value:
    if key not in SETTINGS:
        raise ValueError(f"unknown key {key!r}")
    try:
        cleaned = SETTINGS[key].clean(value)
    except ValueError as error:
        raise ValueError(f"{key} {error}, not {value!r}") from None
    if lacking := unmet(problem, key, value):
        raise ValueError(f"{key}={value!r} needs {lacking}")
    return cleaned


def _with_companions(problem: Problem, params: dict[str, Value]) -> dict[str, Value]:
    if params.get("tie_to") == TOWERS and not params.get("auxiliary_weight"):
        raise ValueError(f"tie_to={TOWERS!r} needs auxiliary_weight")
    uses_tangents = _always_uses_tangents(problem.model) or params.get("tangent_prop")
    if uses_tangents and unmet(problem, "tangents", SETTINGS["tangents"].default):
        params.setdefault("tangents", "learned")
    return params


def signature(params: Params, *roles: Role) -> Hashable:
    """Return a key that is equal for params that agree in every setting of these roles."""
    found = []
    for key, value in params.items():
        setting = SETTINGS[key]
        if setting.role in roles:
            implied = setting.default
            if "." in key:
                implied = params.get(key.partition(".")[0], implied)
            if value != implied:
                found.append((key, value))
    return tuple(sorted(found))
