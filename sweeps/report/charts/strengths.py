"""Score against each regularizer's strength, and against pairs of them."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from sweeps.backends.registry import describe
from sweeps.records import ALL, BASELINE, Header, Trial
from sweeps.records.wording import score_text
from sweeps.report.charts import canvas
from sweeps.report.charts.canvas import BLUE, FAINT, INK, ORANGE, Chart
from sweeps.verdict.profiles import Level, best_by_level, level_of, levels
from sweeps.verdict.ranking import best_trial

_STRENGTH_LEVELS = 7
_PAIR_LEVELS = 3
_MOST_PAIRED = 4
_COSTLY = ("patience", "ensemble_size")


def strength_charts(header: Header, trials: Sequence[Trial]) -> Iterator[Chart]:
    """Draw the complete `trials` against each method's strength, in its own arm if it has one."""
    baseline = best_trial((t for t in trials if t.arm == BASELINE.name), header.goals)
    for key in header.design.searched_methods:
        arm = next((a for a in header.design.arms if (a.kind, a.method) == ("alone", key)), ALL)
        if arm_trials := [t for t in trials if t.arm == arm.name and key in t.params]:
            yield _strength(header, key, arm_trials, baseline)


def _strength(header: Header, key: str, trials: list[Trial], baseline: Trial | None) -> Chart:
    axis = header.design.axes[key]
    costly = key in _COSTLY and not axis.own
    strengths = [trial.params[key] for trial in trials]
    steps = levels(axis, header.design.methods[key], strengths, _STRENGTH_LEVELS)
    front = best_by_level(trials, key, steps, header.goal)
    axes = canvas.new_axes(right=0.7 if costly else 0.15, top=0.3)

    places = [float(x) for x in strengths if isinstance(x, int | float)]
    if axis.low is None or len(places) < len(trials):
        places = [float(level_of(x, steps)) for x in strengths]
        axes.set_xticks(range(len(steps)), [step.name for step in steps])
        axes.set_xlim(-0.5, len(steps) - 0.5)
    elif axis.log:
        canvas.log_scale(axes, linear_below=axis.low if min(places) <= 0 else None)
    place = {trial.number: x for trial, x in zip(trials, places, strict=True)}
    values = [_value(trial) for trial in trials]
    some = canvas.thinned(len(trials))
    axes.plot(places[some], values[some], "o", color=FAINT, markersize=3.5, alpha=0.7)
    line = [place[trial.number] for trial in front]
    axes.plot(line, [_value(t) for t in front], "o-", color=BLUE, markersize=5, label="best trials")
    keep = [_value(baseline)] if baseline else []
    if baseline:
        axes.axhline(keep[0], color=INK, linestyle="--", linewidth=0.9, label="baseline's best")
    axes.set(xlabel=key, ylabel=describe(header).searched)
    note = canvas.focus(axes, values, header.goal.direction == "min", keep)
    if costly:
        _add_cost(axes, line, [_mean_epochs(trials, key, best, steps) for best in front])
    canvas.legend_above(axes)
    return canvas.finish(axes, key, note)


def _mean_epochs(trials: Sequence[Trial], key: str, like: Trial, steps: Sequence[Level]) -> float:
    level = level_of(like.params[key], steps)
    epochs = [t.outcome.epochs for t in trials if level_of(t.params[key], steps) == level]
    return float(np.mean(epochs))


def _add_cost(axes: Axes, places: Sequence[float], epochs: Sequence[float]) -> None:
    cost = axes.twinx()
    cost.plot(places, epochs, "s:", color=ORANGE, markersize=4)
    cost.set_ylim(0, 1.1 * max(epochs))
    cost.set_ylabel("epochs trained, all members", color=ORANGE)
    cost.tick_params(labelcolor=ORANGE)
    cost.locator_params(axis="y", nbins=4)
    axes.plot([], [], "s:", color=ORANGE, markersize=4, label="mean cost")


def pair_charts(header: Header, trials: Sequence[Trial], ranked: Sequence[str]) -> Iterator[Chart]:
    """Draw the best score over each pair of the methods that come first in `ranked`."""
    varied = [key for key in ranked if len({trial.params.get(key) for trial in trials}) > 1]
    for across, up in itertools.combinations(varied[:_MOST_PAIRED], 2):
        if both := [trial for trial in trials if across in trial.params and up in trial.params]:
            yield _pair(header, both, across, up)


def _pair(header: Header, trials: Sequence[Trial], across: str, up: str) -> Chart:
    design = header.design
    columns, rows = (
        levels(design.axes[key], design.methods[key], [t.params[key] for t in trials], _PAIR_LEVELS)
        for key in (across, up)
    )
    sign = header.goal.sign
    best = np.full((len(rows), len(columns)), np.nan)
    for trial in trials:
        cell = level_of(trial.params[up], rows), level_of(trial.params[across], columns)
        best[cell] = np.fmin(best[cell], sign * _value(trial))

    names = [row.name for row in rows]
    axes = canvas.new_axes(2.4, left=canvas.label_room(names) + 0.3)
    low, high = np.nanmin(best), np.nanquantile(best, 0.9)
    shade = np.clip((high - best) / (high - low or 1), 0, 1)
    axes.pcolormesh(shade, cmap="Blues", vmin=-0.15, vmax=1.25, edgecolors="white", linewidth=2)
    for row, column in np.argwhere(~np.isnan(best)):
        colour = "white" if shade[row, column] > 0.65 else INK
        text = score_text(sign * best[row, column])
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(columns)) + 0.5, [column.name for column in columns], fontsize=9)
    axes.set_yticks(np.arange(len(rows)) + 0.5, names, fontsize=9)
    axes.set(xlabel=across, ylabel=up, frame_on=False)
    axes.tick_params(length=0)
    return canvas.finish(axes, f"{across} with {up}")


def _value(trial: Trial) -> float:
    assert trial.value is not None
    return trial.value
