"""Leaves out the rows of weight 0 before anything is learned from a table."""

from dataclasses import replace

import numpy as np

from sweeps.data.reading.table import Table
from sweeps.data.spelling import find_columns
from sweeps.errors import BadKey

_ZERO = r"\D*0[0.,]*(?:[eE][-+]?\d+)?\D*"


def without_weightless(table: Table, weight: str | None) -> Table:
    """Return an unparsed table without the rows that have 0 in the column `weight`."""
    names = [str(name).strip() for name in table.cells.columns]
    found = find_columns([weight], names) if weight else {}
    if weight not in found:
        return table
    column = table.cells.iloc[:, names.index(found[weight])]
    is_zero = column.astype("str").fillna("").str.fullmatch(_ZERO).to_numpy(bool)
    if is_zero.all():
        raise BadKey("data.weight", f"{weight!r} is 0 in every row of a file. Correct it.")
    return replace(table, cells=table.cells[~is_zero], weightless=np.flatnonzero(is_zero).tolist())
