"""Changes the range of a key, for the advice to search elsewhere."""

import math
from collections.abc import Sequence
from typing import TypeGuard

from regmodels.settings import Setting
from sweeps.records import Axis, Value
from sweeps.records.remedies import flow
from sweeps.spec.axis import as_written

_EDGE = 0.05  # A share of a range, on its own scale.


def assignment(key: str, axis: Axis) -> str:
    return f"params.{key}={flow(as_written(axis))}"


def numbers(values: Sequence[Value]) -> list[float]:
    return [value for value in values if _is_number(value)]


def _is_number(value: Value) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def widened(axis: Axis, setting: Setting, value: Value) -> Axis | None:
    """Extend the axis past the end that `value` is at, if better values could lie beyond it."""
    if not _is_number(value) or (setting.has_off and value == setting.default):
        return None
    listed = sorted(numbers(axis.values))
    if axis.low is not None and axis.high is not None and axis.low <= value <= axis.high:
        ends = axis.low, axis.high
        scale = math.log if axis.log else float
        place = (scale(value) - scale(axis.low)) / (scale(axis.high) - scale(axis.low))
    elif axis.low is None and len(listed) > 2:
        ends = listed[0], listed[-1]
        place = {ends[0]: 0.0, ends[1]: 1.0}.get(value, 0.5)
    else:
        return None
    is_top = place >= 1 - _EDGE
    if (place > _EDGE and not is_top) or _leads_to_off(axis, setting, ends, is_top):
        return None
    low, high = ends
    end, other = (high, low) if is_top else (low, high)
    is_whole = axis.integer or (axis.low is None and all(type(x) is int for x in listed))
    new = _beyond(end, other, axis, setting, is_whole)
    if new is None:
        return None
    if axis.low is None:
        return axis.model_copy(update={"values": (*axis.values, new)})
    return axis.model_copy(update={"high" if is_top else "low": new})


def _leads_to_off(axis: Axis, setting: Setting, ends: tuple[float, float], is_top: bool) -> bool:
    """Beyond its weak end a method does nothing, and the baseline has measured that."""
    if not setting.has_off:
        return False
    if _is_number(setting.default):
        return setting.default >= ends[1] if is_top else setting.default <= ends[0]
    # A method of ours that is off at null is a limit, such as `patience` or `max_norm`.
    return is_top and not axis.own


def _beyond(end: float, other: float, axis: Axis, setting: Setting, is_whole: bool) -> float | None:
    """Go on from `end`, away from `other`. A key of the user's keeps its sign, and a share too."""
    way = 1 if end > other else -1
    if axis.own and (end == 0 or (end == 1 and way == 1)):
        return None
    if axis.log:
        new = end * 10**way
    elif axis.low is None and min(end, other) > 0:
        new = end * (2 if is_whole else 3) ** way
    else:
        new = end + (end - other)
    is_share = 1 in (setting.at_most, setting.below)
    if axis.own:
        is_share = not axis.log
    if end != 0 and new * end <= 0:
        new = end / 2
    elif is_share and 0 < end < 1 <= new:
        new = (end + 1) / 2
    if axis.step:
        new = end + way * axis.step * max(abs(new - end) // axis.step, 1)
    digits = 12 if axis.step else 3
    new = round(new) if is_whole else float(f"{new:.{digits}g}")
    if new * end < 0 or new == end or (axis.own and new == 0):
        return None
    try:
        return new if axis.own or setting.clean(new) is not None else None
    except ValueError:
        return None


def capped(axis: Axis, most: float) -> Axis:
    """Cut the axis off above `most`. If nothing would be left, it becomes that one value."""
    values = tuple(x for x in axis.values if not _is_number(x) or x <= most)
    if axis.low is not None and axis.high is not None:
        step = axis.step or (1 if axis.integer else 0)
        high = axis.low + (most - axis.low) // step * step if step else most
        if high > axis.low:
            digits = 12 if step else 3
            high = min(float(f"{high:.{digits}g}"), axis.high)
            return axis.model_copy(update={"high": high, "values": values})
    if not numbers(values):
        values = (*values, round(most) if axis.integer else float(f"{most:.3g}"))
    return axis.model_copy(update={"values": values, "low": None, "high": None})
