"""How the kept model errs on the test rows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from sweeps.records import DataSummary, Diagnostics
from sweeps.report.charts.canvas import BLUE, FAINT, INK, Chart, finish, label, label_room, new_axes

_MOST_CLASSES = 12


def error_charts(data: DataSummary, found: Diagnostics) -> Iterator[Chart]:
    """Draw each of the diagnostics that the target has given."""
    if found.calibration:
        yield _calibration(found)
    if found.confusion:
        yield _confusion(data.classes or [], found)
    if found.residuals:
        yield from _residuals(label(data.target), found)


def _calibration(found: Diagnostics) -> Chart:
    confidence, accuracy, rows = np.array(found.calibration).T
    axes = new_axes(3.4)
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    axes.scatter(
        confidence, accuracy, s=12 + 260 * rows / rows.max(), color=BLUE, alpha=0.75, linewidths=0
    )
    axes.set(xlim=(confidence.min() - 0.08, 1.05), ylim=(-0.06, 1.1))
    axes.set(xlabel="probability given to the predicted class", ylabel="share that was right")
    caption = "Dots below the line are overconfident. A dot's area grows with its rows."
    return finish(axes, "Calibration", caption)


def _confusion(classes: Sequence[str], found: Diagnostics) -> Chart:
    mistakes = Counter(dict.fromkeys(range(len(classes)), 0))
    for true, predicted, rows in found.confusion:
        if true != predicted:
            mistakes.update({true: rows, predicted: rows})
    shown = sorted(number for number, _ in mistakes.most_common(_MOST_CLASSES))
    counts = np.zeros((len(shown), len(shown)))
    for true, predicted, rows in found.confusion:
        if true in shown and predicted in shown:
            counts[shown.index(true), shown.index(predicted)] = rows

    names = [label(classes[number]) for number in shown]
    room = label_room(names)
    slanted = room * len(names) > 4.6
    extra = 0.6 * room if slanted else 0
    axes = new_axes(3.4 + extra, left=room + 0.3, bottom=0.55 + extra)
    shade = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.pcolormesh(shade, cmap="Blues", vmin=-0.03, vmax=1.15, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shade[row, column] > 0.6 else INK
        text = f"{counts[row, column]:.0f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, fontsize=9)
    middles = np.arange(len(shown)) + 0.5
    axes.set_xticks(
        middles, names, rotation=40 if slanted else 0, ha="right" if slanted else "center"
    )
    axes.set_yticks(middles, names)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.set(xlabel="predicted", ylabel="true", frame_on=False)
    cut = f"The {len(shown)} most confused of {len(classes)} classes."
    return finish(axes, "Confusion", cut if len(shown) < len(classes) else "")


def _residuals(target: str, found: Diagnostics) -> Iterator[Chart]:
    predicted, true = np.array(found.residuals).T
    axes = new_axes(left=0.95)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.plot(predicted, true - predicted, "o", color=BLUE, markersize=3.5, alpha=0.55)
    axes.set(xlabel=f"predicted {target}", ylabel="true minus predicted")
    yield finish(axes, "Residuals", "A curve or a funnel here is structure that the model missed.")

    axes = new_axes(left=0.95)
    axes.axline((true.mean(), true.mean()), slope=1, color=INK, linewidth=0.8)
    axes.plot(predicted, true, "o", color=BLUE, markersize=3.5, alpha=0.55)
    axes.set(xlabel=f"predicted {target}", ylabel=f"true {target}")
    yield finish(axes, "True against predicted")
