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
    """Records where the training rows' values lay. 98% of them lay within `usual`."""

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
    spread: Spread
    gap_share: float
    unit: str = ""
    is_date: bool = False
    also_takes_dates: bool = False  # New rows may give dates in place of these numbers.
    periods: list[float] = []  # for a date: cycles, in days, that get a sine and a cosine each

    @property
    def width(self) -> int:
        return (2 if self.flags_gaps else 1) + 2 * len(self.periods)

    @property
    def expected(self) -> Expected:
        low, high = self.spread.low, self.spread.high
        return Expected(low, self.centre, high, self.unit, self.is_date, self.also_takes_dates)

    def encode(self, cells: Cells, out: Inputs) -> None:
        values = cells.numbers()
        gaps = np.isnan(values)
        angles = [2 * np.pi * values / period for period in self.periods]
        trend = _compress_tails((values - self.centre) / self.scale)
        for place, part in enumerate([trend, *map(np.sin, angles), *map(np.cos, angles)]):
            out[:, place] = np.where(gaps, 0, part)
        if self.flags_gaps:
            out[:, -1] = gaps

    def warning(self, cells: Cells) -> str | None:
        """Warn if new rows are mostly empty, or lie far from the training rows."""
        values = cells.numbers()
        known = values[~np.isnan(values)]
        usual_gaps = self.gap_share if self.flags_gaps else 0
        if empty := gap_warning(self.name, len(values) - len(known), len(values), usual_gaps):
            return empty
        far = self._far(known)
        if not len(far):
            return None
        low, high = map(self._text, self.spread.usual)
        return (
            f"Column {self.name!r} is far out of range in {len(far):,} of {len(values):,} rows, "
            f"such as {self._text(far[0])}. The training rows mostly ran from {low} to {high}. "
            "Check its unit and how it is written."
        )

    def _far(self, values: Floats) -> Floats:
        """Return the values that are out of range, if most are or some are wildly so."""
        spread = self.spread
        span = spread.high - spread.low or self.scale

        def beyond(low: float, high: float, margin: float) -> Floats:
            return values[(values < low - margin) | (values > high + margin)]

        # New rows usually have later dates than any before them.
        margin = max(span, 366) if self.is_date else 2 * self.scale
        far = beyond(spread.low, spread.high, margin)
        if not self.is_date and len(values) >= _ENOUGH_ROWS:
            far = beyond(*spread.usual, 0)
        if len(far) > len(values) / 2:
            return far
        return beyond(spread.low, spread.high, _FAR_SPANS * max(span, margin))

    def _text(self, value: float) -> str:
        if self.is_date and abs(value) < 1e5:
            return f"{pd.Timestamp(value, unit='D'):%Y-%m-%d}"
        return f"{value:.6g}"


def _compress_tails(z: Floats) -> Floats:
    far = np.abs(z) > TAIL
    z[far] = np.sign(z[far]) * (TAIL + np.log1p(np.abs(z[far]) - TAIL))
    return z
