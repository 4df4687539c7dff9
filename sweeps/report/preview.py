"""What `check` shows. Nothing has run yet."""

from collections.abc import Mapping

from rich.console import Console

from sweeps.errors import listing
from sweeps.records import Axis, DataSummary
from sweeps.report.terminal import data_line, table
from sweeps.spec.schema import SearchSpec
from sweeps.wording import axis_text, column_text, counted


def print_check(
    console: Console,
    data: DataSummary,
    axes: Mapping[str, Axis],
    trials: Mapping[str, int],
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
    console.print(
        f"Would run {counted(sum(trials.values()), 'trial')} ({search.sampler}), "
        f"judged by validation {search.metric}."
    )
    if len(trials) > 1:
        console.print("Arms: " + ", ".join(f"{arm} ({count})" for arm, count in trials.items()))
