"""Interprets the cells of one column as numbers, times, labels or missing values."""

import functools
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.arrays import Indices
from sweeps.errors import BadInput

MISSING_MARKS = frozenset(
    {"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
# A column is of a kind if more than this share of its cells are. The rest are then faults.
MOSTLY = 0.9
_FEW_VALUES = 10
_FEW_WORDS = 3

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Distinct:
    """Interprets each distinct cell once. `codes` [rows] indexes the other arrays."""

    codes: NDArray[np.intp]
    texts: NDArray[np.object_]
    numbers: Floats
    empty: Mask
    missing: Mask  # empty, or a usual mark such as NA


class Cells:
    """Wraps one column of a parsed table. `missing` are the values of `data.missing`."""

    def __init__(self, column: pd.Series, missing: Collection[str] = ()) -> None:
        self.name, self._column, self._missing = str(column.name), column, missing
        self.are_times = column.dtype.kind == "M"
        self._typed = column.dtype.kind in "iuf"
        listed = pd.Series([cell.replace(",", ".") for cell in missing], dtype=object)
        self._sentinels = pd.to_numeric(listed, errors="coerce").dropna().to_numpy(float)

    def __len__(self) -> int:
        return len(self._column)

    def take(self, indices: Indices) -> "Cells":
        return Cells(self._column.iloc[indices], self._missing)

    @functools.cached_property
    def distinct(self) -> Distinct:
        codes, values = pd.factorize(self._column, use_na_sentinel=False)
        texts = pd.Series(values).astype("str").fillna("")
        numbers = pd.to_numeric(values if self._typed else texts, errors="coerce").to_numpy(
            np.float64
        )
        empty = texts.isin({"", *self._missing}).to_numpy() | np.isin(numbers, self._sentinels)
        missing = empty | texts.str.lower().isin(MISSING_MARKS).to_numpy()
        return Distinct(codes, texts.to_numpy(dtype=object), numbers, empty, missing)

    @property
    def empty(self) -> Mask:
        """Tell for each row whether its cell is blank, or listed in `data.missing`."""
        return self.distinct.empty[self.distinct.codes]

    @property
    def missing(self) -> Mask:
        """Tell for each row whether its cell is empty, or a usual mark such as NA."""
        if self._typed or self.are_times:
            return np.isnan(self._values())
        return self.distinct.missing[self.distinct.codes]

    @property
    def distinct_count(self) -> int:
        return int((~self.distinct.missing).sum())

    @property
    def are_numbers(self) -> bool:
        if self._typed or self.are_times:
            return self._typed and not self.missing.all()
        found = self.distinct
        return not found.missing.all() and not np.isnan(found.numbers[~found.missing]).any()

    @property
    def resemble_numbers(self) -> bool:
        """Tell whether there are many values, and most are numbers but for signs and units."""
        found = self.distinct
        pattern = r"[-+−(]?[$€£]?\s?\d[\d.,'\s]*(?:[%$€£)-]|\s[A-Za-z°]{1,3})?"
        if self.distinct_count <= _FEW_VALUES:
            return False
        numeric = pd.Series(found.texts, dtype=object).str.fullmatch(pattern).to_numpy(bool)
        numeric = numeric | ~np.isnan(found.numbers)
        # A word or two among many numbers, such as "unknown", may fill any share of the rows.
        words = int((~numeric & ~found.missing).sum())
        few_words = words <= _FEW_WORDS and self.distinct_count - words > 2 * _FEW_VALUES
        return few_words or bool(numeric[found.codes][~self.missing].mean() > MOSTLY)

    def _values(self) -> Floats:
        if self.are_times:
            return ((self._column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(np.float64)
        if self._typed:
            values = self._column.to_numpy(np.float64)
            return (
                np.where(np.isin(values, self._sentinels), np.nan, values)
                if len(self._sentinels)
                else values
            )
        return np.where(self.distinct.missing, np.nan, self.distinct.numbers)[self.distinct.codes]

    def numbers(self, mend: str = "Correct the cell, or list it in data.missing") -> Floats:
        """Return the values, with NaN for gaps and times in days. Refuse any other cell."""
        values = self._values()
        if (bad := ~(np.abs(values) < 1e150) & ~self.missing).any():
            row = int(bad.argmax())
            raise BadInput(
                f"column {self.name!r}, row {self._column.index[row]}: "
                f"{str(self._column.iloc[row])!r:.60} is not a plain, finite number. {mend}."
            )
        return values

    def keys(self) -> NDArray[np.object_]:
        """Return the text to compare each distinct cell by: 1 equals 1.0, and true TRUE."""
        return np.array(
            list(map(_label_key, self.distinct.texts, self.distinct.numbers)), dtype=object
        )

    def row_keys(self) -> NDArray[np.object_]:
        return self.keys()[self.distinct.codes]


def _label_key(text: str, number: float) -> str:
    if text.lower() in ("true", "false"):
        return text.lower()
    # Longer digit strings are identifiers, which a float would round together.
    return f"{number + 0.0:.15g}" if abs(number) < 1e15 else unicodedata.normalize("NFKC", text)
