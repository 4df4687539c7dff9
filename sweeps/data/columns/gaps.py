"""Notices when most new rows of a column are empty or rare, and the training rows were not."""

import math

# Format 1 recorded only that a column had gaps, so it may have had very many.
_UNKNOWN_SHARE = 0.8
_CHANCE = 1e-3


def gap_warning(name: str, gaps: int, rows: int, usual: float | None) -> str | None:
    if not are_too_many(gaps, rows, _UNKNOWN_SHARE if usual is None else usual):
        return None
    before = "" if usual is None else f", against {usual:.0%} of the training rows"
    return f"Column {name!r} is empty in {gaps:,} of {rows:,} rows{before}. Fill it in if you can."


def are_too_many(count: int, rows: int, usual: float) -> bool:
    """Tell whether `count` is most of the rows, and more than chance gives at the `usual` share."""
    if (share := count / max(rows, 1)) <= max(0.5, usual + (1 - usual) / 3):
        return False
    if not usual:
        return True
    # Chernoff's bound on the chance of so many.
    surprise = share * math.log(share / usual)
    if share < 1:
        surprise += (1 - share) * math.log((1 - share) / (1 - usual))
    return rows * surprise >= -math.log(_CHANCE)
