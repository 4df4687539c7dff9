"""The forest plot of the effects."""

from sweeps.backends.registry import describe
from sweeps.records import Conclusion, Header
from sweeps.report.charts import canvas
from sweeps.report.charts.canvas import INK, VERDICT_COLOURS, Chart

# An arm this many times further from zero than the typical one would squash all the others.
_OUTLIER = 8


def forest_plot(header: Header, conclusion: Conclusion) -> Chart | None:
    effects = {result.arm.name: result.effect for result in conclusion.arms if result.effect}
    if not effects:
        return None
    names = [canvas.label(name) for name in effects]
    axes = canvas.new_axes(0.8 + 0.27 * len(effects), left=canvas.label_room(names), right=0.9)
    reaches = sorted(max(map(abs, effect.interval)) for effect in effects.values())
    limit = _OUTLIER * reaches[(len(reaches) - 1) // 2] or 1.0
    ends = [0.0, *(min(max(x, -limit), limit) for e in effects.values() for x in e.interval)]
    beside = axes.get_yaxis_transform()
    for row, effect in enumerate(effects.values()):
        colour = VERDICT_COLOURS[effect.verdict]
        axes.plot(effect.interval, [row, row], color=colour, linewidth=2.2, solid_capstyle="butt")
        marker = "o"
        if abs(effect.gain) > limit:
            marker = "<" if effect.gain < 0 else ">"
        axes.plot(min(max(effect.gain, -limit), limit), row, marker, color=colour, markersize=6.5)
        axes.text(1.02, row, effect.word, color=colour, va="center", transform=beside)
    pad = 0.05 * (max(ends) - min(ends)) or 1.0
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set(xlim=(min(ends) - pad, max(ends) + pad), ylim=(len(effects) - 0.5, -0.5))
    axes.set_yticks(range(len(effects)), names)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(f"gain in {describe(header).tested} (right is better)")
    caption = "Bars are 95% intervals that hold together. One that crosses zero is unclear."
    if reaches[-1] > limit:
        caption += " The table has the values that are off the scale."
    return canvas.finish(axes, "Gain over the baseline", caption)
