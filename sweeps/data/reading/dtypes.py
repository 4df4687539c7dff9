"""Reduces pandas' many types of column to three: numbers, times and text."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.errors import BadInput

EXACT_BELOW = 10**15  # A float keeps every digit of a whole number below this.


def typed_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Make each column NumPy numbers, times in UTC or in no zone, or text with empty gaps."""
    names = [str(name).strip() for name in table.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInput(f"more than one column is named {repeated[0]!r}. Rename one.")
    return {name: _typed(column) for name, (_, column) in zip(names, table.items(), strict=True)}


def frame_of(columns: Mapping[str, pd.Series], index: pd.Index) -> pd.DataFrame:
    """Join columns by position, since an index may repeat its labels."""
    arrays = {name: column.array for name, column in columns.items()}
    return pd.DataFrame(arrays, index=index, copy=False)


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def texts_of(column: pd.Series) -> pa.Array:
    texts = pa.array(column.array, pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def with_texts(column: pd.Series, texts: pa.Array | list[str]) -> pd.Series:
    return pd.Series(pd.array(texts, "str"), column.index, name=column.name, copy=False)


def _typed(column: pd.Series) -> pd.Series:
    nullable = isinstance(column.dtype, pd.api.extensions.ExtensionDtype)
    if nullable and column.dtype.kind in "iu" and (column.abs() >= EXACT_BELOW).any():
        column = column.astype(object)
    if column.dtype.kind in "iuf":
        return column.astype(float) if nullable else column
    if column.dtype.kind == "M":
        times = pd.to_datetime(column, utc=True)
        is_zoned = any(getattr(time, "tzinfo", None) for time in column.dropna().head(1))
        return times if is_zoned else times.dt.tz_localize(None)
    if not is_text(column):
        cells = zip(column.astype(object).tolist(), column.isna().tolist(), strict=True)
        return with_texts(column, ["" if gap else str(cell).strip() for cell, gap in cells])
    texts = texts_of(column)
    trimmed = pc.utf8_trim_whitespace(texts)
    clean = not texts.null_count and trimmed.equals(texts)
    return column if clean else with_texts(column, trimmed.fill_null(""))
