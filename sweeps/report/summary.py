"""A sweep's progress or its whole result, and the list of sweeps, for the terminal."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.text import Text

from sweeps.errors import BadInput
from sweeps.ledger.snapshot import Listed, Snapshot
from sweeps.records import Conclusion, Run, Scores, Trial
from sweeps.records.wording import counted, goals_text, latest_text, score_text, settings_text
from sweeps.report import explanations, kept_model
from sweeps.report.decision import Point, points
from sweeps.report.spending import spent
from sweeps.report.story import Story, story
from sweeps.report.terminal import table, whole_cells
from sweeps.report.verdict import LEGEND, ArmRow, arm_rows, choice, short_legend

_COLOURS = {"helps": "green", "hurts": "red"}
_MOST_OF_FRONT = 8
_MOST_RUNNING = 12


def print_sweep(console: Console, sweep: Snapshot) -> None:
    print_parts(console, [*_parts(sweep, console.width), "", *next_commands(sweep)])


def print_parts(console: Console, parts: Iterable[RenderableType]) -> None:
    """Print each part. A plain string is never wrapped, so that a command can be pasted."""
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


def print_trial(console: Console, sweep: Snapshot, number: int) -> None:
    count = len(sweep.trials)
    if number >= count:
        raise BadInput(f"--trial {number}: the sweep has {counted(count, 'trial')}, from 0.")
    trial = sweep.trials[number]
    console.print(f"Trial {number} ({trial.arm}): {trial.state}", style="bold")
    outcome = trial.outcome
    scores = ", ".join(f"{name} {score_text(x)}" for name, x in outcome.scores.items())
    if not scores and trial.state == "pending" and outcome.epochs:
        scores = latest_text(outcome)
    for part in (settings_text(trial.params), scores, outcome.error):
        if part:
            console.print(part, soft_wrap=True)
    if outcome.output:
        console.print(f"\nIt printed:\n{outcome.output.rstrip()}", soft_wrap=True)


def print_list(console: Console, sweeps: Sequence[Listed]) -> None:
    rows = table("name", "state", ">trials", "metric", "best trial", "result", "data", "started")
    for sweep in sweeps:
        scores = zip((sweep.best, sweep.final), sweep.labels, strict=True)
        rows.add_row(
            sweep.name,
            sweep.state,
            f"{sweep.trials:,}",
            sweep.metric,
            *("" if x is None else f"{score_text(x)} ({label})" for x, label in scores),
            sweep.source,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(sweep.created)) if sweep.created else "",
        )
    console.print(rows)


def _parts(sweep: Snapshot, width: int) -> Iterator[RenderableType]:
    conclusion = sweep.conclusion
    yield Text(state_line(sweep), style="" if conclusion else "bold")
    if sweep.job and sweep.state != "finished":
        yield sweep.job.text
    if sweep.error:
        yield sweep.error
    if told := story(sweep.header, sweep.status, sweep.best):
        yield ""
        yield from story_lines(told)
        yield ""
    for point in points(sweep):
        yield from point_lines(point)
    if conclusion and conclusion.arms:
        yield from _comparison(sweep, conclusion, width)
    if running := [*_running(sweep)]:
        yield from ("", Text("Running" if sweep.state == "running" else "Unfinished", style="bold"))
        yield from map(Text, running[:_MOST_RUNNING])
        if len(running) > _MOST_RUNNING:
            yield f"and {len(running) - _MOST_RUNNING} more"
    if best := sweep.best:
        yield ""
        yield from best_trial(sweep, best, width)
        if conclusion:
            yield from map(Text, kept_model.sentences(sweep.header, conclusion))
    if sweep.front:
        yield ""
        yield from front(sweep)


def story_lines(told: Story) -> Iterator[RenderableType]:
    yield Text(told.opening, style="bold")
    yield from map(Text, told.advice)


def point_lines(point: Point) -> Iterator[RenderableType]:
    yield Text.assemble((f"{point.label}: ", "bold"), point.text)
    if point.command:
        yield f"  {point.command}"


def _running(sweep: Snapshot) -> Iterator[str]:
    records: list[Trial | Run] = [*sweep.trials, *sweep.runs]
    for record in records:
        if record.state == "pending" and record.outcome.epochs:
            noun = "trial" if isinstance(record, Trial) else "run"
            yield f"{noun} {record.number}: {latest_text(record.outcome)}"


def next_commands(sweep: Snapshot) -> Iterator[str]:
    if sweep.state == "interrupted":
        yield f"Resume   {sweep.carry_on()}"
    if sweep.job and sweep.state != "finished":
        yield f"Log      {sweep.command('logs')}"
    if sweep.cluster:
        yield f"Pull     {sweep.command('pull')}"
        return
    if sweep.conclusion:
        yield f"Report   {sweep.command('report')}"
    if sweep.conclusion and sweep.description.keeps_model:
        yield f"Predict  {sweep.command('predict', 'NEW_ROWS')}"
    if sweep.conclusion and sweep.conclusion.files:
        yield f"Files    {sweep.folder.files}"
    yield f"MLflow   {sweep.command('ui')}"


def arms_table(
    sweep: Snapshot, arms: Sequence[ArmRow], width: int, with_costs: bool
) -> RenderableType:
    tested = sweep.description.tested
    headings = ["arm", "best at", f">{tested}", ">gain", ">95% interval", "verdict", ">chance"]
    if with_costs:
        headings += [">train", ">predict"]
    rows = []
    for row in arms:
        verdict = Text(row.verdict, style=_COLOURS.get(row.verdict, ""))
        cells: list[str | Text] = [row.arm, row.setting, row.score, row.gain, row.interval]
        cells += [verdict, row.chance]
        if with_costs:
            cells += [row.training, row.prediction]
        rows.append(cells)
    return whole_cells(width, headings, rows)


def _comparison(sweep: Snapshot, conclusion: Conclusion, width: int) -> Iterator[RenderableType]:
    header = sweep.header
    yield from ("", Text(f"{LEGEND} {short_legend(header, sweep.status)}"))
    arms = arm_rows(header, conclusion)
    yield arms_table(sweep, arms, width, sweep.description.counts_costs)
    notes = [
        *(row.footnote for row in arms),
        *explanations.bundled_method_notes(header.design, conclusion),
        *explanations.left_out(conclusion),
        *explanations.doubts(conclusion, unclear_too=False),
        explanations.scored_rows(conclusion),
    ]
    yield from (Text(note) for note in notes if note)
    if also := explanations.also_table(conclusion):
        yield ""
        (arm_heading, *metrics), *gains = also
        yield whole_cells(width, [arm_heading, *(f">{metric}" for metric in metrics)], gains)
        made_of = (explanations.explanation(header, conclusion, arm) for arm in conclusion.arms)
        yield from (Text(sentence) for sentence in made_of if sentence)


def best_trial(sweep: Snapshot, best: Trial, width: int) -> Iterator[RenderableType]:
    title = "Recommended" if sweep.conclusion else "Best so far"
    rule = choice(sweep.header, sweep.conclusion)
    yield Text(f"{title} (trial {best.number}, {rule})", style="bold")
    yield Text(settings_text(sweep.shown(best)))
    names = list(best.outcome.scores)
    rows = [
        (label, *(score_text(row[name]) if name in row else "" for name in names))
        for label, row in score_rows(sweep, best)
    ]
    yield whole_cells(width, ("", *(f">{name}" for name in names)), rows)


def front(sweep: Snapshot) -> Iterator[RenderableType]:
    goals = sweep.header.goals
    trials = sweep.front
    some = trials[:: len(trials) // (_MOST_OF_FRONT + 1) + 1]
    count = counted(len(trials), "trial")
    if len(some) < len(trials):
        count = f"{len(some)} of {count}"
    yield Text(f"Pareto front for {goals_text(goals)} ({count})", style="bold")
    rows = table(">trial", *(f">{goal.metric}" for goal in goals), "settings")
    for trial in some:
        scores = (score_text(trial.outcome.measured(goal.metric)) for goal in goals)
        rows.add_row(str(trial.number), *scores, settings_text(sweep.shown(trial)))
    yield rows


def score_rows(sweep: Snapshot, best: Trial) -> list[tuple[str, Scores]]:
    """Label the best trial's scores in the search and, if it has any, its final ones."""
    first, final = sweep.description.score_labels
    rows = [(first, best.outcome.scores)]
    if conclusion := sweep.conclusion:
        reference = sweep.description.reference.removeprefix("the ")
        if conclusion.blend:
            rows.append((f"{final}, this trial", conclusion.blend.single))
            if conclusion.blend.networks:
                rows.append((f"{final}, the networks alone", conclusion.blend.networks))
            rows.append((f"{final}, the kept blend", conclusion.test))
        else:
            rows.append((final, conclusion.test))
        others = conclusion.peers | {reference: conclusion.reference}
        rows += [(f"{final}, {name}", scores) for name, scores in others.items()]
    return [(label, scores) for label, scores in rows if scores]


