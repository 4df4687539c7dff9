"""Writes values as people read them, the same in the terminal, in MLflow and in the report."""

import json
from collections.abc import Collection, Mapping, Sequence

from sweeps.records import Axis, ColumnSummary, Goal, Value
from sweeps.records.trials import Outcome


def value_text(value: Value, exact: bool = False) -> str:
    if isinstance(value, float) and not exact:
        return f"{float(f'{value:.3g}'):g}"
    return value if isinstance(value, str) else json.dumps(value)


def settings_text(params: Mapping[str, Value]) -> str:
    """Write params as KEY=VALUE, without those that are null, which is off."""
    return " ".join(f"{key}={value_text(x)}" for key, x in params.items() if x is not None)


def axis_text(axis: Axis) -> str:
    off = f"; off is {value_text(axis.off[0])}" if axis.own and axis.off else ""
    return _values_text(axis) + off


def _values_text(axis: Axis) -> str:
    values = ", ".join(map(value_text, axis.values))
    if axis.low is None:
        return values
    span = f"{axis.low:g} to {axis.high:g}"
    if axis.log:
        span += " (log)"
    if axis.step:
        span += f" in steps of {axis.step:g}"
    return f"{span}, or {values}" if values else span


def goals_text(goals: Sequence[Goal]) -> str:
    return " and ".join(
        f"the {'lowest' if goal.direction == 'min' else 'highest'} {goal.metric}" for goal in goals
    )


def column_text(column: ColumnSummary) -> str:
    if column.mean is not None:
        return f"mean {column.mean:.4g} {column.unit or ''}".rstrip()
    if column.levels:
        pooled = f", {column.pooled:,} rare ones pooled" if column.pooled else ""
        return counted(column.levels, "level") + pooled
    return column.why or ""


def score_text(score: float, digits: int = 4) -> str:
    return f"{score:,.0f}" if 10 ** (digits - 1) <= abs(score) < 1e9 else f"{score:#.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Collection[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def bytes_text(size: int) -> str:
    for unit, bits in (("GB", 30), ("MB", 20), ("kB", 10)):
        if size >= 1 << bits:
            return f"{size / (1 << bits):,.1f}".removesuffix(".0") + f" {unit}"
    return counted(size, "byte")


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def forecast_text(seconds: float, reuses: bool) -> str:
    less = ", less the time that reused results save" if reuses else ""
    return f"It should take about {duration_text(float(f'{seconds:.2g}'))} on this machine{less}."


def latest_text(outcome: Outcome) -> str:
    """Say how far a running training has come."""
    curves = outcome.curves
    if curves and curves.epochs:
        train, validation = map(score_text, (curves.train_loss[-1], curves.validation_loss[-1]))
        return f"epoch {curves.epochs[-1]:.3g}, training loss {train}, validation loss {validation}"
    scores = [f"{name} {score_text(points[-1][1])}" for name, points in outcome.series.items()]
    return ", ".join([f"report {outcome.epochs:g}", *scores[:3]])
