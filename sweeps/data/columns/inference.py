"""Infers the kind of each column, drops the useless ones, and fits an encoder to the others."""

import re

import numpy as np
import pandas as pd

from sweeps.data.arrays import Indices
from sweeps.data.columns.categories import CategoryEncoder, checksum, levels_of
from sweeps.data.columns.cells import Cells, Floats
from sweeps.data.columns.encoders import ColumnEncoder
from sweeps.data.columns.numbers import NumberEncoder, Spread
from sweeps.data.spelling import value_key
from sweeps.records import ColumnSummary
from sweeps.records.spec import MAX_LEVELS, DataSpec

_CONSTANT = "the same in every training row"
_PERIODS = (1.0, 7.0, 365.2425)
_NAMES_AN_ID = re.compile(r"(?i:^|[\W_])(?i:id|uuid|key|index)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
# Where the deviation is this many times what the middle values suggest, a few values dominate it.
_HEAVY_TAILS = 5
_ROWS_TO_EMBED = 3
_MOST_RARE_LEVELS = 10_000
_MEND = (
    "Write all numbers in one unit, with the mark in data.decimal; or list the cell in "
    "data.missing, or the column in data.categorical or data.drop"
)


class _Useless(Exception):
    """Says why a column is dropped."""


def fit_column(
    cells: Cells,
    train: Indices,
    spec: DataSpec,
    unit: str = "",
    further_levels: int = 0,
    is_code: bool = False,
) -> tuple[ColumnEncoder | None, ColumnSummary]:
    """Return a column's encoder, or None if it is dropped, and the summary that `check` shows."""
    categorical = cells.name in spec.categorical
    seen = cells.take(train)
    missing = int(cells.missing.sum())
    forced = categorical or cells.name in spec.keep
    try:
        if missing == len(cells):
            raise _Useless("empty")
        if not categorical and cells.are_times:
            return _fit_date(seen, forced), ColumnSummary(kind="date", missing=missing)
        if is_code and not forced and seen.are_numbers:
            _drop_if_identifier(seen, train, len(cells))
        if not (categorical or is_code) and (cells.are_numbers or cells.resemble_numbers):
            mean = float(np.nanmean(cells.numbers(_MEND)))
            if not forced:
                _drop_if_identifier(seen, train, len(cells))
            summary = ColumnSummary(kind="number", missing=missing, mean=mean, unit=unit or None)
            return _fit_number(seen, forced).model_copy(update={"unit": unit}), summary
        column = _fit_category(seen, forced, spec.max_levels or MAX_LEVELS, further_levels)
    except _Useless as reason:
        return None, ColumnSummary(kind="dropped", why=str(reason))
    levels = np.array(levels_of(cells), dtype=object)
    found = set(levels) - {""}
    missing = int((levels == "")[cells.distinct.codes].sum())
    if found <= {"true", "false"}:
        return column, ColumnSummary(kind="boolean", missing=missing)
    pooled = len(found - set(column.levels)) if column.pools else None
    return column, ColumnSummary(kind="category", missing=missing, levels=len(found), pooled=pooled)


def _drop_if_identifier(seen: Cells, indices: Indices, rows: int) -> None:
    values = seen.numbers()
    if len(values) < 10 or (values % 1 != 0).any() or len(np.unique(values)) < len(values):
        return
    # In a small sample of the rows, any whole numbers may be unique by chance.
    in_order = (np.diff(values[np.argsort(indices)]) > 0).all()
    if np.ptp(values) < 1.05 * rows and (in_order or len(values) > 0.3 * rows):
        raise _Useless("a row number")
    if _NAMES_AN_ID.search(seen.name):
        raise _Useless("an identifier: unique in every row")


def _fit_number(seen: Cells, forced: bool) -> NumberEncoder:
    values = seen.numbers()
    known = values[~np.isnan(values)]
    gaps = len(known) < len(values)
    if len(known) and known.min() < known.max():
        centre, scale = _centre_and_scale(known)
    elif forced or (len(known) and gaps):
        centre, scale = known[0] if len(known) else 0.0, 1.0
    else:
        raise _Useless(_CONSTANT)
    usual = np.quantile(known[:: len(known) // 50_000 + 1], [0.01, 0.99]) if len(known) else (0, 0)
    spread = Spread(low=known.min(initial=centre), high=known.max(initial=centre), usual=(*usual,))
    share = 1 - len(known) / len(values)
    return NumberEncoder(
        name=seen.name, centre=centre, scale=scale, flags_gaps=gaps, spread=spread, gap_share=share
    )


def _centre_and_scale(values: Floats) -> tuple[float, float]:
    low, median, high = np.quantile(values[:: len(values) // 50_000 + 1], [0.1, 0.5, 0.9])
    usual = (high - low) / 2.56  # the deviation, if the values were normal
    if values.std() > _HEAVY_TAILS * usual > 0:
        return float(median), float(usual)
    return float(values.mean()), float(values.std())


def _fit_date(seen: Cells, forced: bool) -> NumberEncoder:
    """Encode a trend, and the time of day, of the week and of the year if the rows cover them."""
    days = seen.numbers()
    days = days[~np.isnan(days)]
    periods = [
        p for p in _PERIODS if len(days) and np.ptp(days) > p / 2 and np.ptp(days % p) > 1e-6
    ]
    return _fit_number(seen, forced).model_copy(update={"periods": periods, "is_date": True})


def _fit_category(seen: Cells, forced: bool, max_levels: int, further: int) -> CategoryEncoder:
    labels = np.array(levels_of(seen), dtype=object)
    counts = pd.Series(np.bincount(seen.distinct.codes)).groupby(labels).sum()
    named = counts.drop("", errors="ignore")
    if not forced:
        if len(counts) < 2:
            raise _Useless(_CONSTANT)
        is_varied = len(named) > named.sum() / 2
        if is_varied and np.mean([len(text.split()) for text in named.index[:1000]]) >= 3:
            raise _Useless("free text")
        if named.max() == 1:
            raise _Useless("unique in every row")
        if len(named) > max(0.7 * named.sum(), max_levels):
            raise _Useless("an identifier: different in most rows")
    # A level that was seen once teaches nothing of its own, unless the user asks for the column.
    in_order = counts.loc[sorted(counts.index, key=_order)]
    ranked = in_order.sort_values(ascending=False, kind="stable")
    usual = min((ranked >= (1 if forced else 2)).sum(), max_levels)
    common = ranked.index[: max(usual, min((ranked >= _ROWS_TO_EMBED).sum(), max_levels + further))]
    return CategoryEncoder(
        name=seen.name,
        levels=sorted(common, key=_order),
        pools=len(common) < len(counts),
        rare=sorted(map(checksum, ranked.index[len(common) :][:_MOST_RARE_LEVELS])),
        gap_share=counts.get("", 0) / len(seen),
        pooled_share=ranked.iloc[len(common) :].sum() / len(seen),
    )


def _order(level: str) -> tuple[str, str]:
    """Sort levels by their value and then their spelling. Stored weights depend on this order."""
    return value_key(level), level
