"""Notices a column that is mostly empty in new rows, and was not in the training rows."""

import math

# Format 1 recorded only that a column had gaps, so it may have had very many.
_UNKNOWN_SHARE = 0.8
_CHANCE = 1e-3


def gap_warning(name: str, gaps: int, rows: int, usual: float | None) -> str | None:
    """Warn of `gaps` among `rows`, unless chance could give them at the `usual` share."""
    share, expected = gaps / max(rows, 1), _UNKNOWN_SHARE if usual is None else usual
    if share <= max(0.5, expected + (1 - expected) / 3):
        return None
    # Chernoff's bound on the chance of so many gaps.
    if expected and share < 1:
        surprise = share * math.log(share / expected)
        surprise += (1 - share) * math.log((1 - share) / (1 - expected))
    else:
        surprise = -math.log(expected) if expected else math.inf
    if rows * surprise < -math.log(_CHANCE):
        return None
    before = "" if usual is None else f", against {usual:.0%} of the training rows"
    return f"Column {name!r} is empty in {gaps:,} of {rows:,} rows{before}. Fill it in if you can."
