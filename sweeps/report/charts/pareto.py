"""The first goal against each further one, with the Pareto front."""

from collections.abc import Iterator, Sequence

from sweeps.backends.registry import describe
from sweeps.records import Goal, Header, Trial
from sweeps.report.charts import canvas
from sweeps.report.charts.canvas import BLUE, FAINT, INK, ORANGE, Chart

_RATIO_FOR_LOG = 20


def pareto_charts(
    header: Header, trials: Sequence[Trial], front: Sequence[Trial], best: Trial | None
) -> Iterator[Chart]:
    """Draw one Pareto front for each secondary goal, over the complete `trials`."""
    if best:
        yield from (_front(header, goal, trials, front, best) for goal in header.goals[1:])


def _front(
    header: Header, goal: Goal, trials: Sequence[Trial], front: Sequence[Trial], best: Trial
) -> Chart:
    def places(some: Sequence[Trial]) -> list[list[float]]:
        return [
            [t.outcome.measured(name) for t in some] for name in (goal.metric, header.goal.metric)
        ]

    axes = canvas.new_axes(top=0.3)
    across, up = places(trials)
    some = trials[canvas.thinned(len(trials))]
    axes.plot(*places(some), "o", color=FAINT, markersize=3.5, alpha=0.7)
    # With more goals than two, the front is no line in this plane.
    line = "" if len(header.goals) > 2 else "-"
    axes.plot(
        *places(front), f"o{line}", color=BLUE, markersize=5, drawstyle="steps-pre", label="front"
    )
    axes.plot(
        *places([best]),
        "o",
        color=ORANGE,
        markersize=11,
        label="chosen",
        fillstyle="none",
        markeredgewidth=1.8,
    )
    if goal.limit is not None:
        axes.axvline(goal.limit, color=INK, linestyle="--", linewidth=0.9, label="limit")
    if 0 < _RATIO_FOR_LOG * min(across) < max(across):
        canvas.log_scale(axes)
    note = canvas.focus(axes, up, header.goal.direction == "min", places(front)[1])
    axes.set(xlabel=goal.metric, ylabel=describe(header).searched)
    canvas.legend_above(axes)
    return canvas.finish(axes, f"{header.goal.metric} against {goal.metric}", note)
