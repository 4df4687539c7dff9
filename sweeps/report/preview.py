"""What `check` shows. Nothing has run yet."""

import math
from collections.abc import Mapping

from rich.console import Console

from sweeps.errors import listing
from sweeps.records import Axis, DataSummary
from sweeps.report.terminal import data_line, table
from sweeps.spec.schema import SearchSpec
from sweeps.wording import axis_text, column_text, counted, duration_text


def print_check(
    console: Console,
    data: DataSummary,
    axes: Mapping[str, Axis],
    trials: Mapping[str, float],
    search: SearchSpec,
) -> None:
    console.print(data_line(data), style="bold", soft_wrap=True)
    console.print(data.splitting, soft_wrap=True)
    if data.classes:
        console.print(f"Classes: {listing(data.classes)}")
    columns = table("column", "read as", ">missing", "")
    for name, column in data.columns.items():
        columns.add_row(name, column.kind, f"{column.missing or ''}", column_text(column))
    params = table("key", "", "values")
    for key, axis in axes.items():
        params.add_row(key, "swept" if axis.swept else "fixed", axis_text(axis))
    console.print(*(("", columns) if data.columns else ()), "", params, "")
    if any(column.kind == "dropped" for column in data.columns.values()):
        console.print("data.keep brings a dropped column back.")
    total = sum(trials.values())
    amount = counted(int(total), "trial") if math.isfinite(total) else "trials"
    amount += f" for at most {duration_text(search.time_limit)}" if search.time_limit else ""
    console.print(f"Would run {amount} ({search.sampler}), judged by validation {search.metric}.")
    if len(trials) > 1:
        arms = (f"{arm} ({n})" if math.isfinite(n) else arm for arm, n in trials.items())
        console.print(f"Arms: {', '.join(arms)}")
