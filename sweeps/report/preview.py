"""What `check` shows. Nothing has run yet."""

import math
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Console

from sweeps.backends.registry import describe
from sweeps.errors import listing
from sweeps.records import Allotment, Bill, DataSummary, Header
from sweeps.records.spec import SearchSpec
from sweeps.records.wording import (
    axis_text,
    column_text,
    counted,
    duration_text,
    forecast_text,
    joined,
)
from sweeps.report.decision import no_verdict
from sweeps.report.spending import bill_text
from sweeps.report.terminal import table


def _print_columns(console: Console, data: DataSummary) -> None:
    console.print(data.splitting, soft_wrap=True)
    if data.classes:
        console.print(f"Classes: {listing(data.classes)}")
    columns = table("column", "read as", ">missing", "")
    for name, column in data.columns.items():
        columns.add_row(name, column.kind, f"{column.missing or ''}", column_text(column))
    if data.columns:
        console.print("", columns)
    if any(column.kind == "dropped" for column in data.columns.values()):
        console.print("data.keep brings a dropped column back.")


def _print_searches(
    console: Console, trials: Mapping[str, float], search: SearchSpec, judged_by: str
) -> None:
    total = sum(trials.values())
    amount = counted(int(total), "trial") if math.isfinite(total) else "trials"
    if search.time_limit:
        amount += f" for at most {duration_text(search.time_limit)}"
    console.print(f"Would run {amount} ({search.sampler_name}), judged by {judged_by}.")
    if len(trials) > 1:
        arms = (f"{arm} ({n})" if math.isfinite(n) else arm for arm, n in trials.items())
        console.print(f"The trials fall into separate searches, or arms: {', '.join(arms)}.")


def _shares(bill: Bill, allotment: Allotment | None) -> Iterator[str]:
    stages = {
        "the search": bill.search,
        "the finals": bill.finals,
        "fresh seeds and what is kept": bill.confirm,
        "the blend": bill.blend,
    }
    shares = [f"{count:,} for {stage}" for stage, count in stages.items() if count]
    if bill.total and len(shares) > 1:
        yield f"That is {joined(shares)}."
    if allotment:
        yield "To change it, set budget.trainings."


def print_plan(
    console: Console,
    header: Header,
    trials: Mapping[str, float],
    bill: Bill,
    allotment: Allotment | None,
    shared: int | None,
    seconds: float | None,
    files: Sequence[str],
    command: Sequence[str] = (),
) -> None:
    words = describe(header)
    console.print(words.summary, style="bold", soft_wrap=True)
    if header.subject.data:
        _print_columns(console, header.subject.data)
    judged_by = " and ".join([words.searched, *(goal.metric for goal in header.goals[1:])])
    params = table("key", "", "values")
    for key, axis in header.design.axes.items():
        params.add_row(key, "swept" if axis.swept else "fixed", axis_text(axis))
    console.print("", params, "")
    for note in (*files, *header.notes):
        console.print(note, soft_wrap=True)
    if command:
        console.print("The first trial runs:", *command, sep="\n  ", soft_wrap=True)
    if allotment and allotment.per_arm is None:
        console.print(
            f"Would run one search for the arms {listing(trials)}, judged by {judged_by}."
        )
    elif shared:
        console.print(
            f"Would run one search of {shared:,} trials for the arms {listing(trials)}, "
            f"judged by {judged_by}. For a search in each arm, set search.trials."
        )
    else:
        _print_searches(console, trials, header.spec.search, judged_by)
    if lacking := no_verdict(header):
        console.print(lacking, soft_wrap=True)
    if blend := header.design.blend:
        candidates = [f"the best {blend.trials} trials"]
        if blend.presets:
            candidates.append(counted(len(blend.presets), "preset"))
        console.print(f"Would keep a blend, chosen from {joined([*candidates, *blend.learners])}.")
    console.print(bill_text(bill.total, header.spec), *_shares(bill, allotment))
    if seconds:
        console.print(forecast_text(seconds, bool(header.design.reuse)))
