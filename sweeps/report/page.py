"""The report: one HTML file that needs nothing else. A sweep gets the parts that apply to it."""

from collections.abc import Iterable
from dataclasses import dataclass

from sweeps.analysis.ranking import winners
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import ALL, BASELINE, Trial, without_refit
from sweeps.report.charts import canvas, effects, errors, pareto, purposes, search, strengths
from sweeps.report.charts.canvas import Chart
from sweeps.report.html import render
from sweeps.report.terminal import subject_line
from sweeps.search.importance import importances
from sweeps.spec.changes import sweep_yaml
from sweeps.spec.space import Space

MOST_TABLE_ROWS = 1000


@dataclass(frozen=True)
class Measured:
    """What the methods are for, in each arm's best trial."""

    columns: list[str]
    rows: dict[str, list[float | None]]
    dropped: dict[str, list[str]]  # the data's columns that L1 left without a weight


def render_report(sweep: Snapshot) -> str:
    sign = sweep.header.goals[0].sign
    ranked = sorted(sweep.trials, key=lambda t: (t.split, t.value is None, sign * (t.value or 0)))
    with canvas.style():
        charts = {
            name: [chart for chart in drawn if chart] for name, drawn in _charts(sweep).items()
        }
    return render(
        "report.html",
        sweep,
        charts=charts,
        measured=_measured(sweep),
        listed=ranked[:MOST_TABLE_ROWS],
        swept_keys=[key for key, axis in sweep.header.axes.items() if axis.swept],
        data_line=subject_line(sweep.header.data, sweep.header.code, sweep.header.goals),
        sweep_file=sweep_yaml(sweep.header, sweep.status),
    )


def _charts(sweep: Snapshot) -> dict[str, Iterable[Chart | None]]:
    header, conclusion = sweep.header, sweep.conclusion
    complete = [trial for trial in sweep.trials if trial.state == "complete" and trial.split == 0]
    joint = [trial for trial in complete if trial.arm == ALL]
    shares = importances(Space(header.axes), joint, header.goals[0])
    methods = sorted(without_refit(header.methods), key=lambda key: -shares.get(key, 0))
    return {
        "forest": [effects.forest(header, conclusion)] if conclusion else [],
        "strengths": strengths.strengths(header, complete),
        "purposes": purposes.purposes(header, complete),
        "pairs": strengths.interactions(header, complete, methods),
        "pareto": pareto.fronts(header, complete, sweep.front, sweep.best),
        "curves": [
            search.training(title, trial) or search.yielded(title, trial, header.metric)
            for title, trial in _trained(sweep).items()
        ],
        "search": [search.progress(header, complete), search.importance(shares)]
        if complete
        else [],
        "errors": errors.errors(header.data, conclusion.diagnostics)
        if conclusion and header.data
        else [],
    }


def _measured(sweep: Snapshot) -> Measured:
    header = sweep.header
    best = {arm: trial for arm, trial in winners(sweep.trials, header).items() if trial}
    shown = [
        p for p in purposes.PURPOSES if any(p.of(t.outcome) is not None for t in best.values())
    ]
    relevant = {BASELINE, ALL, *(method for purpose in shown for method in purpose.methods)}
    best = {arm: trial for arm, trial in best.items() if arm.partition(".")[0] in relevant}
    rows = {arm: [purpose.of(trial.outcome) for purpose in shown] for arm, trial in best.items()}
    rows = {arm: cells for arm, cells in rows.items() if any(x is not None for x in cells)}
    dropped = {}
    for arm, trial in best.items():
        if (
            trial.outcome.measures.zero_weights
            and header.data
            and header.data.inputs
            and not header.code
        ):
            unused = set(trial.outcome.measures.unused_inputs)
            used = {name for place, name in enumerate(header.data.inputs) if place not in unused}
            dropped[arm] = [name for name in dict.fromkeys(header.data.inputs) if name not in used]
    return Measured([purpose.name for purpose in shown], rows, dropped)


def _trained(sweep: Snapshot) -> dict[str, Trial]:
    baseline = winners(sweep.trials, sweep.header).get(BASELINE)
    trials = {"The baseline's best": baseline, "The best trial": sweep.best}
    return {f"{name} (trial {t.number})": t for name, t in trials.items() if t}
