"""Reads a sweep's files, and chooses the data source that fits them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweeps.data.columns.source import TableSource
from sweeps.data.images.files import Array, is_images, read_labelled
from sweeps.data.images.pixels import pixel_values
from sweeps.data.images.source import ImageSource
from sweeps.data.interfaces import ColumnSummaries, DataSource
from sweeps.data.reading.formats import read_bundled, read_table
from sweeps.data.reading.parsing import ParseRules, parse_table
from sweeps.data.reading.sources import Sources
from sweeps.data.reading.table import Notation, Table
from sweeps.errors import BadKey, listing, naming, suggestion
from sweeps.records import ColumnSummary
from sweeps.spec.schema import DataSpec, Reading

_LABEL = "label"


def open_source(spec: DataSpec, sources: Sources) -> tuple[DataSource[Any], str]:
    """Return the data source, and the name of the target column in its table."""
    main, pixels = sources.main, None
    if isinstance(main, Path) and is_images(main):
        table, pixels = _read_images(main, sources.test)
        target = _check_columns(spec, table.cells, _LABEL)
    else:
        table = read_bundled(main) if isinstance(main, str) else read_table(main, spec)
        target = _check_columns(spec, table.cells, "target" if isinstance(main, str) else None)
        table = _parse_with_test_rows(table, sources.test, target, spec)
    others = [name for name in table.cells.columns if name != target]
    excluded = _excluded_columns(others, spec)
    names = [name for name in others if name not in excluded]
    if pixels is None:
        if not spec.shape:
            return TableSource(table, names, excluded, spec), target
        with naming(spec.source):
            pixels = pixel_values(table.cells, names)
    return ImageSource(table, pixels, names, excluded, spec.shape), target


def _excluded_columns(names: list[str], spec: DataSpec) -> ColumnSummaries:
    """Find the columns that the sweep file keeps from being inputs, each with its reason."""
    group = spec.split.group
    reasons = {} if group in spec.keep else {group: "the groups of the split"}
    reasons |= dict.fromkeys(spec.drop, "listed in data.drop")
    reasons |= dict.fromkeys(spec.auxiliary, "an auxiliary target, never an input")
    return {n: ColumnSummary(kind="dropped", why=reasons[n]) for n in names if n in reasons}


def _parse_with_test_rows(
    table: Table, test_file: Path | None, target: str, spec: DataSpec
) -> Table:
    """Parse a table's numbers and dates, and append the rows of the test file if there is one."""
    dropped = [name for name in spec.drop if name != spec.split.time]
    unparsed = [*dropped, *spec.categorical, *table.categorical, *filter(None, [spec.split.group])]
    rules = ParseRules(unparsed, [target, *spec.auxiliary], spec.missing)
    with naming(spec.source):
        table = parse_table(table, spec, rules, Notation())
    if test_file is None:
        return table

    test = read_table(test_file, spec)
    with naming(spec.test_source):
        test = parse_table(test, spec, rules, table.notation)
    optional = {*test.cells.columns, *spec.drop, *spec.auxiliary}
    if absent := [repr(name) for name in table.cells.columns if name not in optional]:
        raise BadKey(
            "data.test_source",
            f"{spec.test_source} lacks the column {listing(absent)}. "
            "Add it there, or list it in data.drop.",
        )
    # A column that has a type in only one of the files becomes text, and is parsed anew.
    both = Table(pd.concat([table.cells, test.cells.reindex(columns=table.cells.columns)]))
    with naming(f"{spec.source} and {spec.test_source}"):
        cells = parse_table(both, Reading(decimal="."), rules, table.notation).cells
    warnings = [*table.warnings, *test.warnings]
    return replace(table, cells=cells, warnings=warnings, given_test=len(test.cells))


def _read_images(main: Path, test: Path | None) -> tuple[Table, Array | None]:
    """Return the labels and the images. An array of flat rows becomes columns of the table."""
    parts = read_labelled(main)
    if test:
        parts = [parts[0], read_labelled(test)[-1]]
    if len(shapes := {part.x.shape[1:] for part in parts}) > 1:
        raise BadKey(
            "data.source", f"its training and test images differ in shape: {listing(shapes)}."
        )
    x = np.concatenate([part.x for part in parts])
    labels = np.concatenate([part.labels for part in parts])
    cells = pd.DataFrame({_LABEL: labels}, index=range(1, len(x) + 1))
    if x.ndim == 2:
        cells = pd.DataFrame(x, index=cells.index).add_prefix("c").join(cells)
    return Table(cells, given_test=len(x) - len(parts[0].x)), None if x.ndim == 2 else x


def _check_columns(spec: DataSpec, table: pd.DataFrame, default: str | None) -> str:
    """Check that every column that the spec names exists, and return the name of the target."""
    name, columns = spec.target or default, f"The columns are {listing(table.columns, 100)}."
    if name is None:
        raise BadKey("data.target", f"missing. Name the column to predict (--target). {columns}")
    if name in spec.auxiliary:
        raise BadKey("data.auxiliary", f"{name!r} is the target itself. Remove it from the list.")
    named = {
        "target": [name],
        "drop": spec.drop,
        "categorical": spec.categorical,
        "auxiliary": spec.auxiliary,
        "keep": spec.keep,
        "split.group": list(filter(None, [spec.split.group])),
        "split.time": list(filter(None, [spec.split.time])),
    }
    for key, wanted in named.items():
        for column in wanted:
            if column not in table.columns:
                raise BadKey(
                    f"data.{key}",
                    f"{spec.source} has no column {column!r}."
                    f"{suggestion(column, table.columns)} {columns}",
                )
    return name
