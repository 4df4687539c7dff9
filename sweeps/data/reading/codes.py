"""Tells codes, such as postal codes and long ids, from quantities, and keeps their digits."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from sweeps.data.reading.dtypes import EXACT_BELOW
from sweeps.data.reading.numbers import mostly_match
from sweeps.data.spelling import digits_of
from sweeps.errors import BadInput

_NAMES_A_CODE = re.compile(
    r"\b(?:(?:zip|post|postal|pin|area|bar)?(?<!of )code|zip|postal|plz|postleitzahl|cep|zcta|fips|"
    r"geoid|id|sku|ean|upc|gtin|isbn|naics|mcc|(?:phone|account|card) (?:number|no|nr))s?$"
    r"|\b(?:zip|zipcode|postcode|zcta|plz) ?\d$|^id |^(?:cod|code|codigo|código) postal$"
)
_NAMES_A_TIME = re.compile(r"time|date|stamp|epoch|\b(?:ts|at|ms|us|ns|day|week|month|year)\b")
_NUMERAL = re.compile(r"-?\d[\d\s,.'-]*(?:[eE]\+?\d+)?")
_WHOLE = re.compile(r"-?\d+(?:\.0+)?|\d+(?:[ -]\d+)|[\d.]+[eE]\+\d+")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+?(?:1[1-9]|[2-9]\d)")
_SINCE_1970 = re.compile(r"1\d{15}(?:\d{3})?")  # in microseconds or nanoseconds
_DIGITS_OF_AN_ID = 11
_ENOUGH_LONG_CODES = 10


def look_like_codes(name: str, sample: Sequence[str]) -> bool:
    """Tell whether a column of numerals holds codes, by its name, its zeros or its length."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    if _NAMES_A_TIME.search(words) or not mostly_match(sample, _NUMERAL):
        return False
    sample = [*map(digits_of, sample)]
    repeats = len(set(sample)) <= len(sample) / 2
    if _NAMES_A_CODE.search(words):
        return repeats or mostly_match(sample, _WHOLE)
    if not all(map(str.isdecimal, sample)):
        return False
    is_padded = any(text[0] == "0" and len(text) > 1 for text in sample)
    return is_padded or _are_long_ids(set(sample), repeats)


def _are_long_ids(texts: set[str], repeats: bool) -> bool:
    """Tell ids from large amounts and from times since 1970, which are round or seldom repeat."""
    floats = set(map(float, texts))
    if len(floats) < len(texts):
        return True
    if all(text.endswith("000") for text in texts):
        return False
    if max(floats) >= EXACT_BELOW:
        return repeats or not all(map(_SINCE_1970.fullmatch, texts))
    lengths = set(map(len, texts))
    return repeats and len(lengths) == 1 and min(lengths) >= _DIGITS_OF_AN_ID


def as_written(column: pd.Series) -> pd.Series:
    """Write typed numbers as text, with whole numbers as their digits and gaps empty."""
    return column.astype("str").str.removesuffix(".0").fillna("")


def refuse_rounded(name: str, texts: Collection[str]) -> None:
    """Refuse long codes that have been floats, which round different codes to the same one."""
    rounded = [text for text in texts if _ROUNDED.fullmatch(text)]
    digits = set(map(digits_of, texts))
    long = sorted(text for text in digits if text.isdecimal() and 2**53 < float(text) < 1e30)
    if len(long) >= _ENOUGH_LONG_CODES and all(int(text) == float(text) for text in long):
        rounded += long
    if rounded:
        raise BadInput(
            f"column {name!r}: codes such as {rounded[0]!r} have been stored as floating-point "
            "numbers, and have lost their last digits. Export the column as text. If the model "
            "can do without it, list it in data.drop."
        )
