"""Interprets the cells of one column as numbers, times, labels or missing values."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.arrays import Indices
from sweeps.data.reading.dtypes import is_text, texts_of
from sweeps.data.spelling import MOSTLY, exact_key, is_missing, value_key
from sweeps.errors import BadInput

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
        self.name = str(column.name)
        self._column = column
        self._missing = missing
        self.are_times = column.dtype.kind == "M"
        self._typed = column.dtype.kind in "iuf"
        self._sentinels = numbers_among(tuple(missing))

    def __len__(self) -> int:
        return len(self._column)

    def take(self, indices: Indices) -> "Cells":
        return Cells(self._column.iloc[indices], self._missing)

    @functools.cached_property
    def distinct(self) -> Distinct:
        if is_text(self._column):
            encoded = texts_of(self._column).dictionary_encode(null_encoding="encode")
            codes = encoded.indices.to_numpy().astype(np.intp)
            texts = [text or "" for text in encoded.dictionary.to_pylist()]
        else:
            codes, values = pd.factorize(self._column, use_na_sentinel=False)
            texts = values.astype("str").fillna("").tolist()
        numbers = values.to_numpy(np.float64) if self._typed else _to_numbers(texts)
        empty = np.array([not text or text in self._missing for text in texts], bool)
        empty |= np.isin(numbers, self._sentinels)
        missing = empty | np.array([*map(is_missing, texts)], bool)
        return Distinct(codes, np.array(texts, dtype=object), numbers, empty, missing)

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
            if len(self._sentinels):
                return np.where(np.isin(values, self._sentinels), np.nan, values)
            return values
        return np.where(self.distinct.missing, np.nan, self.distinct.numbers)[self.distinct.codes]

    def numbers(self, mend: str = "Correct the cell, or list it in data.missing") -> Floats:
        """Return the values, with NaN for gaps and times in days. Refuse any other cell."""
        values = self._values()
        bad = ~(np.abs(values) < 1e150) & ~self.missing
        if bad.any():
            row = int(bad.argmax())
            raise BadInput(
                f"column {self.name!r}, row {self._column.index[row]}: "
                f"{str(self._column.iloc[row])!r:.60} is not a plain, finite number. {mend}."
            )
        return values

    def labels(self) -> list[str]:
        """Return each distinct cell as a label. Text stays as written, and a typed 1.0 is 1."""
        return list(map(value_key if self._typed else exact_key, self.distinct.texts))

    def label_numbers(self, by_value: bool = False) -> NDArray[np.intp]:
        """Number the rows by their labels, in the order of their text or else their values."""
        labels = self.labels()
        keys = self.distinct.numbers.tolist() if by_value else [*map(value_key, labels)]
        ordered = sorted(set(zip(keys, labels, strict=True)))
        places = {label: place for place, (_, label) in enumerate(ordered)}
        return np.array([places[label] for label in labels], np.intp)[self.distinct.codes]


@functools.cache
def numbers_among(missing: tuple[str, ...]) -> Floats:
    numbers = _to_numbers([cell.replace(",", ".") for cell in missing])
    return numbers[~np.isnan(numbers)]


def _to_numbers(texts: list[str]) -> Floats:
    return pd.to_numeric(np.array(texts, dtype=object), errors="coerce").astype(np.float64)
