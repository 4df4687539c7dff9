"""Reads a sweep's files, and chooses the source of inputs that fits them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweeps.data.images.files import Array, is_images, read_labelled
from sweeps.data.images.pixels import pixel_values
from sweeps.data.interfaces import ColumnSummaries, InputSource
from sweeps.data.joining import with_test_rows
from sweeps.data.reading.dtypes import is_text
from sweeps.data.reading.formats import read_bundled, read_table
from sweeps.data.reading.parsing import ParseRules, parse_table
from sweeps.data.reading.sources import Sources
from sweeps.data.reading.table import Notation, Table
from sweeps.data.sources.images import ImageSource
from sweeps.data.sources.table import TableSource
from sweeps.data.spelling import alike, find_columns, value_key
from sweeps.data.weights import without_weightless
from sweeps.errors import BadKey, listing, naming, suggestion
from sweeps.records import Choices, ColumnSummary
from sweeps.records.spec import DataSpec

_LABEL = "label"


def open_source(
    spec: DataSpec, sources: Sources, many_levels: bool = False, choices: Choices | None = None
) -> tuple[InputSource[Any], DataSpec]:
    """Return the source of inputs, and the spec with its columns named as in the table.

    A sweep that resumes gives the `choices` of its first start.
    """
    main = sources.main
    pixels = None
    if isinstance(main, Path) and is_images(main):
        table, pixels = _read_images(main, sources.test)
        spec = _with_found_columns(spec, table.cells, _LABEL)
    else:
        table = read_bundled(main) if isinstance(main, str) else read_table(main, spec)
        spec = _with_found_columns(spec, table.cells, "target" if isinstance(main, str) else None)
        table = _parse(table, sources.test, spec, choices)
    others = [name for name in table.cells.columns if name not in (spec.target or ())]
    excluded = _excluded_columns(others, spec)
    names = [name for name in others if name not in excluded]
    if pixels is None:
        if not spec.shape:
            return TableSource(table, names, excluded, spec, many_levels), spec
        with naming(spec.source):
            pixels = pixel_values(table.cells, names)
    return ImageSource(table, pixels, names, excluded, spec.shape), spec


def _excluded_columns(names: list[str], spec: DataSpec) -> ColumnSummaries:
    """Find the columns that the sweep file keeps from being inputs, each with its reason."""
    roles = {spec.split.group: "the groups of the split", spec.weight: "the weights of the rows"}
    reasons = {name: role for name, role in roles.items() if name not in spec.keep}
    reasons |= dict.fromkeys(spec.drop, "listed in data.drop")
    reasons |= dict.fromkeys(spec.auxiliary, "an auxiliary target, never an input")
    return {n: ColumnSummary(kind="dropped", why=reasons[n]) for n in names if n in reasons}


def _parse(table: Table, test_file: Path | None, spec: DataSpec, choices: Choices | None) -> Table:
    """Parse a table's numbers and dates, and append the rows of the test file if there is one."""
    dropped = [name for name in spec.drop if name not in (spec.split.time, spec.weight)]
    unparsed = [*dropped, *spec.categorical, *table.categorical, *filter(None, [spec.split.group])]
    targets = [*(spec.target or ()), *spec.auxiliary]
    task = "regression" if spec.log_target else spec.task
    rules = ParseRules(unparsed, targets, spec.missing, task, numeric=spec.numeric)
    weight = spec.weight
    if choices is None:
        rules = replace(rules, may_be_codes=_may_be_codes(table, spec))
    else:
        rules = replace(rules, codes=choices.codes, zoned=choices.zoned, by_value=choices.by_value)
        if not choices.weightless:
            weight = None
    with naming(spec.source):
        table = parse_table(without_weightless(table, weight), spec, rules, Notation())
    if test_file:
        test = without_weightless(read_table(test_file, spec), weight)
        table = with_test_rows(table, test, spec, rules)
    return _with_equal_values_merged(table, rules.by_value)


