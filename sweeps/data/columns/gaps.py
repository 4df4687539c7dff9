"""Notices when most new rows of a column are empty or rare, and the training rows were not."""

_CHANCE = 1e-3


def gap_warning(name: str, gaps: int, rows: int, usual: float) -> str | None:
    if not are_too_many(gaps, rows, usual):
        return None
    return (
        f"Column {name!r} is empty in {gaps:,} of {rows:,} rows, against {usual:.0%} that the "
        "model expects. Fill it in if you can."
    )


def are_too_many(count: int, rows: int, usual: float) -> bool:
    """Tell whether `count` is most of the rows, and more than chance gives at the `usual` share."""
    if count <= rows * max(0.5, usual + (1 - usual) / 3):
        return False
    from scipy.stats import binom  # It is slow to import, and seldom needed.

    return bool(binom.sf(count - 1, rows, usual) <= _CHANCE)
