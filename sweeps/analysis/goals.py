"""What a sweep optimizes: its metrics, their directions and their limits."""

import itertools
import re
from collections.abc import Mapping, Sequence

from regmodels.tasks import Metric, Task
from sweeps.errors import BadKey, listing
from sweeps.records import COSTS, Direction, Goal
from sweeps.spec.schema import CompareSpec, SearchSpec

_BETTER_LOW = {"loss", "error", "err", "mse", "rmse", "mae", "nll", "perplexity", "ppl", "wer"}
_BETTER_HIGH = {
    "acc",
    "accuracy",
    "auc",
    "f1",
    "r2",
    "precision",
    "recall",
    "bleu",
    "iou",
    "reward",
}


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


def judged_goal(compare: CompareSpec | None, goals: Sequence[Goal]) -> Goal | None:
    """Read `compare.metric`. Its direction follows from a usual name, or else from the search's."""
    if compare is None or compare.metric is None:
        if compare and compare.direction:
            raise BadKey("compare.direction", "needs compare.metric. Remove it.")
        return None
    if compare.metric in (goal.metric for goal in goals):
        raise BadKey("compare.metric", "it steers the search already. Name a score of other rows.")
    usual = usual_direction(compare.metric)
    return Goal(metric=compare.metric, direction=compare.direction or usual or goals[0].direction)


def usual_direction(metric: str) -> Direction | None:
    """Tell from a word in a metric's name whether it is better high or low."""
    words = set(re.split(r"[\W_]+", metric.lower()))
    return "min" if words & _BETTER_LOW else "max" if words & _BETTER_HIGH else None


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
