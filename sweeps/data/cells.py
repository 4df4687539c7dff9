"""What the cells of one column say: numbers, labels or nothing."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.errors import BadInput

USUAL_MARKS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."})

Floats = NDArray[np.float64]


class Cells:
    """One column. Each distinct cell is interpreted once: `codes` [rows] indexes `texts`."""

    def __init__(self, column: pd.Series, missing: Collection[str] = ()) -> None:
        self.name = str(column.name)
        self._column, self._missing = column, missing
        self.codes, distinct = pd.factorize(column, use_na_sentinel=False)
        cells = pd.Series(distinct)
        texts = cells.astype(str).fillna("").str.strip()
        self.texts = texts.to_numpy(dtype=object)
        source = cells if cells.dtype.kind in "iuf" else texts
        self._numbers: Floats = pd.to_numeric(source, errors="coerce").to_numpy(np.float64)
        sentinels = pd.to_numeric(pd.Series(list(missing), dtype=object), errors="coerce").dropna()
        self._empty = texts.isin({"", *missing}).to_numpy() | np.isin(self._numbers, sentinels)
        self._marked = self._empty | texts.str.lower().isin(USUAL_MARKS).to_numpy()
        self._words = np.isnan(self._numbers) & ~self._marked

    def only(self, rows: NDArray[np.intp]) -> "Cells":
        return Cells(self._column.iloc[rows], self._missing)

    @property
    def empty(self) -> NDArray[np.bool_]:
        """[rows]: the cell is blank, or one of the values in `data.missing`."""
        return self._empty[self.codes]

    @property
    def missing(self) -> NDArray[np.bool_]:
        """[rows]: the cell is empty, or a usual mark such as NA."""
        return self._marked[self.codes]

    @property
    def distinct(self) -> int:
        return int((~self._marked).sum())

    @property
    def are_numbers(self) -> bool:
        return not self._words.any() and not self._marked.all()

    @property
    def resemble_numbers(self) -> bool:
        """Most cells are numbers, or would be without their commas, spaces and currency signs."""
        digits = pd.Series(self.texts).str.fullmatch(r"[-+−(]?[$€£]?\s?\d[\d.,'\s]*[%$€£)]?")
        numeric = (digits.to_numpy(bool) | ~np.isnan(self._numbers))[self.codes][~self.missing]
        return bool(numeric.size and numeric.mean() > 0.9)

    def numbers(self, mend: str = "Correct the cell, or list it in data.missing") -> Floats:
        """[rows], NaN where missing. Raises BadInput at the first cell that is no finite number."""
        bad = (self._words | (np.isinf(self._numbers) & ~self._marked))[self.codes]
        if bad.any():
            row = int(bad.argmax())
            raise BadInput(
                f"column {self.name!r}, row {self._column.index[row]}: "
                f"{self.texts[self.codes[row]]!r:.60} is not a plain, finite number. {mend}."
            )
        return np.where(self._marked, np.nan, self._numbers)[self.codes]

    def labels(self) -> NDArray[np.object_]:
        """[rows]: text to compare by, in which 1 and 1.0, or true and TRUE, are the same."""
        keys = [
            label_key(text, number) for text, number in zip(self.texts, self._numbers, strict=True)
        ]
        return np.array(keys, dtype=object)[self.codes]


def label_key(text: str, number: float) -> str:
    if text.lower() in ("true", "false"):
        return text.lower()
    # Longer digit strings are identifiers, which a float would round together.
    return f"{number + 0.0:.15g}" if abs(number) < 1e15 else text
