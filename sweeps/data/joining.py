"""Reads `data.test_source` as the main file was read, and appends its rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sweeps.data.columns.cells import Cells
from sweeps.data.reading.dtypes import is_text
from sweeps.data.reading.expected import Expected
from sweeps.data.reading.parsing import ParseRules, parse_table
from sweeps.data.reading.table import Table
from sweeps.data.spelling import find_columns, respell
from sweeps.errors import BadKey, listing, naming
from sweeps.records.spec import DataSpec


def with_test_rows(table: Table, test: Table, spec: DataSpec, rules: ParseRules) -> Table:
    """Append the test file's rows to a `table` that was parsed by `rules`."""
    main = table.cells
    with naming(spec.test_source):
        found = find_columns(main.columns, [*map(str, test.cells.columns)])
    optional = {*found, *spec.drop, *spec.auxiliary}
    if absent := [repr(name) for name in main.columns if name not in optional]:
        raise BadKey(
            "data.test_source",
            f"{spec.test_source} lacks the column {listing(absent)}. "
            "Add it there, or list it in data.drop.",
        )
    cells = test.cells.rename(columns=str)[[*found.values()]].set_axis([*found], axis=1)
    test = replace(test, cells=cells)
    with naming(spec.test_source):
        test = parse_table(test, spec, _rules_from(table, rules), table.notation)
    columns = {
        name: _joined(column, test.cells.get(name, pd.Series("", cells.index, "str")), spec, rules)
        for name, column in main.items()
    }
    both = pd.DataFrame(columns, index=main.index.append(cells.index), copy=False)
    warnings = [*table.warnings, *test.warnings]
    main_rows = len(main) + len(table.weightless)
    weightless = [*table.weightless, *(main_rows + place for place in test.weightless)]
    return replace(
        table, cells=both, warnings=warnings, weightless=weightless, given_test=len(cells)
    )


def _rules_from(table: Table, rules: ParseRules) -> ParseRules:
    """Expect numbers and dates where the main file has them, and leave its text as text."""
    expected = {}
    texts = []
    codes = [*table.codes, *table.likely_codes]
    for name, column in table.cells.items():
        cells = Cells(column, rules.missing)
        unit = table.units.get(name, "")
        if name in rules.unparsed or (is_text(column) and not unit):
            if name not in rules.targets or name in codes or not cells.are_numbers:
                texts.append(name)
        elif not cells.missing.all():
            low, middle, high = np.nanquantile(cells.numbers(), [0, 0.5, 1])
            expected[name] = Expected(low, middle, high, unit, cells.are_times)
    return replace(
        rules,
        unparsed=[*rules.unparsed, *texts],
        expected=expected,
        codes=table.likely_codes,
        may_be_codes=(),
        zoned=table.notation.zoned,
    )


def _joined(
    main: pd.Series, test: pd.Series, spec: DataSpec, rules: ParseRules
) -> pd.api.extensions.ExtensionArray:
    """Join one column of both files. Labels of the test file get the main file's spelling."""
    cells = Cells(test.rename(main.name), rules.missing)
    if is_text(main) or (main.name in rules.targets and is_text(test)):
        main, test = (x.astype("str").fillna("") for x in (main, test))
        test = test.replace(respell(filter(None, test.unique()), set(main.unique()) - {""}))
    elif is_text(test) and (cells.missing.all() or main.name in spec.drop):
        test = main[:0].reindex(range(len(test)))
    elif is_text(test) and main.name in rules.unparsed and not cells.are_numbers:
        main = main.astype("str").fillna("")
    elif is_text(test):
        with naming(spec.test_source):
            test = pd.Series(cells.numbers())
    return pd.concat([main, test]).array
