"""What the kept model relies on, and what its thresholds trade."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sweeps.records import Decision
from sweeps.report.charts.canvas import BLUE, ORANGE, Chart, finish, label, label_room, new_axes

_MOST_COLUMNS = 15
_MOST_CURVES = 6


def importance_chart(rises: Mapping[str, float]) -> Chart | None:
    if not rises:
        return None
    shown = [*rises.items()][:_MOST_COLUMNS]
    names = [label(name) for name, _ in shown]
    axes = new_axes(0.8 + 0.22 * len(shown), left=label_room(names))
    axes.barh(range(len(shown)), [rise for _, rise in shown], color=BLUE)
    axes.set_yticks(range(len(shown)), names)
    axes.invert_yaxis()
    axes.set(xlabel="rise in the test loss when shuffled")
    cut = f"The first {len(shown)} of {len(rises)} columns. " if len(shown) < len(rises) else ""
    caption = f"{cut}Columns that say the same can stand in for each other, and so look weaker."
    return finish(axes, "Which columns matter", caption)


def threshold_charts(decisions: Sequence[Decision]) -> Iterator[Chart]:
    for decision in decisions[:_MOST_CURVES]:
        axes = new_axes()
        axes.plot(*np.array(decision.curve).T, color=BLUE)
        axes.plot(decision.recall, decision.precision, "o", color=ORANGE)
        axes.set(xlim=(0, 1.02), ylim=(0, 1.04), xlabel="recall", ylabel="precision")
        caption = f"On the test rows. The dot is the kept threshold, {decision.threshold:.3g}."
        yield finish(axes, f"Precision and recall for {label(decision.label)}", caption)
