"""The report: one HTML file that needs nothing else. A sweep gets the parts that apply to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import ALL, BASELINE, Header, Trial
from sweeps.report.charts import canvas, effects, errors, pareto, purposes, search, strengths, trust
from sweeps.report.charts.canvas import Chart
from sweeps.report.html import render
from sweeps.search.importance import importances
from sweeps.spec.changes import sweep_yaml
from sweeps.spec.space import Space
from sweeps.verdict.ranking import winners

MOST_TABLE_ROWS = 1000


@dataclass(frozen=True)
class Measured:
    """What the methods are for, in each arm's best trial."""

    columns: list[str]
    rows: dict[str, list[float | None]]
    dropped: dict[str, list[str]]  # The data's columns that L1 left without a weight.


def render_report(sweep: Snapshot) -> str:
    header = sweep.header
    sign = header.goal.sign
    ranked = sorted(sweep.trials, key=lambda t: (t.split, t.value is None, sign * (t.value or 0)))
    best = winners(sweep.trials, header.goals)
    with canvas.style():
        charts = {name: [*filter(None, drawn)] for name, drawn in _charts(sweep, best).items()}
    return render(
        "report.html",
        sweep,
        charts=charts,
        measured=_measured(header, best),
        listed=ranked[:MOST_TABLE_ROWS],
        swept_keys=[key for key, axis in header.design.axes.items() if axis.swept],
        sweep_file=sweep_yaml(sweep.status),
    )


def _charts(sweep: Snapshot, best: Mapping[str, Trial]) -> dict[str, Iterable[Chart | None]]:
    header = sweep.header
    complete = [trial for trial in sweep.trials if trial.state == "complete" and trial.split == 0]
    joint = [trial for trial in complete if trial.arm == ALL.name]
    shares = importances(Space(header.design.axes), joint, header.goal)
    methods = sorted(header.design.searched_methods, key=lambda key: -shares.get(key, 0))
    trained = {"The baseline's best": best.get(BASELINE.name), "The best trial": sweep.best}
    charts: dict[str, Iterable[Chart | None]] = {
        "forest": [],
        "strengths": strengths.strength_charts(header, complete),
        "purposes": purposes.purpose_charts(header.design, complete),
        "pairs": strengths.pair_charts(header, complete, methods),
        "pareto": pareto.pareto_charts(header, complete, sweep.front, sweep.best),
        "curves": [
            search.curve_chart(f"{name} (trial {trial.number})", trial, header.goal.metric)
            for name, trial in trained.items()
            if trial
        ],
        "search": [],
        "trust": [],
        "errors": [],
    }
    if complete:
        charts["search"] = [
            search.progress_chart(header, complete),
            search.importance_chart(shares),
        ]
    if conclusion := sweep.conclusion:
        charts["forest"] = [effects.forest_plot(header, conclusion)]
        charts["trust"] = [
            trust.importance_chart(conclusion.importances),
            *trust.threshold_charts(conclusion.decisions),
        ]
        if header.subject.data:
            charts["errors"] = errors.error_charts(header.subject.data, conclusion.diagnostics)
    return charts


def _measured(header: Header, best: Mapping[str, Trial]) -> Measured:
    shown = [
        p for p in purposes.PURPOSES if any(p.of(t.outcome) is not None for t in best.values())
    ]
    methods = {method for purpose in shown for method in purpose.methods}
    outcomes = {
        arm.name: best[arm.name].outcome
        for arm in header.design.arms
        if arm.name in best and arm.kind != "all_but"
        if arm.method is None or arm.method.partition(".")[0] in methods
    }
    rows = {arm: [purpose.of(outcome) for purpose in shown] for arm, outcome in outcomes.items()}
    # Which inputs have no weight is known only of a built-in network.
    data = header.subject.data
    dropped = {}
    inputs = data.inputs if data and not header.subject.code else []
    for arm, outcome in outcomes.items():
        if inputs and outcome.measures.zero_weights:
            unused = set(outcome.measures.unused_inputs)
            used = {name for place, name in enumerate(inputs) if place not in unused}
            dropped[arm] = [name for name in dict.fromkeys(inputs) if name not in used]
    return Measured(
        [purpose.name for purpose in shown],
        {arm: cells for arm, cells in rows.items() if any(x is not None for x in cells)},
        dropped,
    )
