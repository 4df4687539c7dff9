"""What a sweep optimizes: its metrics, their directions and their limits."""

import itertools
from collections.abc import Mapping

from sweeps.analysis.metrics import METRICS
from sweeps.errors import BadKey, listing
from sweeps.records import COSTS, Direction, Goal, Task
from sweeps.spec.schema import SearchSpec

_COSTS: dict[str, Direction] = dict.fromkeys(COSTS, "min")


def goals_of(search: SearchSpec, task: Task | None) -> list[Goal]:
    """Without a `task`, the metrics are those of the user's function, and may have any name."""
    names, limits = search.metric, search.within or {}
    if len(set(names)) < len(names):
        raise BadKey("search.metric", f"{names} names a metric twice. Remove one.")
    if search.direction is not None and len(search.direction) != len(names):
        raise BadKey("search.direction", f"give one for each metric: {listing(names)}.")
    for name in limits.keys() - set(names[1:]):
        raise BadKey(
            f"search.within.{name}", "only a metric after the first in search.metric has a limit."
        )
    tasks = [task] if task else METRICS
    known = {name: metric.direction for own in tasks for name, metric in METRICS[own].items()}
    goals = []
    for name, asked in itertools.zip_longest(names, search.direction or ()):
        if task:
            _check(name, asked, known | (_COSTS if name != names[0] else {}), task)
        direction = asked or known.get(name, "min")
        goals.append(Goal(metric=name, direction=direction, limit=limits.get(name)))
    return goals


def _check(name: str, asked: Direction | None, known: Mapping[str, Direction], task: Task) -> None:
    if name not in known:
        after = f", and after it {' or '.join(_COSTS)}" * known.keys().isdisjoint(COSTS)
        raise BadKey(
            "search.metric",
            f"{name!r} is not a metric for {task}. Use one of {listing(known)}{after}.",
        )
    if asked not in (None, known[name]):
        raise BadKey("search.direction", f"{asked!r} would seek the worst {name}. Remove the key.")