def _may_be_codes(table: Table, spec: DataSpec) -> set[str]:
    """List the columns that are inputs or the only target, and whose kind nobody has named."""
    if spec.shape:
        return set()
    names = [str(name).strip() for name in table.cells.columns]
    settled = [*_excluded_columns(names, spec), *spec.categorical, *table.categorical]
    if spec.target and len(spec.target) > 1:
        settled += spec.target
    return set(names).difference(settled, [spec.split.time, spec.weight])


def _with_equal_values_merged(table: Table, names: Collection[str]) -> Table:
    """Spell the labels of equal value alike in these columns, such as 01 and 1."""
    cells = table.cells.copy(deep=False)
    for name in names:
        if name in cells and is_text(cells[name]):
            groups = alike(cells[name].unique(), value_key).values()
            first_spelling = {text: group[0] for group in groups for text in group}
            cells[name] = cells[name].map(first_spelling).astype("str")
    return replace(table, cells=cells)


def _read_images(main: Path, test: Path | None) -> tuple[Table, Array | None]:
    """Return the labels and the images. An array of flat rows becomes columns of the table."""
    parts = read_labelled(main)
    if test:
        parts = [parts[0], read_labelled(test)[-1]]
    shapes = {part.x.shape[1:] for part in parts}
    if len(shapes) > 1:
        raise BadKey(
            "data.source", f"its training and test images differ in shape: {listing(shapes)}."
        )
    x = np.concatenate([part.x for part in parts])
    labels = np.concatenate([part.labels for part in parts])
    cells = pd.DataFrame({_LABEL: labels}, index=range(1, len(x) + 1))
    given_test = len(x) - len(parts[0].x)
    if x.ndim != 2:
        return Table(cells, given_test=given_test), x
    cells = pd.DataFrame(x, index=cells.index).add_prefix("c").join(cells)
    return Table(cells, given_test=given_test), None


def _with_found_columns(spec: DataSpec, table: pd.DataFrame, default: str | None) -> DataSpec:
    """Find every column that the spec names, and return the spec with the table's spellings."""
    present = [str(name).strip() for name in table.columns]
    columns = f"The columns are {listing(present, 100)}."

    def find(key: str, name: str) -> str:
        with naming(f"data.{key}"):
            if found := find_columns([name], present):
                return found[name]
        raise BadKey(
            f"data.{key}",
            f"{spec.source} has no column {name!r}.{suggestion(name, present)} {columns}",
        )

    given = spec.target or ([default] if default else [])
    if not given:
        raise BadKey("data.target", f"missing. Name the column to predict (--target). {columns}")
    if len(given) == 1 and not find_columns(given, present):  # --target a,b,c
        parts = [part.strip() for part in given[0].split(",")]
        if len(find_columns(parts, present)) == len(parts):
            given = parts
    target = list(dict.fromkeys(find("target", name) for name in given))
    weight = spec.weight and find("weight", spec.weight)
    lists = {
        key: [find(key, name) for name in getattr(spec, key)]
        for key in ("drop", "categorical", "numeric", "auxiliary", "keep")
    }
    for key, names in (("auxiliary", lists["auxiliary"]), ("weight", [weight])):
        for name in set(names) & set(target):
            raise BadKey(f"data.{key}", f"{name!r} is the target itself. Remove it there.")
    for name in set(lists["numeric"]) & set(lists["categorical"]):
        raise BadKey("data.numeric", f"{name!r} is in data.categorical too. Remove it from one.")
    if spec.log_target and len(target) > 1:
        raise BadKey("data.log_target", "needs a target of one column. Remove it.")
    group = spec.split.group and find("split.group", spec.split.group)
    time = spec.split.time and find("split.time", spec.split.time)
    split = spec.split.model_copy(update={"group": group, "time": time})
    return spec.model_copy(update={"target": target, "weight": weight, "split": split, **lists})
