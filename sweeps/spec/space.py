"""A search space: from a sampler's coordinates to the params of a trial, and back."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from regmodels import Recipe
from regmodels.catalogue import SETTINGS
from regmodels.settings import Need, Role, Setting, is_on
from sweeps.records import Axis, Params, Point, Value, plain
from sweeps.records.wording import value_text
from sweeps.spec import limits
from sweeps.spec.axis import coordinates, decode, encode, size, stepped


class Space:
    """A search space. `axes` has the keys that apply to some trial, and `unused` says why not.

    `method` is a key that must be on in every trial.
    """

    def __init__(self, axes: Mapping[str, Axis], method: str | None = None) -> None:
        self.axes = dict(axes)
        self.method = method
        self.unused: dict[str, str] = {}
        self._needs = {key: needs_of(key, axes) for key in axes}
        self._absent = {key: setting_of(key, axis).default for key, axis in axes.items()}
        while unmet := self._unmet_needs():
            self.unused |= unmet
            self.axes = {key: axis for key, axis in self.axes.items() if key not in unmet}
        self.varied = {
            key: axis
            for key, axis in self.axes.items()
            if axis.low is not None or len(axis.values) > 1
        }

    def _unmet_needs(self) -> dict[str, str]:
        unmet = {}
        for key in self.axes:
            for need in self._needs[key]:
                if not any(need.holds(x) for other in need.keys for x in self._candidates(other)):
                    unmet[key] = need.text
        return unmet

    def _candidates(self, key: str) -> Iterator[Value]:
        axis = self.axes.get(key) or Axis(values=(self._if_absent(key),))
        yield from axis.values
        if axis.is_continuous:
            yield from (axis.low, axis.high)
        else:
            yield from itertools.islice(stepped(axis), limits.GRID_POINTS)

    def _if_absent(self, key: str) -> Value:
        return self._absent[key] if key in self._absent else SETTINGS[key].default

    def params(self, point: Point, exact: Params | None = None) -> Params:
        """Return the values at `point`, or those in `exact`, for the keys that apply there."""
        params = {key: decode(axis, point.get(key, 0)) for key, axis in self.axes.items()}
        params |= exact or {}
        while idle := self._idle_keys(params):
            params = {key: value for key, value in params.items() if key not in idle}
        return params

    def _idle_keys(self, params: Params) -> list[str]:
        return [
            key
            for key in params
            for need in self._needs[key]
            if not any(need.holds(params.get(k, self._if_absent(k))) for k in need.keys)
        ]

    def admits(self, params: Params) -> bool:
        """Say whether `method` is on in `params`. A range may end at the off value."""
        if self.method is None:
            return True
        off = self._absent[self.method]
        return params.get(self.method, off) != off

    def locate(self, params: Params) -> Point:
        """Return the coordinates of those values that this space varies over."""
        found = {k: encode(axis, params[k]) for k, axis in self.varied.items() if k in params}
        return {key: coordinate for key, coordinate in found.items() if coordinate is not None}

    def draw(self, source: random.Random) -> Point:
        return {
            key: source.randrange(len(axis.values)) if axis.low is None else source.random()
            for key, axis in self.varied.items()
        }

    @property
    def size(self) -> float:
        """Count the points, at most. A continuous range has infinitely many."""
        return math.prod(map(size, self.varied.values()))

    def grid(self) -> Iterator[Point]:
        """List every point of a finite space, keeping those that share a training together."""
        axes = self.varied
        keys = sorted(axes, key=lambda key: list(Role).index(setting_of(key, axes[key]).role))
        columns = [coordinates(axes[key]) for key in keys]
        return (dict(zip(keys, row, strict=True)) for row in itertools.product(*columns))


def setting_of(key: str, axis: Axis) -> Setting:
    """Return a key's declaration. A key of the user's own declares at most an off value."""
    if not axis.own:
        return SETTINGS[key]
    off: Any = axis.off[0] if axis.off else None
    return Setting(key, "", Role.SHAPE, object, off, has_off=bool(axis.off))


def recipe_of(params: Params, axes: Mapping[str, Axis], seed: int) -> Recipe:
    """Build a recipe, parting the keys that regsweep applies from those for the user's code."""
    known = {key: axes.get(key) or Axis() for key in params}  # A preset has keys of its own.
    ours = {key: x for key, x in params.items() if not known[key].own}
    theirs = {key: x for key, x in params.items() if known[key].own or known[key].passed}
    return Recipe(plain(ours), seed, plain(theirs))


def needs_of(key: str, axes: Mapping[str, Axis]) -> list[Need]:
    """List the conditions under which a key applies. A method counts as on in any one layer."""
    axis = axes[key]
    written = [
        Need(other, values.__contains__, f"{other} is {' or '.join(map(value_text, values))}")
        for other, values in axis.when.items()
    ]
    ours = [k for k, other in axes.items() if not other.own]
    # A user's module has no `depth` of ours. Its layers are checked by building it.
    needs = [n for n in setting_of(key, axis).needs if "depth" in ours or n.key != "depth"]
    declared = []
    for need in needs:
        # A key that is left to the user's module does nothing for a method of ours.
        keys = [k for k in need.keys if k in ours or k not in axes]
        keys += [k for k in ours if k.rpartition(".")[0] in need.keys]
        if keys:
            declared.append(replace(need, key=keys[0], others=tuple(keys[1:])))
        else:
            declared.append(replace(need, holds=lambda _: False))
    if axis.companion_of:
        written.append(is_on(axis.companion_of))
    return declared + written
