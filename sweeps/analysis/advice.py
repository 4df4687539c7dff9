"""The warnings that any finished sweep can get. Each backend chooses among them, and adds more."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweeps.analysis.ranking import excess
from sweeps.records import ArmResult, Axis, Confirmation, Header, Trial, Value
from sweeps.records.wording import value_text
from sweeps.spec.space import setting_of

_EDGE = 0.05  # A share of a range, on its own scale.
_MANY_DIVERGED = 0.2


@dataclass(frozen=True)
class Findings:
    """All that is known of a sweep once its last pack has returned."""

    header: Header
    trials: Sequence[Trial]
    confirmations: Sequence[Confirmation]
    best: Trial
    arms: Sequence[ArmResult]


def many_diverged(found: Findings, remedy: str) -> Iterator[str]:
    count, total = sum(trial.state == "diverged" for trial in found.trials), len(found.trials)
    if count >= _MANY_DIVERGED * total:
        yield f"{count:,} of {total:,} trials diverged. {remedy}"


def failures(found: Findings) -> Iterator[str]:
    if failed := [trial for trial in found.trials if trial.outcome.error]:
        yield (
            f"{len(failed):,} of {len(found.trials):,} trials failed. Mend the first error, in "
            f"trial {failed[0].number}: {failed[0].outcome.error}"
        )
    if errors := [run.outcome.error for run in found.confirmations if run.outcome.error]:
        yield f"{len(errors):,} runs on fresh seeds failed. The first error: {errors[0]}"


def unstable_winners(found: Findings, remedy: str = "") -> Iterator[str]:
    seeds = max((result.seeds for result in found.arms), default=0)
    if unstable := [result.arm.name for result in found.arms if 0 < result.seeds < seeds]:
        yield (
            f"The winner of {', '.join(unstable)} diverged or failed on some fresh seeds, and its "
            f"score counts only the others.{remedy}"
        )


def beyond_limits(found: Findings) -> Iterator[str]:
    if excess(found.best.outcome, found.header.goals):
        yield "No trial is within search.within, so the nearest was chosen. Raise the limits."


def nothing_pruned(found: Findings, remedy: str = "") -> Iterator[str]:
    search = found.header.spec["search"]
    asked = isinstance(search, dict) and search.get("prune")
    if asked and not any(trial.outcome.rungs for trial in found.trials):
        yield (
            "search.prune did nothing, since no trial reached its first rung. Lower "
            f"search.prune.after{remedy}."
        )


def at_edge(found: Findings) -> Iterator[str]:
    """Check the recommended settings, and each method that helps in its own arm."""
    helping = [
        (result.arm.method, result.params[result.arm.method])
        for result in found.arms
        if result.arm.kind == "alone" and result.arm.method in result.params
        if result.effect and result.effect.verdict == "helps"
    ]
    edges = {
        key: f"{key}={value_text(value)} ({end})"
        for key, value in [*helping, *found.best.params.items()]
        if (end := _edge(key, found.header.design.axes[key], value))
    }
    if edges:
        yield (
            f"Best at the edge of its range: {', '.join(edges.values())}. "
            "Widen the range in params, in a new sweep."
        )


def _edge(key: str, axis: Axis, value: Value) -> str | None:
    """Name the end of the range that `value` is at, if better values could lie beyond it."""
    setting = setting_of(key, axis)
    numbers = [x for x in axis.values if isinstance(x, int | float)]
    if not isinstance(value, int | float) or (setting.has_off and value == setting.default):
        return None
    if axis.low is not None and axis.high is not None and axis.low <= value <= axis.high:
        scale = math.log if axis.log else float
        low, high = axis.low, axis.high
        place = (scale(value) - scale(low)) / (scale(high) - scale(low))
    elif axis.low is None and len(numbers) > 2:
        low, high = min(numbers), max(numbers)
        place = {low: 0.0, high: 1.0}.get(value, 0.5)
    else:
        return None
    if place >= 1 - _EDGE and high != setting.at_most:
        return "top"
    return "bottom" if place <= _EDGE and low != setting.at_least else None
