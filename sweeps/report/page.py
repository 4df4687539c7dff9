"""The report: one HTML file that needs nothing else. A sweep gets the parts that apply to it."""

from collections.abc import Iterable

from sweeps.records import ALL, BASELINE, Trial, winners
from sweeps.report.charts import canvas, effects, errors, search, strengths
from sweeps.report.charts.canvas import Chart
from sweeps.report.html import render
from sweeps.report.terminal import data_line
from sweeps.search.importance import importances
from sweeps.spec.changes import sweep_yaml
from sweeps.spec.space import Space
from sweeps.store.stored import StoredSweep

MOST_TABLE_ROWS = 1000


def render_report(sweep: StoredSweep) -> str:
    sign = 1 if sweep.header.direction == "min" else -1
    ranked = sorted(sweep.trials, key=lambda t: (t.value is None, sign * (t.value or 0)))
    with canvas.style():
        charts = {
            name: [chart for chart in drawn if chart] for name, drawn in _charts(sweep).items()
        }
    return render(
        "report.html",
        sweep,
        charts=charts,
        listed=ranked[:MOST_TABLE_ROWS],
        swept_keys=[key for key, axis in sweep.header.axes.items() if axis.swept],
        data_line=data_line(sweep.header.data),
        sweep_file=sweep_yaml(sweep.header, sweep.status),
    )


def _charts(sweep: StoredSweep) -> dict[str, Iterable[Chart | None]]:
    header, conclusion = sweep.header, sweep.conclusion
    complete = [trial for trial in sweep.trials if trial.state == "complete"]
    joint = [trial for trial in complete if trial.arm == ALL]
    shares = importances(Space(header.axes), joint, header.direction)
    methods = sorted(header.methods, key=lambda key: -shares.get(key, 0))
    return {
        "forest": [effects.forest(header, conclusion)] if conclusion else [],
        "strengths": strengths.strengths(header, complete),
        "pairs": strengths.interactions(header, complete, methods),
        "curves": [search.training(title, trial) for title, trial in _trained(sweep).items()],
        "search": [search.progress(header, complete), search.importance(shares)]
        if complete
        else [],
        "errors": errors.errors(header.data, conclusion.diagnostics) if conclusion else [],
    }


def _trained(sweep: StoredSweep) -> dict[str, Trial]:
    baseline = winners(sweep.trials, sweep.header).get(BASELINE)
    trials = {"The baseline's best": baseline, "The best trial": sweep.best}
    return {f"{name} (trial {t.number})": t for name, t in trials.items() if t}
