"""What a sweep optimizes: its metrics, their directions and their limits."""

import itertools
import re
from collections.abc import Callable, Sequence

from regmodels.tasks import Task
from sweeps.errors import BadKey, listing
from sweeps.records import COSTS, VALUE, Direction, Goal
from sweeps.records.spec import CompareSpec, SearchSpec
from sweeps.verdict.directions import usual_direction


def goals_of(search: SearchSpec, default: Callable[[str], Direction]) -> list[Goal]:
    """Read the goals. `default` gives a metric's direction where `search.direction` does not."""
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
            direction=asked or default(name),
            limit=limits.get(name),
        )
        for name, asked in itertools.zip_longest(names, search.direction or ())
    ]


def own_direction(metric: str) -> Direction:
    """Tell the direction of a metric that the user's code reports, or refuse to guess it."""
    direction = "min" if metric == VALUE else usual_direction(metric)
    if direction is None:
        raise BadKey(
            "search.direction",
            f"missing, and the name {metric!r} does not settle it. Say whether that metric is best "
            "at min or at max.",
        )
    return direction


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
        raise BadKey(
            "compare.direction",
            f"missing, and the name {compare.metric!r} does not settle it. Say whether that metric "
            "is best at min or at max.",
        )
    return Goal(metric=compare.metric, direction=direction)


def _without_rows(metric: str) -> list[str]:
    rows = {"", "dev", "eval", "holdout", "test", "val", "valid", "validation", VALUE}
    return [word for word in re.split(r"[\W_]+", metric.lower()) if word not in rows]


def network_goals(search: SearchSpec, task: Task) -> list[Goal]:
    known = {name: metric.direction for name, metric in task.metrics.items()}
    goals = goals_of(search, lambda name: known.get(name, "min"))
    check_metrics(goals, task)
    return goals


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
