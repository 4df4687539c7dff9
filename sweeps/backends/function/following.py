"""Follows a running trial: sends its curves to the driver, and says when it is pruned."""

import math
import time
from collections.abc import Sequence

from sweeps.backends.function.curves import Curves, Report
from sweeps.backends.packs import Interim, Pack
from sweeps.records import Goal, Outcome

_SECONDS_BETWEEN_CURVES = 10


class Following:
    def __init__(self, pack: Pack, number: int, goal: Goal, wanted: Sequence[str]) -> None:
        self._pack, self._number, self._goal = pack, number, goal
        self.curves = Curves(wanted)
        self._told, self._judged_epochs = time.monotonic(), 0.0

    @property
    def is_pruned(self) -> bool:
        return bool(self._pack.halving and self._number in self._pack.halving.pruned)

    def goes_on(self, report: Report) -> bool:
        """Take a report, and return False if the trial is to be stopped."""
        self.curves.add(report)
        latest = self.curves.latest(self._goal.metric)
        if latest is None or latest[0] <= self._judged_epochs:
            return not self.is_pruned
        self._judged_epochs, score = latest
        if time.monotonic() - self._told >= min(_SECONDS_BETWEEN_CURVES, self._pack.save_every):
            so_far = Outcome(state="pending", epochs=latest[0], series=self.curves.series())
            self._pack.tell(Interim({self._number: so_far}))
            self._told = time.monotonic()
        if self._pack.halving and math.isfinite(score):
            self._pack.halving.judge(latest[0], {self._number: self._goal.sign * score})
        return not self.is_pruned
