"""Describes settings as numbers, for a model of the score that serves all arms.

Each arm is a slice of one space, in which "off" is a point beside a method's weakest setting.
"""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweeps.records import Axis, Design, Params, Value

# How far each kind of input must move for the score to change, before any trial has been seen.
_OTHER_SETTING = 0.35
_STRENGTH = 0.7
_SWITCH = 3.0
_CHOICE = 1.5


def _is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class _Key:
    """The inputs for one key: its place among its numbers, and a flag for each other value."""

    name: str
    axis: Axis
    off: tuple[Value, ...]  # It has one value for a method, and none for any other key.

    @functools.cached_property
    def _numbers(self) -> list[float]:
        if self.axis.low is not None and self.axis.high is not None:
            return [self.axis.low, self.axis.high]
        listed = (x for x in self.axis.values if x not in self.off)
        return sorted(x for x in listed if isinstance(x, int | float) and _is_number(x))

    @functools.cached_property
    def _flagged(self) -> list[Value]:
        is_range = self.axis.low is not None
        others = [x for x in self.axis.values if is_range or not _is_number(x)]
        return [*self.off, *(x for x in others if x not in self.off)]

    def scales(self) -> list[float]:
        place = [_STRENGTH if self.off else _OTHER_SETTING] if len(self._numbers) > 1 else []
        flag = _SWITCH if place and self.off else _CHOICE
        return place + [flag] * len(self._flagged)

    def inputs(self, params: Params) -> list[float]:
        value = params.get(self.name, self.off[0] if self.off else None)
        flags = [float(value == flagged) for flagged in self._flagged]
        if len(self._numbers) < 2:
            return flags
        if isinstance(value, int | float) and not any(flags):
            return [self._place(value), *flags]
        return [self._place_of_off(), *flags]

    def _place(self, value: float) -> float:
        numbers = self._numbers
        if self.axis.low is None:
            return float(np.interp(value, numbers, np.linspace(0, 1, len(numbers))))
        scale = math.log if self.axis.log else float
        low, high = map(scale, numbers)
        return (scale(value) - low) / (high - low)

    def _place_of_off(self) -> float:
        off = self.off[0] if self.off else None
        if not isinstance(off, int | float):
            return 0.5
        numbers = self._numbers
        return self._place(min(max(off, numbers[0]), numbers[-1]))


class Features:
    def __init__(self, design: Design) -> None:
        self._keys = [
            _Key(name, axis, (design.methods[name],) if name in design.methods else ())
            for name, axis in design.axes.items()
            if axis.swept
        ]
        self.scales = np.array([scale for key in self._keys for scale in key.scales()])

    def of(self, settings: Iterable[Params]) -> NDArray[np.float64]:
        """Return the inputs [settings, features], each between 0 and 1."""
        rows = [[x for key in self._keys for x in key.inputs(params)] for params in settings]
        return np.array(rows, np.float64).reshape(len(rows), len(self.scales))
