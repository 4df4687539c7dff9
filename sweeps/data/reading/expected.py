"""Brings a column of new rows to the kind and the unit that it had in the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeps.data.reading.dates import days_from_numbers
from sweeps.data.reading.units import unit_key
from sweeps.errors import BadInput


@dataclass(frozen=True)
class Expected:
    """Describes a column of numbers or dates in the training rows. Dates are days since 1970."""

    low: float
    centre: float
    high: float
    unit: str = ""
    is_date: bool = False
    also_takes_dates: bool = False

    @property
    def takes_booleans(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def conform(
        self, name: str, column: pd.Series, unit: str, zoned: bool
    ) -> tuple[pd.Series, str | None]:
        """Convert a parsed column that had `unit`. Also return a warning, if a guess was made."""
        takes_dates = self.is_date or self.also_takes_dates
        if column.dtype.kind == "M" and not takes_dates and column.notna().any():
            raise BadInput(
                f"column {name!r} holds dates, and the training rows had numbers there, near "
                f"{self.centre:.0f}. Write it as they did."
            )
        if column.dtype.kind not in "iuf" or not (self.is_date or unit or self.unit):
            return column, None
        numbers = column.to_numpy(np.float64)
        if np.isnan(numbers).all():
            return column, None
        if self.is_date:
            return self._as_dates(name, column, zoned), None
        if unit and self.unit:
            if unit_key(unit) != unit_key(self.unit):
                raise BadInput(
                    f"column {name!r} is in {unit}, and the training rows were in {self.unit}. "
                    "Convert it."
                )
            return column, None
        # A spreadsheet stores 12% as 0.12.
        if unit == "%" or (
            self.unit == "%" and np.nanmax(np.abs(numbers)) <= max(self.high / 50, 1)
        ):
            middle = np.nanmedian(numbers)
            factor = min((1, 0.01 if unit else 100), key=lambda x: abs(x * middle - self.centre))
            return column * factor, (
                f"Column {name!r} has {'a' if unit else 'no'} % sign, unlike the training rows. "
                f"{middle:g}{unit} is taken to be their {factor * middle:g}{self.unit}."
            )
        if not unit:
            return column, None
        return column, (
            f"Column {name!r} is in {unit}, and the training rows named no unit. It is taken to be "
            "the same."
        )

    def _as_dates(self, name: str, column: pd.Series, zoned: bool) -> pd.Series:
        days = days_from_numbers(column.to_numpy(np.float64), self.low, self.high, zoned)
        if days is None or np.nanmax(np.abs(days)) > 1e5:
            example = "2024-12-31 09:30+01:00" if zoned else "2024-12-31"
            raise BadInput(
                f"column {name!r} held dates in the training rows, and it is not clear which date "
                f"{column.dropna().iloc[0]:.15g} means. Write dates as {example}."
            )
        times = pd.to_datetime(np.round(days * 86_400_000), unit="ms")
        return pd.Series(times, column.index, name=name)
