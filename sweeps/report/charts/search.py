"""How the search went: its progress, which keys mattered, and how the winners trained."""

from collections.abc import Mapping, Sequence

import numpy as np

from sweeps.backends.registry import describe
from sweeps.records import ALL, BASELINE, Curves, Header, Trial
from sweeps.report.charts import canvas
from sweeps.report.charts.canvas import BLUE, FAINT, INK, ORANGE, Chart

_MOST_KEYS = 12


def progress_chart(header: Header, trials: Sequence[Trial]) -> Chart:
    """Draw each arm's best score so far, over its complete `trials`."""
    axes = canvas.new_axes(top=0.3)
    lower_is_better = header.goal.direction == "min"
    better = np.minimum if lower_is_better else np.maximum
    colours = {BASELINE: INK, ALL: BLUE}
    others_label = "other arms"
    drawn: list[float] = []
    for arm in header.design.arms:
        values = [t.value for t in trials if t.arm == arm.name and t.value is not None]
        if not values:
            continue
        so_far = better.accumulate(values)
        places = np.arange(1, len(values) + 1)
        name = arm.name
        if header.design.compares:
            drawn.extend(so_far)
        else:
            some = canvas.thinned(len(values))
            axes.plot(places[some], values[some], "o", color=FAINT, markersize=3, label="trials")
            drawn.extend(values)
            name = "best so far"
        if arm in colours:
            axes.step(places, so_far, where="post", color=colours[arm], label=name, zorder=3)
        else:
            axes.step(places, so_far, where="post", color=FAINT, label=others_label, zorder=2)
            others_label = "_"  # The legend leaves this label out, and so names them once.
    canvas.focus(axes, drawn, lower_is_better)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="complete trials in the arm", ylabel=f"best {describe(header).searched}")
    canvas.legend_above(axes)
    caption = "A line that still moves at its end asks for more trials."
    return canvas.finish(axes, "Search progress", caption)


def importance_chart(shares: Mapping[str, float]) -> Chart | None:
    if not shares:
        return None
    top = dict(list(shares.items())[:_MOST_KEYS])
    names = [canvas.label(key) for key in top]
    axes = canvas.new_axes(max(0.8 + 0.25 * len(top), 3.0), left=canvas.label_room(names))
    axes.barh(range(len(top)), list(top.values()), height=0.55, color=BLUE)
    axes.set_yticks(range(len(top)), names)
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
    axes.set_xlabel("share of importance")
    caption = "Optuna's PED-ANOVA on the joint search: how narrowly good trials constrain each key."
    return canvas.finish(axes, "Which keys mattered", caption)


def curve_chart(title: str, trial: Trial, metric: str) -> Chart | None:
    """Draw a trial's losses by epoch, or else the scores that it reported."""
    curves = trial.outcome.curves
    if curves and curves.epochs:
        return _losses(title, curves)
    points = trial.outcome.series.get(metric)
    return _reported(title, points, metric) if points else None


def _losses(title: str, curves: Curves) -> Chart:
    axes = canvas.new_axes(top=0.3)
    marker = "o" if len(curves.epochs) < 4 else ""
    axes.plot(curves.epochs, curves.train_loss, marker=marker, color=FAINT, label="training")
    axes.plot(curves.epochs, curves.validation_loss, marker=marker, color=BLUE, label="validation")
    axes.axvline(
        curves.kept_epoch, color=ORANGE, linestyle="--", linewidth=1.1, label="weights kept"
    )
    later = [*curves.validation_loss[1:], *curves.train_loss[1:]] or curves.train_loss
    axes.set_ylim(0, min(1.1 * max(later), 4 * float(np.median(curves.validation_loss))) or 1)
    axes.set(xlabel="epoch", ylabel="loss")
    canvas.legend_above(axes)
    return canvas.finish(axes, title)


def _reported(title: str, points: Sequence[tuple[int, float]], metric: str) -> Chart:
    axes = canvas.new_axes()
    axes.plot(*zip(*points, strict=True), marker="o" if len(points) < 4 else "", color=BLUE)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="epoch", ylabel=metric)
    return canvas.finish(axes, title)
