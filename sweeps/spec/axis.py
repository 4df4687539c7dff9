"""Converts between a sampler's coordinate and the value of one key, and writes its axis out.

A range has one coordinate in [0, 1]. Its `or` values share its first part, so that "off" lies
beside the weakest setting. A list's coordinate is an index into it.
"""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal

from pydantic import JsonValue

from sweeps.records import Axis, Value
from sweeps.records.values import listed


def distinct(values: Iterable[Value]) -> tuple[Value, ...]:
    """Drop repeated values. 1, 1.0 and true stay apart, as the user's code may tell them apart."""
    return tuple({repr(value): value for value in values}.values())


def size(axis: Axis) -> float:
    return math.inf if axis.is_continuous else len(axis.values) + _steps(axis)


def stepped(axis: Axis) -> Iterator[float]:
    """List the numbers of a range that is not continuous."""
    return (_nth(axis, n) for n in range(_steps(axis)))


def decode(axis: Axis, coordinate: float) -> Value:
    if axis.low is None or axis.high is None:
        return axis.values[int(coordinate)]
    start, low, high = _ends(axis)
    if coordinate < start:
        return axis.values[int(coordinate / start * len(axis.values))]
    scaled = low + (coordinate - start) / (1 - start) * (high - low)
    value = min(max(math.exp(scaled) if axis.log else scaled, axis.low), axis.high)
    if axis.step:
        return _nth(axis, round((value - axis.low) / axis.step))
    return round(value) if axis.integer else value


def encode(axis: Axis, value: Value) -> float | None:
    """Return the coordinate of a value, or None if the axis does not have it."""
    equal = [place for place, candidate in enumerate(axis.values) if candidate == value]
    place = min(equal, key=lambda n: repr(axis.values[n]) != repr(value), default=None)
    if axis.low is None or axis.high is None:
        return place
    start, low, high = _ends(axis)
    if place is not None:
        return (place + 0.5) / len(axis.values) * start
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if not axis.low <= value <= axis.high:
        return None
    scaled = math.log(value) if axis.log else value
    coordinate = start + (1 - start) * (scaled - low) / (high - low)
    if not axis.is_continuous and decode(axis, coordinate) != value:
        return None
    return min(max(coordinate, start), 1)


def coordinates(axis: Axis) -> list[float]:
    """List the coordinate of each value of an axis that is not continuous."""
    if axis.low is None:
        return list(range(len(axis.values)))
    return [encode(axis, value) or 0 for value in (*axis.values, *stepped(axis))]


def as_written(axis: Axis) -> JsonValue:
    """Write an axis as in a sweep file."""
    values = [*map(listed, axis.values)]
    more: dict[str, JsonValue] = {}
    if axis.off and axis.own:
        more["off"] = listed(axis.off[0])
    if axis.when:
        more["when"] = {key: [*map(listed, allowed)] for key, allowed in axis.when.items()}
    if axis.low is None or axis.high is None:
        if not axis.swept and not isinstance(values[0], list):
            return values[0]
        return {"values": values} | more if more else values
    number = int if axis.integer else float
    written: dict[str, JsonValue] = {"min": number(axis.low), "max": number(axis.high)}
    options: dict[str, JsonValue] = {"log": axis.log, "integer": axis.integer, "step": axis.step}
    written |= {key: option for key, option in options.items() if option}
    if values:
        written["or"] = values if len(values) > 1 else values[0]
    return written | more


def _steps(axis: Axis) -> int:
    if axis.low is None or axis.high is None:
        return 0
    return round((axis.high - axis.low) / (axis.step or 1)) + 1


def _nth(axis: Axis, n: int) -> float:
    """Compute a range's nth value in decimal, so that three steps of 0.1 are 0.3."""
    value = Decimal(str(axis.low)) + n * Decimal(str(axis.step or 1))
    return int(value) if axis.integer else float(value)


def _ends(axis: Axis) -> tuple[float, float, float]:
    """Return the coordinate at which a range starts, and its ends on its own scale."""
    assert axis.low is not None and axis.high is not None
    margin = 0.0 if axis.is_continuous else (axis.step or 1) / 2
    ends = (axis.low - margin, axis.high + margin)
    low, high = map(math.log, ends) if axis.log else ends
    return axis.values_share if axis.values else 0.0, low, high
