"""What a sweep optimizes: its metrics, their directions and their limits."""

import itertools
from collections.abc import Mapping, Sequence

from regmodels.tasks import Metric, Task
from sweeps.errors import BadKey, listing
from sweeps.records import COSTS, Goal
from sweeps.spec.schema import SearchSpec


def goals_of(search: SearchSpec, known: Mapping[str, Metric]) -> list[Goal]:
    """Read the goals. A metric with no direction given and none `known` is minimized."""
    names, limits = search.metric, search.within or {}
    if len(set(names)) < len(names):
        raise BadKey("search.metric", f"{names} names a metric twice. Remove one.")
    if search.direction is not None and len(search.direction) != len(names):
        raise BadKey("search.direction", f"give one for each metric: {listing(names)}.")
    for name in limits.keys() - set(names[1:]):
        raise BadKey(
            f"search.within.{name}", "only a metric after the first in search.metric has a limit."
        )
    return [
        Goal(
            metric=name,
            direction=asked or (known[name].direction if name in known else "min"),
            limit=limits.get(name),
        )
        for name, asked in itertools.zip_longest(names, search.direction or ())
    ]


def check_metrics(goals: Sequence[Goal], task: Task) -> None:
    """Refuse a metric that the task lacks, and a direction that would seek the worst score."""
    known = {name: metric.direction for name, metric in task.metrics.items()}
    after = f", and after it {' or '.join(COSTS)}"
    for goal in goals:
        if goal.metric not in known:
            raise BadKey(
                "search.metric",
                f"{goal.metric!r} is not a metric for {task.name}. "
                f"Use one of {listing(known)}{after}.",
            )
        if goal.direction != known[goal.metric]:
            raise BadKey(
                "search.direction",
                f"{goal.direction!r} would seek the worst {goal.metric}. Remove the key.",
            )
        # A cost may be any goal but the first.
        known, after = known | dict.fromkeys(COSTS, "min"), ""
