"""What a sweep optimizes: its metrics, their directions and their limits."""

import re
from collections.abc import Callable, Sequence

from regmodels.tasks import Task
from sweeps.errors import BadKey, listing
from sweeps.records import COSTS, VALUE, Direction, Goal
from sweeps.records.spec import CompareSpec, SearchSpec
from sweeps.verdict.directions import usual_direction


def goals_of(search: SearchSpec, default: Callable[[str], Direction]) -> list[Goal]:
    """Read the goals. `default` gives a metric's direction where `search.direction` does not."""
    names = search.metric
    limits = search.within or {}
    if len(set(names)) < len(names):
        raise BadKey("search.metric", f"{names} names a metric twice. Remove one.")
    if search.direction is not None and len(search.direction) != len(names):
        raise BadKey("search.direction", f"give one for each metric: {listing(names)}.")
    for name in limits:
        if name not in names[1:]:
            problem = "only a metric after the first in search.metric has a limit."
            raise BadKey(f"search.within.{name}", problem)
    directions = search.direction or [default(name) for name in names]
    return [
        Goal(metric=name, direction=direction, limit=limits.get(name))
        for name, direction in zip(names, directions, strict=True)
    ]


def own_direction(metric: str) -> Direction:
    """Tell the direction of a metric that the user's code reports, or refuse to guess it."""
    direction = "min" if metric == VALUE else usual_direction(metric)
    if direction is None:
        raise _unsettled("search.direction", metric)
    return direction


def _unsettled(key: str, metric: str) -> BadKey:
    return BadKey(
        key,
        f"missing, and the name {metric!r} does not settle it. Say whether that metric is best "
        "at min or at max.",
    )


def judged_goal(compare: CompareSpec | None, goals: Sequence[Goal]) -> Goal | None:
    """Read `compare.metric`. On other rows than the search's, a score has the same direction."""
    if compare is None or compare.metric is None:
        if compare and compare.direction:
            raise BadKey("compare.direction", "needs compare.metric. Remove it.")
        return None
    if compare.metric in (goal.metric for goal in goals):
        raise BadKey("compare.metric", "it steers the search already. Name a score of other rows.")
    direction = compare.direction
    if _without_rows(compare.metric) == _without_rows(goals[0].metric):
        direction = direction or goals[0].direction
    direction = direction or usual_direction(compare.metric)
    if direction is None:
        raise _unsettled("compare.direction", compare.metric)
    return Goal(metric=compare.metric, direction=direction)


def _without_rows(metric: str) -> list[str]:
    rows = {"", "dev", "eval", "holdout", "test", "val", "valid", "validation", VALUE}
    return [word for word in re.split(r"[\W_]+", metric.lower()) if word not in rows]


def network_goals(search: SearchSpec, task: Task) -> list[Goal]:
    """Read the goals, refusing a metric that the task lacks and a direction that is wrong."""
    known = {name: metric.direction for name, metric in task.metrics.items()}
    goals = goals_of(search, lambda name: known.get(name, "min"))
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
        known |= dict.fromkeys(COSTS, "min")
        after = ""
    return goals
