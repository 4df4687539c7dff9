"""Reads the value that follows a metric's name in a printed line: all of it, or none."""

import math
import re

_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE)
# As in tensor([0.41]) and np.float64(0.41).
_OPENING = re.compile(r"""["']?(?:[A-Za-z<][\w.:]*\()?(?P<list>[\[(]*)\s*""")
_MISSING = re.compile(r"(?i)(?:<?n/?a>?|null|none|nil|missing|undefined|--?|\?)(?![\w.>-])|$")
# All that could belong to the number, so that a spelling that is not known here is noticed.
_TOKEN = re.compile(
    r"[-+]?(?:nan\b|inf(?:inity)?\b|\.?\d"
    r"(?:\w|[.,'’/:^×\u00a0\u2009\u202f](?=\d)|(?<=\d[ed])[-+](?=\d)|\.(?=e[-+]?\d)"
    r"| ?[x×*] ?10(?=\^|\*\*|[⁻⁰¹²³⁴⁵⁶⁷⁸⁹])| *-+> *\d)*)",
    re.IGNORECASE,
)
_SPACED = re.compile(r"[-+]?\d{1,3}(?: \d{3})+(?![\w/%])(?:[.,]\d+)?")
_GROUPED = re.compile(
    r"(?P<whole>[-+]?[1-9]\d{0,2}(?P<mark>[,.'’_ \u00a0\u2009\u202f])(?:\d{2,3}(?P=mark))*\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)


class Unreadable(ValueError):
    """The value starts as a number, and cannot be read as one beyond doubt."""


def read_value(text: str, has_decimal_points: bool) -> tuple[float, str] | None:
    """Read the start of `text`, and return the value with its spelling. None is for other words.

    A missing value and a list are NaN. `has_decimal_points` says that the script has printed a
    number such as 0.5, so that 1,204 is over a thousand.
    """
    opening = _OPENING.match(text)
    assert opening
    rest = text[opening.end() :].replace("−", "-")
    found = _SPACED.match(rest) or _TOKEN.match(rest)
    if opening["list"]:
        item = _PLAIN.match(rest)
        if item and re.match(r"\s*[\])]", rest[item.end() :]):
            return float(item[0]), item[0]
        return (math.nan, "nan") if found or "[" in opening["list"] else None
    if found:
        return _number(found[0], has_decimal_points), found[0]
    return (math.nan, "nan") if _MISSING.match(rest) else None


def _number(token: str, has_decimal_points: bool) -> float:
    fortran = re.sub(r"(?<=\d)[dD](?=[-+]\d)", "e", token)
    if _PLAIN.fullmatch(fortran):
        return float(fortran)
    grouped = _GROUPED.fullmatch(token)
    if grouped:
        could_be_two = grouped["mark"] == " " and not grouped["fraction"]
        could_be_decimal = _DECIMAL_COMMA.fullmatch(token) and not has_decimal_points
        if could_be_two or could_be_decimal:
            raise Unreadable(token)
        return float(f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['fraction'] or 0}")
    if _DECIMAL_COMMA.fullmatch(token):
        return float(token.replace(",", "."))
    raise Unreadable(token)
