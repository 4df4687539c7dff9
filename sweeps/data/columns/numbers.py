"""Encodes a column of numbers or dates, and notices new rows that are unlike the training rows."""

from typing import Literal

import numpy as np
import pandas as pd

from sweeps.data.arrays import Inputs
from sweeps.data.columns.cells import Cells, Floats
from sweeps.data.columns.gaps import gap_warning
from sweeps.data.reading.expected import Expected
from sweeps.records import Record

# Beyond this many deviations a value grows only as its logarithm.
TAIL = 4.0
_ENOUGH_ROWS = 20
_FAR_SPANS = 10


class Spread(Record):
    """Where the training rows' values lay. 98% of them lay within `usual`."""

    low: float
    high: float
    usual: tuple[float, float]


class NumberEncoder(Record):
    """Standardizes numbers. A gap becomes the centre, and is flagged if training rows had gaps."""

    kind: Literal["number"] = "number"
    name: str
    centre: float
    scale: float
    flags_gaps: bool
    periods: list[float] = []  # for a date: cycles, in days, that get a sine and a cosine each
    # Format 1 lacks these.
    unit: str = ""
    is_date: bool = False
    spread: Spread | None = None
    gap_share: float | None = None

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps + 2 * len(self.periods)

    @property
    def expected(self) -> Expected:
        low, high = self.centre - TAIL * self.scale, self.centre + TAIL * self.scale
        if self.spread:
            low, high = self.spread.low, self.spread.high
        # Format 1 marks a date only by its cycles, and dates within a few days have none.
        is_date = self.is_date if self.spread else bool(self.periods) or None
        return Expected(low, self.centre, high, self.unit, is_date)

    def encode(self, cells: Cells, out: Inputs) -> None:
        values = cells.numbers()
        gaps, angles = np.isnan(values), [2 * np.pi * values / period for period in self.periods]
        parts = [
            _compress_tails((values - self.centre) / self.scale),
            *map(np.sin, angles),
            *map(np.cos, angles),
        ]
        for place, part in enumerate(parts):
            out[:, place] = np.where(gaps, 0, part)
        if self.flags_gaps:
            out[:, -1] = gaps

    def warning(self, cells: Cells) -> str | None:
        """Warn if new rows are mostly empty, or lie far from the training rows."""
        values = cells.numbers()
        known, usual_gaps = values[~np.isnan(values)], self.gap_share if self.flags_gaps else 0
        if empty := gap_warning(self.name, len(values) - len(known), len(values), usual_gaps):
            return empty
        if not len(far := self._far(known)):
            return None
        seen = f"lay around {self._text(self.centre)}"
        if self.spread:
            seen = "mostly ran from {} to {}".format(*map(self._text, self.spread.usual))
        return (
            f"Column {self.name!r} is far out of range in {len(far):,} of {len(values):,} rows, "
            f"such as {self._text(far[0])}. The training rows {seen}. Check its unit and how it "
            "is written."
        )

    def _far(self, values: Floats) -> Floats:
        """Return the values that are out of range, if most are or some are wildly so."""
        expected = self.expected
        span = expected.high - expected.low or self.scale

        def beyond(low: float, high: float, margin: float) -> Floats:
            return values[(values < low - margin) | (values > high + margin)]

        # New rows usually have later dates than any before them.
        margin = max(span, 366) if expected.is_date else 2 * self.scale
        far = beyond(expected.low, expected.high, margin)
        if self.spread and not expected.is_date and len(values) >= _ENOUGH_ROWS:
            far = beyond(*self.spread.usual, 0)
        if len(far) > len(values) / 2:
            return far
        wild = _FAR_SPANS * max(span, margin) if self.spread else np.inf
        return beyond(expected.low, expected.high, wild)

    def _text(self, value: float) -> str:
        if self.expected.is_date and abs(value) < 1e5:
            return f"{pd.Timestamp(value, unit='D'):%Y-%m-%d}"
        return f"{value:.6g}"


def _compress_tails(z: Floats) -> Floats:
    far = np.abs(z) > TAIL
    z[far] = np.sign(z[far]) * (TAIL + np.log1p(np.abs(z[far]) - TAIL))
    return z
