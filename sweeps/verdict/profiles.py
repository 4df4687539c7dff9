"""A key's values in a few ordered levels, and the best trial at each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.records import Axis, Goal, Trial, Value
from sweeps.records.wording import value_text
from sweeps.verdict.ranking import best_trial

_MOST_LISTED = 8


@dataclass(frozen=True)
class Level:
    """One value, or the numbers up to `top` that no earlier level has taken."""

    name: str
    value: Value = None
    top: float | None = None


def levels(axis: Axis, off: Value, seen: Sequence[Value], bins: int) -> list[Level]:
    """Order the values that were seen, off first. A range or a long list is cut into `bins`."""
    on = set(seen) - {off}
    found = [Level("off", off)] if off in seen else []
    numbers = sorted(x for x in on if isinstance(x, int | float))
    found += [Level(value_text(x), x) for x in axis.values if x in on and x not in numbers]
    if len(numbers) <= (_MOST_LISTED if axis.low is None else bins):
        return found + [Level(value_text(x), x) for x in numbers]
    low = numbers[0] if axis.low is None else min(axis.low, numbers[0])
    high = numbers[-1] if axis.high is None else max(axis.high, numbers[-1])
    spaced = np.geomspace if axis.log and low > 0 else np.linspace
    edges = spaced(low, high, bins + 1)
    return found + [
        Level(f"≤ {_short(end)}", top=math.inf if end == edges[-1] else end) for end in edges[1:]
    ]


def _short(x: float) -> str:
    return f"{float(f'{x:.2g}'):g}"


def level_of(value: Value, steps: Sequence[Level]) -> int:
    number = value if isinstance(value, int | float) else math.nan
    return next(
        place
        for place, level in enumerate(steps)
        if (level.value == value if level.top is None else number <= level.top)
    )


def best_by_level(
    trials: Sequence[Trial], key: str, steps: Sequence[Level], goal: Goal
) -> list[Trial]:
    """Return the best trial at each level of `key`, whatever its other settings are."""
    groups: list[list[Trial]] = [[] for _ in steps]
    for trial in trials:
        groups[level_of(trial.params[key], steps)].append(trial)
    winners = (best_trial(group, [goal]) for group in groups)
    return [winner for winner in winners if winner]
