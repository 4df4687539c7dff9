"""Tries a user's module on a few points of the search space, before a sweep starts."""

import contextlib
import copy
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from regmodels import UserModel
from regmodels.architecture import inapplicable_method
from regmodels.catalogue import MODULE, SETTINGS, keys_of
from regmodels.costs import Sizes
from regmodels.inputs import call
from regmodels.models.anatomy import UnfitModule, logits_of
from regmodels.models.user import UserNetwork
from regmodels.randomness import globally_seeded
from regmodels.settings import Problem
from sweeps.errors import BadKey, listing, suggestion
from sweeps.records import Axis, Code, Params, plain
from sweeps.records.wording import settings_text
from sweeps.spec.space import Space, recipe_of
from sweeps.usercode.loading import Imported, imported

_DRAWS = 200
_ENOUGH_BUILDS = 12


Example = Callable[[int], Any]


@dataclass(frozen=True)
class Given:
    code: Code
    layers: Sequence[str]
    problem: Problem
    may_drive: bool  # `dropout` may take over the module's own dropout layers.
    example: Example | None
    is_new: bool  # A stored sweep must resume, so keys that it was accepted with stay accepted.


@dataclass(frozen=True)
class Probed:
    unforeseen: set[str]  # The keys that `build` looked up, and that a worker would not give it.
    first: UserNetwork
    largest: UserNetwork
    stacks: bool
    notes: list[str]
    drives_dropout: bool
    draws_noise: bool


class _Watched(dict[str, Any]):
    """The params for `build`. It notes each key that is read, and answers for regsweep's too."""

    def __init__(self, given: Mapping[str, Any], others: Mapping[str, Any], read: set[str]) -> None:
        super().__init__(given)
        self._others = {key: x for key, x in others.items() if key not in given}
        self._read = read

    def _looked_up(self, key: Any) -> Any:
        self._read.add(key)
        if key in self._others:
            self[key] = self._others.pop(key)
        return key

    def __getitem__(self, key: str) -> Any:
        return super().__getitem__(self._looked_up(key))

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._looked_up(key))

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(self._looked_up(key), default)

    def pop(self, key: str, *default: Any) -> Any:
        return super().pop(self._looked_up(key), *default)

    def __iter__(self) -> Iterator[str]:
        """Make `**params` and `dict(params)` look each key up, which they do if this is defined."""
        return super().__iter__()

    def items(self) -> Any:
        self._read.update(self)
        return super().items()

    def copy(self) -> "_Watched":
        return _Watched(dict(super().items()), self._others, self._read)

    def __deepcopy__(self, memo: object) -> "_Watched":
        return self.copy()


def probe(given: Given, axes: Mapping[str, Axis]) -> Probed:
    """Build the module at several points, and refuse it if it never works.

    A key that it never reads is refused too, as is a method that finds nowhere to act in it.
    """
    code = given.code
    user_keys = [key for key, axis in axes.items() if axis.own]
    idle = set(user_keys) - _mentioned(code, user_keys) if given.is_new else set()
    read: set[str] = set()
    networks = []
    failures = []
    with imported(code) as theirs:
        with _as_bad_model(theirs):
            theirs.function()
        for count, params in enumerate(_points(Space(axes))):
            if count >= _ENOUGH_BUILDS and read >= set(user_keys):
                break
            try:
                with _as_bad_model(theirs, {k: params[k] for k in user_keys if k in params}):
                    networks.append(_network(theirs, given, params, axes, read))
                    arguments = recipe_of(params, axes, 0).arguments
                    for key in idle & arguments.keys():
                        if _changes(theirs, given, arguments, key):
                            idle.remove(key)
            except BadKey as error:
                failures.append(str(error).removeprefix("model: "))
        if not networks:
            raise BadKey("model", failures[0])
        reasons = [network.stacking_error for network in networks]

    notes = list(_notes(code, networks[0], reasons, axes))
    if failures:
        notes.append(f"Some trials will fail: {failures[0]}")
    else:
        _refuse_unused_keys(code, axes, read, idle)
    _check_places(networks, axes, read)
    shape = given.problem.input_shape, given.problem.outputs
    return Probed(
        unforeseen={k for k, axis in axes.items() if k in read and not (axis.own or axis.passed)},
        first=networks[0],
        largest=max(networks, key=lambda network: Sizes.of(network, {}, *shape).touched_bytes({})),
        stacks=not all(reasons),
        notes=notes,
        drives_dropout=any(network.anatomy.driven for network in networks),
        draws_noise=any(network.draws_noise for network in networks),
    )


def _network(
    theirs: Imported, given: Given, params: Params, axes: Mapping[str, Axis], read: set[str]
) -> UserNetwork:
    def build(arguments: Mapping[str, Any], *shapes: Any) -> Any:
        return theirs.function()(_Watched(arguments, plain(params), read), *shapes)

    arguments = recipe_of(params, axes, 0).arguments
    dropouts = [axis for key, axis in axes.items() if key.partition(".")[0] == "dropout"]
    drives = given.may_drive and any(not x.own and (x.swept or any(x.values)) for x in dropouts)
    model = UserModel(
        build, given.layers, arguments, drives, given.example, given.problem.has_any_shape
    )
    network = model.network(given.problem.input_shape, given.problem.outputs)
    network.dry_run()
    return network


