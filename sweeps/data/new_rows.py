"""Turns new rows into a network's inputs as the training rows were, and says what is in doubt."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.arrays import Inputs
from sweeps.data.columns.encoders import require_columns
from sweeps.data.images.files import is_images, read_unlabelled
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.reading.dtypes import texts_of
from sweeps.data.reading.formats import read_table
from sweeps.data.reading.numbers import to_floats
from sweeps.data.reading.parsing import parse_table
from sweeps.data.reading.table import Table
from sweeps.data.spelling import find_columns
from sweeps.errors import BadInput, listing, naming
from sweeps.records.spec import Reading

NewRows: TypeAlias = pd.DataFrame | NDArray[Any] | str | os.PathLike[str]

_REAL_NUMBERS = ("floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True)
class Encoded:
    inputs: Inputs
    warnings: list[str]
    files: list[str] = field(default_factory=list)  # for pictures
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)  # all columns, as they were given

    def given_columns(self, names: Sequence[str]) -> dict[str, Any]:
        """Return these columns of the new rows, unchanged."""
        cells = self.cells.rename(columns=lambda name: str(name).strip())
        found = find_columns(names, [*cells.columns])
        if absent := [repr(name) for name in names if name not in found]:
            raise BadInput(
                f"--keep: there is no column {listing(absent)}. The columns are "
                f"{listing(cells.columns) or 'none'}."
            )
        return {found[name]: cells[[found[name]]].iloc[:, 0].array for name in names}


def encode_new_rows(
    rows: NewRows, trained: Preprocessing, reading: Reading, shape: tuple[int, ...]
) -> Encoded:
    """Encode a data frame, an array or a file. Pictures are read at the input's `shape`."""
    if isinstance(rows, pd.DataFrame):
        return _encode_table(Table(rows), trained, reading)
    if not isinstance(rows, str | os.PathLike):
        return _encode_array(np.asarray(rows), trained, reading)
    path = Path(rows)
    if not path.exists():
        raise BadInput(f"{rows}: there is no such file or folder.")
    if not is_images(path):
        table = read_as_trained(path, trained, reading)
        with naming(rows):
            return _encode_table(table, trained, reading)
    if not trained.encoder.takes_pictures and path.suffix.lower() != ".npz":
        raise BadInput(f"{rows}: this model was trained on a table, and takes no images.")
    array, files = read_unlabelled(path, shape)
    with naming(rows):
        return replace(_encode_array(array, trained, reading), files=files or [])


def read_as_trained(path: Path, trained: Preprocessing, reading: Reading) -> Table:
    """Read a file as the training file was read, except where `reading` says otherwise."""
    names = trained.unnamed_columns
    as_trained = {"header": names is None, "encoding": trained.encoding}
    reading = reading.model_copy(update=as_trained | reading.model_dump(exclude_none=True))
    table = read_table(path, reading)
    inputs = [name for name in names or () if name not in trained.target.column_names]
    if inputs and not reading.header and len(table.cells.columns) == len(inputs):
        table.cells.columns = inputs
    if not table.empty_rows:
        return table
    skipped = (
        f"These lines are empty and get no prediction, so later ones move up: "
        f"{listing(table.empty_rows, 10)}."
    )
    return replace(table, warnings=[*table.warnings, skipped])


def as_frame(table: Table, trained: Preprocessing) -> pd.DataFrame:
    """Return a file's cells as a frame that encodes alike, although it has no delimiter."""
    cells = table.cells.reset_index(drop=True)
    rules = trained.encoder.parse_rules
    # Between commas, a point is a decimal point, whichever mark the training file had.
    if table.delimiter == "," and trained.habits.decimal == ",":
        for name in rules.expected.keys() & set(cells.columns):
            values = to_floats(texts_of(cells[name]), rules.missing)
            if values is not None:
                cells[name] = values
    return cells


def _encode_array(rows: NDArray[Any], trained: Preprocessing, reading: Reading) -> Encoded:
    encoder = trained.encoder
    if rows.ndim == 2 and not encoder.takes_pictures:
        return _encode_table(Table(pd.DataFrame(rows).add_prefix("c")), trained, reading)
    inputs = encoder.encode_array(rows)
    return Encoded(inputs, [*encoder.warnings(pd.DataFrame(), inputs)])


def _encode_table(table: Table, trained: Preprocessing, reading: Reading) -> Encoded:
    encoder = trained.encoder
    rules = replace(encoder.parse_rules, zoned=trained.habits.zoned)
    cells = table.cells.rename(columns=lambda name: str(name).strip())
    needed = encoder.column_names or [*cells.columns]
    found = find_columns(needed, [*cells.columns])
    cells = cells.rename(columns={column: name for name, column in found.items()})
    require_columns(cells, needed)
    cells = cells[needed]
    # Python's own numbers have a decimal point, whichever mark the training file had.
    for name in (name for name, kind in cells.dtypes.items() if kind == np.dtype(object)):
        if name in rules.expected and pd.api.types.infer_dtype(cells[name]) in _REAL_NUMBERS:
            cells[name] = pd.to_numeric(cells[name])
    parsed = parse_table(replace(table, cells=cells), reading, rules, trained.habits)
    inputs = encoder.encode_table(parsed.cells)
    warnings = [*parsed.warnings, *encoder.warnings(parsed.cells, inputs)]
    return Encoded(inputs, warnings, cells=table.cells)
