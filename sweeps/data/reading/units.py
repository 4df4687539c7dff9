"""Takes a unit or a currency off a column of numbers, such as 12kg, USD 12.50 or 5%."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import iso4217

from sweeps.data.spelling import MOSTLY, is_missing
from sweeps.errors import BadInput

# Letters before a number usually make a code, such as INV 1234. So only currencies count there.
_CURRENCIES = {currency.code for currency in iso4217.Currency if currency.exponent is not None}
_CURRENCIES -= {"CHE", "CHW", "COU", "USN"}  # These are funds, and more often start a code.
_CURRENCIES |= {"ANG", "BGN", "HRK", "BTC", "ETH", "RMB", "Rs", "Rp", "RM", "kr", "Kr", "Fr", "zł"}
_SYMBOLS = "$¢£¤¥\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uff04\uffe1\uffe5"
_CURRENCY = rf"[A-Z]{{0,3}}[{_SYMBOLS}]|(?:{'|'.join(sorted(_CURRENCIES))})\.?"
_SIGN = "[-+−]?"
_CELL = re.compile(
    rf"(?P<open>\()?(?P<sign>{_SIGN})(?P<before>{_CURRENCY}|%)?\s?(?P<late_sign>{_SIGN})"
    r"(?P<number>(?:\d(?:[\d.,'’ \u00a0\u202f]*\d)?|[.,]\d+)(?:[eE][-+]?\d+)?)\s?"
    rf"(?P<after>(?:[^\W\d_]|[{_SYMBOLS}%‰°℃℉\"\u2032\u2033/])"
    rf"(?:[^\W\d_]|[{_SYMBOLS}°/·.^ ]){{0,15}}[23]?)?"
    r"(?(open)\))"
)
_NO_UNITS = frozenset({"st", "nd", "rd", "th", "am", "pm"})
_FEW_VALUES = 10
_FEW_UNITS = 8


def split_unit(text: str) -> tuple[str, str] | None:
    """Return a cell's number and its unit, which may be empty. Brackets are a minus sign."""
    found = _CELL.fullmatch(text)
    if not found or (found["after"] or "").lower() in _NO_UNITS:
        return None
    sign = "-" if found["open"] else found["sign"] + found["late_sign"]
    return sign + found["number"], (found["before"] or "") + (found["after"] or "")


def unit_key(unit: str) -> str:
    """Ignore the case and the plural, but keep milli apart from mega."""
    unit = unicodedata.normalize("NFKC", unit).replace(" ", "").rstrip(".")
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    return unit[0] + unit[1:].casefold() if unit[1:] and unit[0] == "M" else unit.casefold()


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def have_units(sample: Sequence[str]) -> bool:
    """Tell whether the cells are amounts with a unit, and not labels that start with a digit."""
    parts = {text: split_unit(text) for text in set(sample)}
    if sum(parts[text] is not None for text in sample) <= MOSTLY * len(sample):
        return False
    units = {unit_key(part[1]) for part in parts.values() if part and not _is_bare_zero(*part)}
    if len(units) <= 1:
        return any(units)
    are_seats = {"a", "b"} <= units and all(len(unit) <= 1 for unit in units)  # 12A, 12B
    return len(parts) > _FEW_VALUES and len(units) <= _FEW_UNITS and not are_seats


def strip_unit(
    name: str, texts: Sequence[str], missing: Collection[str], bare_fits: bool
) -> tuple[list[str], str]:
    """Return the texts without their unit, and the unit. Refuse a mixture of units.

    With `bare_fits`, a number without a unit is taken to have that of the others.
    """
    bare = []
    examples: dict[str, tuple[str, str]] = {}
    for text in texts:
        parts = None if is_missing(text, missing) else split_unit(text)
        number, unit = parts or (text, "")
        bare.append(number)
        if parts and (unit or not (bare_fits or _is_bare_zero(number, unit))):
            examples.setdefault(unit_key(unit), (text, unit))
    if len(examples) > 1:
        (first, _), (second, _), *_ = examples.values()
        raise BadInput(
            f"column {name!r}: {first!r} and {second!r} have different units. Convert them to one "
            "unit or, if they are labels, list the column in data.categorical."
        )
    return bare, next((unit for _, unit in examples.values()), "")


def _is_bare_zero(number: str, unit: str) -> bool:
    return not unit and not number.strip("0.,")
