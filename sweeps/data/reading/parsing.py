"""Parses numbers and dates as people write them, so that a column has a type or is plain text."""

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from sweeps.data.columns.cells import MISSING_MARKS, MOSTLY
from sweeps.data.reading.table import Notation, Table
from sweeps.errors import BadInput
from sweeps.spec.schema import Reading

_SAMPLE = 2000
_SPACES = " \u00a0\u202f'’"
_THOUSANDS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}  # by the decimal mark
_NUMBERS = {
    mark: rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)(?:[{mark}]\d*)?"
    rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, groups in _THOUSANDS.items()
}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T].*)?"
_NAMED_MONTH = rf"(?:\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d{{2,4}}(?: .*)?"
_YEAR_LAST = r"(?:\d\d?[-/]\d\d?[-/](?:\d\d)?\d\d|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d)(?: .*)?"


@dataclass(frozen=True)
class ParseRules:
    """Names the columns that are not parsed as usual, and the values that count as missing."""

    unparsed: Collection[str] = ()  # These stay as they are spelt.
    targets: Collection[str] = ()  # These stay text, but with their numbers made plain.
    missing: Collection[str] = ()


def parse_table(table: Table, reading: Reading, rules: ParseRules, earlier: Notation) -> Table:
    """Convert columns of text to numbers and dates. `earlier` decides what is ambiguous here."""
    columns = dict(normalize_types(table.cells).items())
    samples = {
        name: sample
        for name, column in columns.items()
        if column.dtype == "str" and name not in rules.unparsed
        if len(sample := _drop_missing(column.iloc[:: len(column) // _SAMPLE + 1], rules.missing))
    }
    decimal = reading.decimal or _find_decimal_mark(samples, earlier.decimal, table.delimiter)
    day_first = reading.day_first
    for name, sample in samples.items():
        if _mostly_match(sample, _NUMBERS[decimal or "."]):
            columns[name] = _parse_numbers(
                columns[name], decimal or ".", rules, name in rules.targets
            )
    dates = [
        n
        for n, s in samples.items()
        if n not in rules.targets and _mostly_match(s, f"{_YEAR_FIRST}|{_NAMED_MONTH}|{_YEAR_LAST}")
    ]
    year_last = {
        n: _drop_missing(columns[n], rules.missing)
        for n in dates
        if _mostly_match(samples[n], _YEAR_LAST)
    }
    if day_first is None:
        day_first = _find_day_first(year_last, earlier.day_first)
    for name in dates:
        columns[name] = _parse_dates(
            columns[name], bool(day_first) and name in year_last, rules.missing
        )
    arrays = {name: column.array for name, column in columns.items()}
    cells = pd.DataFrame(arrays, index=table.cells.index, copy=False)
    return replace(table, cells=cells, notation=Notation(decimal=decimal, day_first=day_first))


def normalize_types(table: pd.DataFrame) -> pd.DataFrame:
    """Make each column NumPy numbers, times without a zone, or text in which a gap is empty."""
    table = table.rename(columns=lambda name: str(name).strip())
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise BadInput(f"more than one column is named {repeated[0]!r}. Rename one.")
    return pd.DataFrame(
        {name: _normalize_type(column).array for name, column in table.items()},
        index=table.index,
        copy=False,
    )


def _normalize_type(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iuf":
        nullable = isinstance(column.dtype, pd.api.extensions.ExtensionDtype)
        return column.astype(float) if nullable else column
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    if column.dtype == "str":
        padded = (
            column.hasnans or column.str.startswith(" ").any() or column.str.endswith(" ").any()
        )
        return column.fillna("").str.strip() if padded else column
    return column.astype(object).where(column.notna(), "").map(str).astype("str").str.strip()


def _is_missing(column: pd.Series, missing: Collection[str]) -> pd.Series:
    return column.str.lower().isin(["", *MISSING_MARKS]) | column.isin(list(missing))


def _drop_missing(column: pd.Series, missing: Collection[str]) -> pd.Series:
    return column[~_is_missing(column, missing)]


def _mostly_match(sample: pd.Series, pattern: str) -> bool:
    return bool(sample.str.fullmatch(f"(?:{pattern})").mean() > MOSTLY)


def _find_decimal_mark(
    samples: dict[str, pd.Series], earlier: str | None, delimiter: str | None
) -> str | None:
    """Find the decimal mark from a cell such as 1,5 or 1.234,5. It is None if no cell has one."""
    proofs, doubts = {}, []
    for name, sample in samples.items():
        if not sample.str.contains("[.,]").any():
            continue
        fits = {mark: sample.str.fullmatch(pattern) for mark, pattern in _NUMBERS.items()}
        for mark, other in (".,", ",."):
            if fits[mark].mean() > MOSTLY and (only := sample[fits[mark] & ~fits[other]]).size:
                proofs[mark] = f"{only.iloc[0]!r} in the column {name!r}"
        if (both := fits["."] & fits[","]).mean() > MOSTLY:
            doubts += [(name, cell) for cell in sample[both & sample.str.contains("[.,]")][:1]]
    if len(proofs) == 2:
        raise BadInput(
            f"{proofs['.']} has a decimal point, and {proofs[',']} a decimal comma. Write both "
            "alike, or list one in data.categorical; data.decimal names the file's mark."
        )
    if proofs or not doubts:
        return next(iter(proofs), None)
    if delimiter == "," and not any("," in cell for _, cell in doubts):
        return "."
    for name, cell in doubts:
        if earlier is None and ("," in cell or delimiter == ";"):
            raise BadInput(
                f"column {name!r}: {cell!r} could have a decimal mark or a thousands separator. "
                'Set data.decimal to "." or ",".'
            )
    return earlier or "."


def _parse_numbers(column: pd.Series, mark: str, rules: ParseRules, keep_text: bool) -> pd.Series:
    """Convert a column to numbers. If a cell is no number it stays text, to be reported later."""
    plainly = mark == "." and not keep_text
    if (
        plainly
        and (numbers := _to_floats(column.mask(column.isin(["", *rules.missing])))) is not None
    ):
        return numbers
    gaps = _is_missing(column, rules.missing)
    if plainly and (numbers := _to_floats(column.mask(gaps))) is not None:
        return numbers
    plain = (
        column.str.replace(_THOUSANDS[mark], "", regex=True)
        .str.replace(mark, ".")
        .str.replace("−", "-")
    )
    column = plain.where(column.str.fullmatch(_NUMBERS[mark]) & ~gaps, column)
    return column if keep_text or (numbers := _to_floats(column.mask(gaps))) is None else numbers


def _to_floats(column: pd.Series) -> pd.Series | None:
    try:
        values = pa.array(column).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return pd.Series(values, column.index, name=column.name, copy=False)


def _find_day_first(columns: dict[str, pd.Series], earlier: bool | None) -> bool | None:
    """Tell whether the day comes first in dates, as dots or a first number above 12 show."""
    doubt = None
    for name, cells in columns.items():
        parts = cells.drop_duplicates().str.extract(r"^(\d+)(\D)(\d+)").dropna()
        first, second = parts[0].astype(int), parts[2].astype(int)
        if (parts[1] == ".").any() or (first > 12).any() or (second > 12).any():
            return bool((parts[1] == ".").any() or (first > 12).sum() > (second > 12).sum())
        doubt = (name, cells.iloc[0]) if (first != second).any() else doubt
    if doubt and earlier is None:
        raise BadInput(
            f"column {doubt[0]!r}: in dates such as {doubt[1]!r} either the day or the month could "
            "come first. Set data.day_first to true or false."
        )
    return earlier


def _parse_dates(column: pd.Series, day_first: bool, missing: Collection[str]) -> pd.Series:
    codes, texts = pd.factorize(column.mask(_is_missing(column, missing)), use_na_sentinel=False)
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
    lost = (times.isna() & texts.notna()).to_numpy()
    if texts.dropna().str.fullmatch(_YEAR_LAST).all():
        # The parser swaps day and month in silence where only that gives a date.
        written = pd.to_numeric(texts.str.extract(r"^(\d+)", expand=False))
        lost = lost | (
            texts.notna() & (written != (times.dt.day if day_first else times.dt.month).to_numpy())
        )
    if lost.any():
        row = int(lost[codes].argmax())
        raise BadInput(
            f"column {column.name!r}, row {column.index[row]}: {column.iloc[row]!r:.60} is not "
            "a date like the others. Correct it, list it in data.missing, or check data.day_first."
        )
    return pd.Series(times.dt.tz_localize(None).to_numpy()[codes], column.index, name=column.name)
