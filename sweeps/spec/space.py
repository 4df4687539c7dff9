"""A search space: from a sampler's coordinates to the params of a trial.

A range has one coordinate in [0, 1]. Its `or` values share its first part, so that "off" lies
beside the weakest setting. A list's coordinate is an index into it.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from regmodels.catalogue import SETTINGS
from regmodels.settings import Need, Role, is_on
from sweeps import limits
from sweeps.errors import listing
from sweeps.records import Axis, Params, Point, Value


class Space:
    """`axes` holds the keys that apply to some trial; `unused` says what the others lack."""

    def __init__(self, axes: Mapping[str, Axis]) -> None:
        self.axes = dict(axes)
        self.unused: dict[str, str] = {}
        self._needs = {key: needs_of(key, axes) for key in axes}
        while unmet := {
            key: need.text
            for key in self.axes
            for need in self._needs[key]
            if not self._can_meet(need)
        }:
            self.unused |= unmet
            self.axes = {key: axis for key, axis in self.axes.items() if key not in unmet}
        self.varied = {
            key: axis
            for key, axis in self.axes.items()
            if axis.low is not None or len(axis.values) > 1
        }

    def _can_meet(self, need: Need) -> bool:
        return any(need.holds(value) for key in need.keys for value in self._candidates(key))

    def _candidates(self, key: str) -> Iterator[Value]:
        axis = self.axes.get(key) or Axis(values=(SETTINGS[key].default,))
        yield from axis.values
        if axis.low is not None:
            yield from (
                _whole_numbers(axis)[: limits.GRID_POINTS]
                if axis.integer
                else (axis.low, axis.high)
            )

    def params(self, point: Point) -> Params:
        """The values at `point`, without the keys that do not apply there."""
        params = {key: _decode(axis, point.get(key, 0)) for key, axis in self.axes.items()}
        while idle := [
            key
            for key in params
            for need in self._needs[key]
            if not any(need.holds(params.get(k, SETTINGS[k].default)) for k in need.keys)
        ]:
            params = {key: value for key, value in params.items() if key not in idle}
        return params

    @property
    def size(self) -> float:
        """The number of points, at most. Infinite with a continuous range."""
        return math.prod(map(_size, self.varied.values()))

    def grid(self) -> Iterator[Point]:
        """Every point of a finite space, with those that share a training next to each other."""
        keys = sorted(self.varied, key=lambda key: list(Role).index(SETTINGS[key].role))
        for coordinates in itertools.product(*(_coordinates(self.varied[key]) for key in keys)):
            yield dict(zip(keys, coordinates, strict=True))


def needs_of(key: str, axes: Mapping[str, Axis]) -> list[Need]:
    """A method that is on in one layer meets a need for that method."""
    axis = axes[key]
    written = [
        Need(other, values.__contains__, f"{other} is {listing(values).replace(', ', ' or ')}")
        for other, values in axis.when.items()
    ]
    declared = [
        replace(
            need, others=(*need.others, *(k for k in axes if k.rpartition(".")[0] in need.keys))
        )
        for need in SETTINGS[key].needs
    ]
    return [*declared, *written, *([is_on(axis.companion_of)] if axis.companion_of else [])]


def _whole_numbers(axis: Axis) -> range:
    return range(int(axis.low or 0), int(axis.high or 0) + 1)


def _size(axis: Axis) -> float:
    if axis.low is None or axis.high is None:
        return len(axis.values)
    return len(axis.values) + int(axis.high - axis.low) + 1 if axis.integer else math.inf


def _ends(axis: Axis) -> tuple[float, float, float]:
    """The coordinate at which a range starts, and its ends on its own scale."""
    assert axis.low is not None and axis.high is not None
    margin = 0.5 if axis.integer else 0.0
    ends = (axis.low - margin, axis.high + margin)
    low, high = map(math.log, ends) if axis.log else ends
    return axis.values_share if axis.values else 0.0, low, high


def _decode(axis: Axis, coordinate: float) -> Value:
    if axis.low is None or axis.high is None:
        return axis.values[int(coordinate)]
    start, low, high = _ends(axis)
    if coordinate < start:
        return axis.values[int(coordinate / start * len(axis.values))]
    scaled = low + (coordinate - start) / (1 - start) * (high - low)
    value = min(max(math.exp(scaled) if axis.log else scaled, axis.low), axis.high)
    return round(value) if axis.integer else value


def _coordinates(axis: Axis) -> list[float]:
    count = len(axis.values)
    if axis.low is None:
        return list(range(count))
    start, low, high = _ends(axis)
    scaled = (math.log(n) if axis.log else n for n in _whole_numbers(axis))
    return [
        *((index + 0.5) / count * start for index in range(count)),
        *(start + (1 - start) * (x - low) / (high - low) for x in scaled),
    ]