def state_line(sweep: Snapshot) -> str:
    states = Counter(trial.state for trial in sweep.trials if not trial.is_skipped)
    ended = states.total() - states["pending"]
    count = counted(ended, "trial")
    # The trials that are read off at the end of a search come on top of those that are planned.
    if sweep.state != "finished" and ended <= (sweep.status.search.planned or -1):
        count = f"{ended:,} of {counted(sweep.status.search.planned or 0, 'trial')}"
    parts = [f"{sweep.folder.name}: {sweep.state}", count]
    for state in ("pruned", "diverged", "failed"):
        if states[state]:
            parts.append(f"{states[state]:,} {state}")
    if reused := sum(trial.reused for trial in sweep.trials):
        parts.append(f"{reused:,} reused")
    if sweep.status.search.is_cut:
        parts.append(f"cut by the time limit at search.trials={sweep.status.search.budget}")
    if sweep.conclusion and sweep.conclusion.arms:
        splits = sweep.header.design.splits
        repeated = f" on each of {splits} splits" if splits > 1 else ""
        parts.append(f"{sweep.fresh_seeds} fresh seeds{repeated}")
        scored = sweep.conclusion.scored
        if scored and scored.folds > 1:
            parts.append(f"{scored.rows:,} rows scored in {scored.folds} folds")
        elif data := sweep.header.subject.data:
            parts.append(f"{data.rows['test']:,} test rows")
        elif scored:
            parts.append(f"{scored.rows:,} rows scored")
    return ", ".join([*parts, *spent(sweep)])
