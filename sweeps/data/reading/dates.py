"""Parses dates that are written as text, or stored as numbers."""

import re
import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from sweeps.data.spelling import is_missing
from sweeps.errors import BadInput

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T].*)?"
_NAMED_MONTH = rf"(?:\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d{{2,4}}(?: .*)?"
_YEAR_LAST = r"(?:\d\d?[-/]\d\d?[-/](?:\d\d)?\d\d|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d)(?: .*)?"
DATE = re.compile(f"{_YEAR_FIRST}|{_NAMED_MONTH}|{_YEAR_LAST}")
YEAR_LAST = re.compile(_YEAR_LAST)
_ZONE = r"(?i)(\d:\d\d[\d:.,]*(?: ?[ap]m)?|T\d+) ?(?:Z|UTC|GMT|[-+]\d).*"

_SECONDS_IN_A_DAY = 86_400
_SERIAL_OF_1970 = 25_569  # A spreadsheet counts days from the end of 1899.
_TEN_YEARS = 3653

Floats = NDArray[np.float64]


def find_day_first(columns: dict[str, pd.Series], earlier: bool | None) -> bool | None:
    """Tell whether the day comes first in dates, as dots or a first number above 12 show."""
    doubt = None
    for name, cells in columns.items():
        cells = cells.drop_duplicates()
        parts = cells.str.extract(r"^(\d\d?)(\D)(\d+)").dropna()
        first, second = parts[0].astype(int), parts[2].astype(int)
        if (parts[1] == ".").any() or (first > 12).any() or (second > 12).any():
            return bool((parts[1] == ".").any() or (first > 12).sum() > (second > 12).sum())
        if (first != second).any():
            doubt = (name, cells[parts.index].iloc[0])
    if doubt and earlier is None:
        raise BadInput(
            f"column {doubt[0]!r}: in dates such as {doubt[1]!r} either the day or the month could "
            "come first. Set data.day_first to true or false."
        )
    return earlier


def have_zones(column: pd.Series, missing: Collection[str]) -> bool:
    """Tell whether times that are written as text name their zone. Refuse a mixture."""
    texts = column.drop_duplicates()
    texts = texts[[not is_missing(text, missing) for text in texts.tolist()]]
    zoned = (texts.str.replace(_ZONE, "", regex=True) != texts).to_numpy()
    bare = texts[~zoned & texts.str.fullmatch(DATE.pattern).to_numpy(bool)]
    if zoned.any() and len(bare):
        raise BadInput(
            f"column {column.name!r}, row {bare.index[0]}: {bare.iloc[0]!r:.60} names no time "
            f"zone, and {texts[zoned].iloc[0]!r:.60} does. Give every time its offset, or none."
        )
    return bool(zoned.any())


def with_plain_offsets(column: pd.Series) -> pd.Series:
    """Write UTC-7 as -07, since the parser would take it for seven hours ahead of UTC."""
    column = column.str.replace(r"(?:UTC|GMT) ?([-+])(\d)\b", r"UTC\g<1>0\2", regex=True)
    return column.str.replace(r"(?:UTC|GMT) ?([-+]\d)", r"\1", regex=True)


def parse_dates(column: pd.Series, day_first: bool, missing: Collection[str]) -> pd.Series:
    """Convert a column of text to times in UTC, without a zone."""
    codes, texts = pd.factorize(column)
    texts = texts.where([not is_missing(text, missing) for text in texts.tolist()])
    times = _to_times(texts, day_first)
    lost = (times.isna() & texts.notna()).to_numpy()
    if texts.dropna().str.fullmatch(_YEAR_LAST).all():
        # The parser swaps day and month in silence where only that gives a date.
        written = pd.to_numeric(texts.str.extract(r"^(\d+)", expand=False))
        local = _to_times(texts.str.replace(_ZONE, r"\1", regex=True), day_first).dt
        parsed = local.day if day_first else local.month
        lost = lost | (texts.notna() & (written != parsed.to_numpy()))
    if lost.any():
        row = int(lost[codes].argmax())
        raise BadInput(
            f"column {column.name!r}, row {column.index[row]}: {column.iloc[row]!r:.60} is not "
            "a date like the others. Correct it, list it in data.missing, or check data.day_first."
        )
    return pd.Series(times.dt.tz_localize(None).to_numpy()[codes], column.index, name=column.name)


def _to_times(texts: pd.Index, day_first: bool) -> pd.Series:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        usual = guess_datetime_format(texts.dropna()[0], dayfirst=day_first) or "mixed"
        times = pd.Series(
            pd.to_datetime(texts, format=usual, dayfirst=day_first, errors="coerce", utc=True)
        )
        # Those that are written another way, such as midnight without its time, one by one.
        odd = (times.isna() & texts.notna()).to_numpy()
        times[odd] = pd.to_datetime(
            texts[odd], format="mixed", dayfirst=day_first, errors="coerce", utc=True
        ).as_unit(times.dt.unit)
    return times


def days_from_numbers(numbers: Floats, first: float, last: float, zoned: bool) -> Floats | None:
    """Read numbers as dates, in days since 1970, in the one way that fits the training rows.

    Those ran from the day `first` to `last`. Return None if no way fits, or several do.
    """
    known = ~np.isnan(numbers)
    fitting = [
        days
        for days in _readings(numbers, zoned)
        if not np.isnan(days[known]).any()
        and first - _TEN_YEARS <= np.median(days[known]) <= last + _TEN_YEARS
        # Too fine a unit puts any number at the start of 1970.
        and np.abs(days[known]).max() > 366
    ]
    return fitting[0] if len(fitting) == 1 else None


def _readings(numbers: Floats, zoned: bool) -> Iterator[Floats]:
    for in_a_second in (1, 1e3, 1e6, 1e9):
        yield numbers / (in_a_second * _SECONDS_IN_A_DAY)
    if zoned:  # The other readings give a time on a clock, in no known zone.
        return
    yield numbers - _SERIAL_OF_1970
    for digits, pattern in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
        if 10 ** (digits - 1) <= np.nanmedian(numbers) < 10**digits:
            texts = [f"{number:.0f}" for number in numbers]
            times = pd.to_datetime(texts, format=pattern, errors="coerce")
            yield ((times - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(np.float64)
