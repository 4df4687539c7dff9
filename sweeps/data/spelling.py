"""Says which spellings mark a missing value, and which spellings may mean the same."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from sweeps.errors import BadInput, listing

MISSING_MARKS = frozenset(
    {"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
# A column is of a kind if more than this share of its cells are. The rest are then faults.
MOSTLY = 0.9
TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "1"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "0"),
}

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,.'\s]\d{3})+")
_ORDINARY_WIDTH = {0xA0: " ", 0x3000: " "} | {x + 0xFEE0: chr(x) for x in range(0x21, 0x7F)}
_TYPEWRITER = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[\s_-]+(?=\w)|\s+")


def is_missing(text: str, missing: Collection[str] = ()) -> bool:
    return not text or text.lower() in MISSING_MARKS or text in missing


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def exact_key(text: str) -> str:
    """Return a label as it is written. Only true and false are the same in any case."""
    text = text if text.isascii() else text.translate(_ORDINARY_WIDTH)
    return text.lower() if text.lower() in ("true", "false") else unicodedata.normalize("NFC", text)


def value_key(text: str) -> str:
    """Return what is left of a label once a program has read it as a number: 01 and 1.0 are 1."""
    number = float(text) if _NUMBER.fullmatch(text) else math.nan
    # Longer digit strings are identifiers, which a float would round together.
    if abs(number) < 1e15:
        return f"{number + 0.0:.15g}"
    return unicodedata.normalize("NFKC", exact_key(text))


def loose_key(text: str) -> str:
    """Ignore also the case, curly quotes, what parts words, a decimal comma and a final stop."""
    key = value_key(re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", text)).casefold()
    key = key.translate(_TYPEWRITER)
    return _BETWEEN_WORDS.sub(" ", key).rstrip(". \0") or key


def digits_of(text: str) -> str:
    """Return a code without the thousands separators or the .0 that a program has given it."""
    return re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text.removesuffix(".0")


def alike(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """Group the texts by their key."""
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return dict(groups)


def respell(given: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each given text that is not known to the one known text that it can mean, if any."""
    unknown = set(given).difference(known)
    if not unknown:
        return {}
    if len({*map(value_key, known)}) < len(known):
        # The known texts tell numbers of equal value apart, so another spelling is another code.
        unknown = {text for text in unknown if not is_number(text)}
    found: dict[str, list[str]] = {}
    for key in _keys_for(known):
        groups = alike(known, key)
        found |= {x: groups[key(x)] for x in unknown - found.keys() if key(x) in groups}
    return {text: meanings[0] for text, meanings in found.items() if len(meanings) == 1}


def _keys_for(known: Collection[str]) -> Iterator[Callable[[str], str]]:
    yield from (value_key, loose_key)
    yield lambda text: re.sub(r"^0+(?=\d+$)", "", digits_of(text))
    if all(loose_key(text) in TRUTH for text in known if text):
        yield lambda text: TRUTH.get(loose_key(text), text)
    if "None" in known:  # pandas reads it as a gap.
        yield lambda text: text or "None"


def find_columns(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Map each wanted name to its column: that of the name, or the only one that is spelt alike."""
    wanted = list(wanted)
    names = set(present)
    found = {name: name for name in wanted if name in names}
    if len(found) == len(set(wanted)):
        return found
    groups = alike((name for name in present if name not in found), loose_key)
    for name in (name for name in wanted if name not in found):
        columns = groups.get(loose_key(name), [])
        if len(columns) > 1:
            raise BadInput(
                f"{name!r} could be any of the columns {listing(map(repr, columns))}. "
                "Spell it exactly as one of them."
            )
        if columns:
            found[name] = columns[0]
    return found