def _mentioned(code: Code, keys: Sequence[str]) -> set[str]:
    """Find the keys that the code spells out. It can only have passed the others on with `**`."""
    return {k for k in keys if any(re.search(rf"\b{k}\b", x) for x in code.files.values())}


def _changes(theirs: Imported, given: Given, arguments: Mapping[str, Any], key: str) -> bool:
    """Tell whether leaving out a key changes the module's layers, its weights or its outputs."""

    def described(params: Mapping[str, Any]) -> object:
        shape = given.problem.input_shape
        with globally_seeded(0):
            module = theirs.function()(copy.deepcopy(params), shape or None, given.problem.outputs)
            x = given.example(3) if given.example else torch.randn(3, *shape)
            outputs = logits_of(call(module, x)).tolist()
        return repr((module, outputs, [x.requires_grad for x in module.parameters()]))

    try:
        return described(arguments) != described({k: x for k, x in arguments.items() if k != key})
    except Exception:
        return True


@contextlib.contextmanager
def _as_bad_model(theirs: Imported, params: Params | None = None) -> Iterator[None]:
    at = theirs.code.written
    if params:
        at += f" with {settings_text(params)}"
    try:
        yield
    except UnfitModule as error:
        raise BadKey(
            "model",
            f"the module of {at} cannot be trained: {error}.{theirs.place_of(error.function)}",
        ) from None
    except (Exception, SystemExit) as error:
        floats = isinstance(error, TypeError) and float in map(type, (params or {}).values())
        hint = "\nA range gives whole numbers only with `integer: true`." if floats else ""
        raise BadKey("model", f"{at} failed:\n{theirs.explain(error)}{hint}") from None


def _points(space: Space) -> Iterator[Params]:
    """Draw points that cover each listed value of a user's key, and both halves of each range."""
    source = random.Random(0)
    seen: set[object] = set()
    for _ in range(_DRAWS):
        point = space.draw(source)
        params = space.params(point)
        places = {
            (key, round(point.get(key, 0)) if space.axes[key].own else None) for key in params
        }
        if not seen or places - seen:
            seen |= places
            yield params


def _refuse_unused_keys(
    code: Code, axes: Mapping[str, Axis], read: set[str], idle: set[str]
) -> None:
    """Refuse a key that the module never reads, or an `idle` one that changes nothing in it."""
    for key, axis in axes.items():
        if not axis.own or key in read:
            continue
        if key in SETTINGS:
            fault = f"only the built-in networks have this key, and {code.written} never reads it."
        else:
            close = suggestion(key, [*map(str, read), *SETTINGS])
            fault = f"it is no key of regsweep's, and {code.written} never reads it.{close}"
        raise BadKey(f"params.{key}", fault)
    for key in sorted(idle):
        words = re.findall(r"\w+", " ".join(code.files.values()))
        # Any very short name is close to some word.
        close = suggestion(key, {*SETTINGS, *words}) if len(key) > 2 else ""
        if close or axes[key].swept:
            raise BadKey(
                f"params.{key}",
                f"it is no key of regsweep's, {code.written} never names it, and the module is "
                f"the same without it.{close}",
            )


def _check_places(networks: list[UserNetwork], axes: Mapping[str, Axis], read: set[str]) -> None:
    for key, axis in axes.items():
        if axis.own or key in read:
            continue
        for value in (*axis.values, *filter(None, [axis.high])):
            on = recipe_of({key: value}, axes, 0).params
            found = [inapplicable_method(network, on) for network in networks]
            if all(found) and found[0]:
                raise BadKey(f"params.{key}", f"it finds nowhere to act: {found[0][1]}.")


def _notes(
    code: Code, network: UserNetwork, reasons: list[str | None], axes: Mapping[str, Axis]
) -> Iterator[str]:
    apart = [k for k, axis in axes.items() if axis.is_continuous and (axis.own or axis.passed)]
    if reason := next(filter(None, reasons), None):
        some = "" if all(reasons) else "with some params "
        yield (
            f"{code.written} trains one network at a time, since {some}torch.func cannot stack "
            f"it: {reason.rstrip('.')}."
        )
    else:
        way = "as the built-in MLP does" if network.chain else "through torch.func"
        note = f"{code.written} trains stacked, many networks at once, {way}."
        if network.draws_noise:
            note += " It draws noise of its own, so each seed trains apart."
        if apart:
            note += f" Trials that differ in {listing(apart)} train apart."
        yield note
    if driven := network.anatomy.driven:
        yield f"dropout sets the rate of the module's own layers {listing(driven, 12)}."
    elif network.anatomy.places:
        yield f"Methods on hidden units act after {listing(network.anatomy.places, 12)}."
    taken = [key for key, axis in axes.items() if axis.own and key in keys_of(MODULE)]
    if taken:
        yield f"It reads {listing(taken)} itself, so regsweep only passes the value."
    if network.drops_units and "dropout" in axes and not axes["dropout"].own:
        yield "The module has dropout of its own, which stays on in every arm, the baseline too."
