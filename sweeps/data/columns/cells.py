"""What the cells of one column say: numbers, times, labels or nothing."""

import functools
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.errors import BadInput

USUAL_MARKS = frozenset(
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
    """Each distinct cell, interpreted once. `codes` [rows] indexes the other arrays."""

    codes: NDArray[np.intp]
    texts: NDArray[np.object_]
    numbers: Floats
    empty: Mask
    marked: Mask


class Cells:
    """One column of a table whose spelling has been settled."""

    def __init__(self, column: pd.Series, missing: Collection[str] = ()) -> None:
        self.name, self._column, self._missing = str(column.name), column, missing
        self.are_times = column.dtype.kind == "M"
        self._typed = column.dtype.kind in "iuf"
        listed = pd.Series([cell.replace(",", ".") for cell in missing], dtype=object)
        self._sentinels = pd.to_numeric(listed, errors="coerce").dropna().to_numpy(float)

    def __len__(self) -> int:
        return len(self._column)

    def only(self, rows: NDArray[np.intp]) -> "Cells":
        return Cells(self._column.iloc[rows], self._missing)

    @functools.cached_property
    def distinct(self) -> Distinct:
        codes, values = pd.factorize(self._column, use_na_sentinel=False)
        texts = pd.Series(values).astype("str").fillna("")
        numbers = pd.to_numeric(values if self._typed else texts, errors="coerce").to_numpy(
            np.float64
        )
        empty = texts.isin({"", *self._missing}).to_numpy() | np.isin(numbers, self._sentinels)
        marked = empty | texts.str.lower().isin(USUAL_MARKS).to_numpy()
        return Distinct(codes, texts.to_numpy(dtype=object), numbers, empty, marked)

    @property
    def empty(self) -> Mask:
        """[rows]: the cell is blank, or one of the values in `data.missing`."""
        return self.distinct.empty[self.distinct.codes]

    @property
    def missing(self) -> Mask:
        """[rows]: the cell is empty, or a usual mark such as NA."""
        if self._typed or self.are_times:
            return np.isnan(self._values())
        return self.distinct.marked[self.distinct.codes]

    @property
    def count(self) -> int:
        """Of distinct values."""
        return int((~self.distinct.marked).sum())

    @property
    def are_numbers(self) -> bool:
        if self._typed or self.are_times:
            return self._typed and not self.missing.all()
        found = self.distinct
        return not found.marked.all() and not np.isnan(found.numbers[~found.marked]).any()

    @property
    def resemble_numbers(self) -> bool:
        """Many values, and most are numbers or would be without their signs and units."""
        found = self.distinct
        pattern = r"[-+−(]?[$€£]?\s?\d[\d.,'\s]*(?:[%$€£)-]|\s[A-Za-z°]{1,3})?"
        numeric = pd.Series(found.texts, dtype=object).str.fullmatch(pattern).to_numpy(
            bool
        ) | ~np.isnan(found.numbers)
        if self.count <= _FEW_VALUES:
            return False
        # A word or two among many numbers, such as "unknown", may fill any share of the rows.
        words = int((~numeric & ~found.marked).sum())
        few_words = words <= _FEW_WORDS and self.count - words > 2 * _FEW_VALUES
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
        return np.where(self.distinct.marked, np.nan, self.distinct.numbers)[self.distinct.codes]

    def numbers(self, mend: str = "Correct the cell, or list it in data.missing") -> Floats:
        """[rows], NaN where missing, and times in days. Raises BadInput at any other cell."""
        values = self._values()
        if (bad := ~(np.abs(values) < 1e150) & ~self.missing).any():
            row = int(bad.argmax())
            raise BadInput(
                f"column {self.name!r}, row {self._column.index[row]}: "
                f"{str(self._column.iloc[row])!r:.60} is not a plain, finite number. {mend}."
            )
        return values

    def keys(self) -> NDArray[np.object_]:
        """For each distinct cell, text to compare by: 1 is 1.0, and true is TRUE."""
        return np.array(
            list(map(_label_key, self.distinct.texts, self.distinct.numbers)), dtype=object
        )

    def labels(self) -> NDArray[np.object_]:
        """[rows]: each cell's key."""
        return self.keys()[self.distinct.codes]


def _label_key(text: str, number: float) -> str:
    if text.lower() in ("true", "false"):
        return text.lower()
    # Longer digit strings are identifiers, which a float would round together.
    return f"{number + 0.0:.15g}" if abs(number) < 1e15 else unicodedata.normalize("NFKC", text)
