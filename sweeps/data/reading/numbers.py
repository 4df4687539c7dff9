"""Parses numbers as people write them, with either decimal mark and any thousands separator."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.data.spelling import MISSING_MARKS, MOSTLY, alike, is_number, value_key
from sweeps.errors import BadInput

_SPACES = " \u00a0\u202f'’"
_THOUSANDS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}  # by the decimal mark
_INDIAN = {".": r"|[1-9]\d?(?:,\d\d)+,\d{3}", ",": ""}  # such as 1,20,000
NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+{_INDIAN[mark]})(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, groups in _THOUSANDS.items()
}
_CELLS_AT_ONCE = 100_000
_FEW_PADDED_CODES = 50
_FEW_DOTTED_CODES = 20
_MOST_DOTTED_CODES = 200


def mostly_match(sample: Sequence[str], pattern: re.Pattern[str]) -> bool:
    return sum(map(bool, map(pattern.fullmatch, sample))) > MOSTLY * len(sample)


def are_codes(sample: Sequence[str]) -> bool:
    """Tell whether cells that could be numbers are labels, such as 007, or 1.1 beside 1.10."""
    texts = set(sample)
    if all(map(str.isdecimal, texts)):
        padded = any(text[0] == "0" and len(text) > 1 for text in texts)
        merged = padded and len({text.lstrip("0") for text in texts}) < len(texts)
        return merged or (padded and len(texts) <= _FEW_PADDED_CODES)
    return len(texts) <= _FEW_DOTTED_CODES and bool(merged_decimals(sample))


def merged_decimals(sample: Sequence[str]) -> list[str]:
    """Find two spellings of one decimal, such as 1.1 and 1.10, if the cells could be labels."""
    texts = set(sample)
    if len(texts) > _MOST_DOTTED_CODES:
        return []
    groups = alike(sorted(filter(is_number, texts)), value_key).items()
    return next((spelt for value, spelt in groups if "." in value and len(spelt) > 1), [])


def find_decimal_mark(
    samples: Mapping[str, Sequence[str]],
    earlier: str | None,
    delimiter: str | None,
    money: Collection[str] = (),
) -> str | None:
    """Find the decimal mark from a cell such as 1,5 or 1.234,5. It is None if no cell has one."""
    proofs = {}
    doubts = []
    for name, sample in samples.items():
        joined = "".join(sample)
        if "." not in joined and "," not in joined:
            continue
        fits = {mark: set(filter(pattern.fullmatch, sample)) for mark, pattern in NUMBERS.items()}
        for mark, other in (".,", ",."):
            only = fits[mark] - fits[other]
            if only and _mostly_in(sample, fits[mark]):
                proofs[mark] = f"{next(x for x in sample if x in only)!r} in the column {name!r}"
        both = fits["."] & fits[","]
        if _mostly_in(sample, both):
            doubts += [(name, x) for x in sample if x in both and ("." in x or "," in x)][:1]
    if len(proofs) == 2:
        raise BadInput(
            f"{proofs['.']} has a decimal point, and {proofs[',']} a decimal comma. Write both "
            "alike, or list one in data.categorical; data.decimal names the file's mark."
        )
    if proofs or not doubts:
        return next(iter(proofs), None)
    if delimiter == "," and not any("," in cell or name in money for name, cell in doubts):
        return "."
    for name, cell in doubts:
        # Money seldom has three decimals, so $1,200 is plain, and €1.200 is the doubtful one.
        if earlier is None and (delimiter == ";" or ("," in cell) != (name in money)):
            raise BadInput(
                f"column {name!r}: {cell!r} could have a decimal mark or a thousands separator. "
                'Set data.decimal to "." or ",".'
            )
    return earlier or "."


def _mostly_in(sample: Sequence[str], texts: set[str]) -> bool:
    return sum(map(texts.__contains__, sample)) > MOSTLY * len(sample)


def to_floats(texts: pa.Array, missing: Collection[str]) -> NDArray[np.float64] | None:
    """Convert plain numbers, with NaN for gaps. Return None if any cell is something else."""
    for marks in ((), MISSING_MARKS):
        gaps = pc.is_in(texts, pa.array(["", *missing], texts.type))
        if marks:  # Most columns have none, and lower case is slow.
            gaps = pc.or_(gaps, pc.is_in(pc.utf8_lower(texts), pa.array(marks, texts.type)))
        try:
            numbers = pc.if_else(gaps, None, texts).cast(pa.float64())
        except pa.ArrowInvalid:
            continue
        return numbers.to_numpy(zero_copy_only=False)
    return None


def made_plain(
    columns: Sequence[pa.Array], mark: str, missing: Collection[str]
) -> Iterator[pa.Array]:
    """Write each column's numbers as a program would, and leave its other cells as they are."""
    rows = len(columns[0]) if columns else 1
    # Short columns go together, since each pattern takes a while to compile.
    step = _CELLS_AT_ONCE // rows + 1
    for start in range(0, len(columns), step):
        texts = pa.concat_arrays(columns[start : start + step])
        plain = pc.replace_substring_regex(texts, _THOUSANDS[mark], "")
        plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-")
        is_number = pc.and_not(
            pc.match_substring_regex(texts, f"^(?:{NUMBERS[mark].pattern})$"),
            pc.is_in(texts, pa.array(list(missing), texts.type)),
        )
        texts = pc.if_else(is_number, plain, texts)
        yield from (texts[first : first + rows] for first in range(0, len(texts), rows))
