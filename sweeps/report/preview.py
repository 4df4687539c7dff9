"""What `check` shows. Nothing has run yet."""

import math
from collections.abc import Mapping, Sequence

from rich.console import Console

from sweeps.errors import listing
from sweeps.records import Axis, DataSummary
from sweeps.records.wording import axis_text, column_text, counted, duration_text
from sweeps.report.terminal import table
from sweeps.spec.schema import SearchSpec


def print_columns(console: Console, data: DataSummary) -> None:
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


def print_search(
    console: Console,
    axes: Mapping[str, Axis],
    trials: Mapping[str, float],
    search: SearchSpec,
    judged_by: str,
    notes: Sequence[str],
) -> None:
    params = table("key", "", "values")
    for key, axis in axes.items():
        params.add_row(key, "swept" if axis.swept else "fixed", axis_text(axis))
    console.print("", params, "")
    for note in notes:
        console.print(note, soft_wrap=True)
    total = sum(trials.values())
    amount = counted(int(total), "trial") if math.isfinite(total) else "trials"
    amount += f" for at most {duration_text(search.time_limit)}" if search.time_limit else ""
    console.print(f"Would run {amount} ({search.sampler}), judged by {judged_by}.")
    if len(trials) > 1:
        arms = (f"{arm} ({n})" if math.isfinite(n) else arm for arm, n in trials.items())
        console.print(f"Arms: {', '.join(arms)}")
