"""Follows a running trial: sends its curves to the driver, and says when it is pruned."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sweeps.backends.function.arrays import Arrays, BadPredictions
from sweeps.backends.function.curves import Curves, Report
from sweeps.backends.function.resuming import journal_line
from sweeps.backends.packs import Interim, Pack
from sweeps.records import Goal, Outcome

_SECONDS_BETWEEN_CURVES = 10


class Following:
    def __init__(
        self, pack: Pack, number: int, goal: Goal, wanted: Sequence[str], journal: IO[str]
    ) -> None:
        self._journal = journal
        self._yielded: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._returned: Arrays = {}
        self._pack, self._number, self._goal = pack, number, goal
        self.curves = Curves(wanted)
        self._told, self._judged_epochs = time.monotonic(), 0.0

    @property
    def is_pruned(self) -> bool:
        return bool(self._pack.halving and self._number in self._pack.halving.pruned)

    def add_arrays(self, arrays: Arrays, is_epoch: bool) -> None:
        """Take the predictions that a function has yielded for one epoch, or has returned."""
        if not is_epoch:
            self._returned = arrays
            return
        for name, array in arrays.items():
            self._yielded[name].append(array)

    def arrays(self) -> Arrays:
        """Return a function's predictions. Those that it has yielded get an axis of epochs."""
        arrays = {}
        for name, epochs in self._yielded.items():
            if len({array.shape for array in epochs}) > 1:
                raise BadPredictions(f"its {name} have another shape in each epoch.")
            if not name.endswith("targets"):
                arrays[name] = np.stack(epochs) if len(epochs) > 1 else epochs[0]
            elif all(np.array_equal(array, epochs[0], equal_nan=True) for array in epochs[1:]):
                arrays[name] = epochs[0]
            else:
                raise BadPredictions(
                    f"its {name} differ between epochs. Do not shuffle those rows."
                )
        return arrays | dict(self._returned)

    def goes_on(self, report: Report) -> bool:
        """Take a report, and return False if the trial is to be stopped."""
        self.curves.add(report)
        self._journal.write(journal_line(report))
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
