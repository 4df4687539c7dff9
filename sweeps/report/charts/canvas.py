"""The look that all charts share, and their way into the page."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

INK, FAINT, BLUE, ORANGE = "#1f2933", "#9aa5b1", "#2563a8", "#d9730d"
VERDICT_COLOURS = {"helps": "#18794e", "hurts": "#c2352b", "unclear": "#66717e"}

_WIDTH = 5.4  # inches
_MOST_POINTS = 400
_MOST_LABEL = 24


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str
    caption: str = ""


@contextmanager
def style() -> Iterator[None]:
    """Set the charts' look. The browser draws their text, and none is taken for mathematics."""
    settings: dict[Any, object] = {
        "svg.fonttype": "none",
        "text.parse_math": False,
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": FAINT,
        "axes.labelcolor": INK,
        "axes.formatter.useoffset": False,
        "xtick.color": FAINT,
        "ytick.color": FAINT,
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "legend.frameon": False,
        "legend.fontsize": 9,
    }
    # Matplotlib warns of glyphs that its own font lacks, which the browser's will have.
    with mpl.rc_context(settings), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def new_axes(
    height: float = 3.0,
    left: float = 0.8,
    right: float = 0.15,
    bottom: float = 0.55,
    top: float = 0.12,
) -> Axes:
    """Start a chart, with sizes in inches. Fixed margins take a third of a layout's time."""
    box = (left / _WIDTH, bottom / height, 1 - (left + right) / _WIDTH, 1 - (bottom + top) / height)
    axes = Figure(figsize=(_WIDTH, height)).add_axes(box)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    return axes


def log_scale(axes: Axes, linear_below: float | None = None) -> None:
    """Make the horizontal axis logarithmic. With `linear_below`, it has room for zero."""
    if linear_below:
        axes.set_xscale("symlog", linthresh=linear_below, linscale=0.6)
    else:
        axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def legend_above(axes: Axes) -> None:
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.02, 0.98), ncols=3, columnspacing=1, handlelength=1.4
    )


def finish(axes: Axes, title: str, caption: str = "") -> Chart:
    assert isinstance(axes.figure, Figure)
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with mpl.rc_context({"svg.hashsalt": title}):
        axes.figure.savefig(text, format="svg", metadata=no_metadata, transparent=True)
    return Chart(title, "<svg" + text.getvalue().partition("<svg")[2], caption)


def label(text: str) -> str:
    """Shorten a label in the middle, since names such as `l1.layer0` differ at their ends."""
    half = _MOST_LABEL // 2
    return text if len(text) <= _MOST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def label_room(labels: Sequence[str]) -> float:
    """Return the inches needed for a column of tick labels."""
    return 0.25 + 0.078 * max(map(len, labels))


def thinned(count: int) -> slice:
    """Choose few enough points that a large sweep's report stays small."""
    return slice(None, None, math.ceil(count / _MOST_POINTS) or 1)


def focus(
    axes: Axes, values: Sequence[float], lower_is_better: bool, keep: Sequence[float] = ()
) -> str:
    """Zoom in on the good scores and on `keep`, and return a note if that leaves trials out."""
    sign = 1 if lower_is_better else -1
    signed = sign * np.array(values)
    best = signed.min()
    quartile, median = np.quantile(signed, [0.75, 0.5])
    fence = max(quartile + (quartile - best) / 2, median + 2 * (median - best))
    fence = min(fence, median + 6 * (median - best)) if median > best else signed.max()
    shown = [*signed[signed <= fence], *(sign * x for x in keep)]
    pad = 0.07 * (max(shown) - min(shown)) or 0.05 * abs(best) or 0.01
    axes.set_ylim(*sorted((sign * (min(shown) - pad), sign * (max(shown) + pad))))
    beyond = int((signed > max(shown) + pad).sum())
    verb = "trial is" if beyond == 1 else "trials are"
    return f"{beyond:,} much worse {verb} off the scale." if beyond else ""
