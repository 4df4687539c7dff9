"""Keeps a search within its time limit."""

import math
import time


class Clock:
    """The time that a search has taken over all its starts, and its pace in this one."""

    def __init__(self, limit: float | None, spent: float) -> None:
        self._limit, self._zero = limit or math.inf, time.monotonic() - spent
        self._first_result: float | None = None
        self._since_first, self._pace = 0, 0.0

    @property
    def spent(self) -> float:
        return time.monotonic() - self._zero

    def note(self, trials: int) -> None:
        """Count trials that ended. The pace leaves out the first, and so the workers' start."""
        if self._first_result is None:
            self._first_result = self.spent
        else:
            self._since_first += trials
            self._pace = (self.spent - self._first_result) / self._since_first

    def has_time_for(self, trials: int) -> bool:
        return self.spent + self._pace * trials < self._limit
