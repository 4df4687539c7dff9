"""How the search went: its progress, which keys mattered, and how the winners trained."""

from collections.abc import Mapping, Sequence

import numpy as np

from sweeps.backends.registry import describe
from sweeps.records import ALL, BASELINE, Curves, Header, Trial
from sweeps.report.charts.canvas import (
    BLUE,
    FAINT,
    INK,
    ORANGE,
    Chart,
    finish,
    focus,
    label,
    label_room,
    legend_above,
    new_axes,
    thinned,
)

_MOST_KEYS = 12


def progress_chart(header: Header, trials: Sequence[Trial]) -> Chart:
    """Draw each arm's best score so far, over its complete `trials`."""
    axes, lower = new_axes(top=0.3), header.goal.direction == "min"
    named = {BASELINE: (INK, BASELINE.name), ALL: (BLUE, ALL.name)}
    others, ends = "other arms", list[float]()
    for arm in header.design.arms:
        values = [t.value for t in trials if t.arm == arm.name and t.value is not None]
        if not values:
            continue
        so_far = (np.minimum if lower else np.maximum).accumulate(values)
        colour, name = named.get(arm, (FAINT, others))
        others = others if arm in named else "_"
        places, some = np.arange(1, len(values) + 1), thinned(len(values))
        if len(header.design.arms) == 1:
            axes.plot(places[some], values[some], "o", color=FAINT, markersize=3, label="trials")
            name = "best so far"
        axes.step(places, so_far, where="post", color=colour, label=name, zorder=2 + (arm in named))
        ends += [*so_far] if len(header.design.arms) > 1 else values
    focus(axes, ends, lower)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="complete trials in the arm", ylabel=f"best {describe(header).searched}")
    legend_above(axes)
    return finish(
        axes, "Search progress", "A line that still moves at its end asks for more trials."
    )


def importance_chart(shares: Mapping[str, float]) -> Chart | None:
    if not shares:
        return None
    top = dict(list(shares.items())[:_MOST_KEYS])
    names = [*map(label, top)]
    axes = new_axes(max(0.8 + 0.25 * len(top), 3.0), left=label_room(names))
    axes.barh(range(len(top)), list(top.values()), height=0.55, color=BLUE)
    axes.set_yticks(range(len(top)), names)
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
    axes.set_xlabel("share of importance")
    caption = "Optuna's PED-ANOVA on the joint search: how narrowly good trials constrain each key."
    return finish(axes, "Which keys mattered", caption)


def curve_chart(title: str, trial: Trial, metric: str) -> Chart | None:
    """Draw a trial's losses by epoch, or else the scores that it reported."""
    if (curves := trial.outcome.curves) and curves.epochs:
        return _losses(title, curves)
    points = trial.outcome.series.get(metric)
    return _reported(title, points, metric) if points else None


def _losses(title: str, curves: Curves) -> Chart:
    axes, marker = new_axes(top=0.3), "o" if len(curves.epochs) < 4 else ""
    axes.plot(curves.epochs, curves.train_loss, marker=marker, color=FAINT, label="training")
    axes.plot(curves.epochs, curves.validation_loss, marker=marker, color=BLUE, label="validation")
    axes.axvline(
        curves.kept_epoch, color=ORANGE, linestyle="--", linewidth=1.1, label="weights kept"
    )
    later = [*curves.validation_loss[1:], *curves.train_loss[1:]] or curves.train_loss
    axes.set_ylim(0, min(1.1 * max(later), 4 * float(np.median(curves.validation_loss))) or 1)
    axes.set(xlabel="epoch", ylabel="loss")
    legend_above(axes)
    return finish(axes, title)


def _reported(title: str, points: Sequence[tuple[int, float]], metric: str) -> Chart:
    axes = new_axes()
    axes.plot(*zip(*points, strict=True), marker="o" if len(points) < 4 else "", color=BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="epoch", ylabel=metric)
    return finish(axes, title)
