"""What `check` and `methods` show. Nothing has run yet."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console

from regmodels.catalogue import SETTINGS
from sweeps.errors import listing
from sweeps.records import Axis, DataSummary
from sweeps.report.terminal import data_line, table
from sweeps.spec.params import default_range
from sweeps.spec.schema import SearchSpec
from sweeps.spec.template import flow
from sweeps.wording import axis_text, column_text, counted, value_text


def print_check(
    console: Console,
    data: DataSummary,
    axes: Mapping[str, Axis],
    trials: Mapping[str, int],
    search: SearchSpec,
) -> None:
    console.print(data_line(data), style="bold", soft_wrap=True)
    if data.classes:
        console.print(f"Classes: {listing(data.classes)}")
    columns = table("column", "read as", ">missing", "")
    for name, column in data.columns.items():
        columns.add_row(name, column.kind, f"{column.missing or ''}", column_text(column))
    params = table("key", "", "values")
    for key, axis in axes.items():
        params.add_row(key, "swept" if axis.swept else "fixed", axis_text(axis))
    console.print("", columns, "", params, "")
    console.print(
        f"Would run {counted(sum(trials.values()), 'trial')} ({search.sampler}), "
        f"judged by validation {search.metric}."
    )
    if len(trials) > 1:
        console.print("Arms: " + ", ".join(f"{arm} ({count})" for arm, count in trials.items()))


def methods_list() -> list[dict[str, Any]]:
    return [
        {
            "key": key,
            "meaning": setting.meaning,
            "regularizer": setting.has_off,
            "off": setting.default if setting.has_off else None,
            "default": setting.default,
            "domain": setting.domain,
            "range": default_range(setting),
            "role": setting.role,
        }
        for key, setting in SETTINGS.items()
    ]


def print_methods(console: Console) -> None:
    for regularizers, headings in ((True, ("regularizer", "off")), (False, ("setting", "default"))):
        rows = table(*headings, "default range", "meaning")
        rows.columns[0].no_wrap = True
        for key, setting in SETTINGS.items():
            if setting.has_off == regularizers:
                span = flow(default_range(setting)) if setting.search else ""
                rows.add_row(key, value_text(setting.default), span, setting.meaning)
        console.print(rows, "")
