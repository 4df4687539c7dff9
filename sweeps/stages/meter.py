"""Measures what a sweep spends while it runs: trainings, time, and what is lost to a kill."""

import math
import statistics
import time
from collections import deque

from sweeps.backends.packs import Pack
from sweeps.errors import SweepFailed
from sweeps.ledger.database import Ledger
from sweeps.records.wording import counted, duration_text
from sweeps.report.progress import Progress

_REMEMBERED = 32
# A worker's first training includes its start, which matters only beside a shorter one than this.
_LONG_SECONDS = 60


class Meter:
    def __init__(self, ledger: Ledger, progress: Progress) -> None:
        self._ledger, self._progress = ledger, progress
        status = ledger.status()
        self._spending = status.spending
        self._zero = time.monotonic() - status.spending.seconds
        self.limit = status.start.spec.budget.time
        self._running: dict[str, tuple[float, int]] = {}  # When each pack began, and its trainings.
        self._durations: deque[float] = deque(maxlen=_REMEMBERED)  # Of one training.
        self._workers = 1  # The most packs that have run at once.
        self._done = ledger.trainings(ended=True)
        self._most = status.most_trainings
        progress.count(self._done, self._most)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._zero

    @property
    def is_search_cut(self) -> bool:
        return self._spending.is_search_cut

    def started(self, pack: Pack) -> None:
        self._running[pack.label] = time.monotonic(), pack.trainings
        self._workers = max(self._workers, len(self._running))
        self._write()

    def ended(self, pack: Pack) -> None:
        began, _ = self._running.pop(pack.label, (None, 0))
        self._done += pack.trainings
        self._progress.count(self._done, self._most)
        if began is not None:
            self._durations.append((time.monotonic() - began) / max(pack.trainings, 1))
            if len(self._durations) == 1 and self._most:
                rest = self._durations[0] * (self._most - self._done) / self._workers
                rest = min(rest, max((self.limit or math.inf) - self.seconds, 0))
                self._progress.expect(self._durations[0], rest)
        self._write()

    def lost(self, pack: Pack, is_repeated: bool) -> None:
        self._running.pop(pack.label, None)
        self._write(repeated=self._spending.repeated + (pack.trainings if is_repeated else 0))

    def expect(self, further: int) -> None:
        """Lower the bill, now that only so many `further` trainings may yet be asked for."""
        most = self._ledger.trainings() + further
        self._most = min(self._most or most, most)
        self._progress.count(self._done, self._most)

    def has_time(self, share: float = 1, before: int = 0) -> bool:
        """Say whether a training may start within this `share` of the time.

        It must also leave time for the trainings that it comes `before`.
        """
        if self.limit is None:
            return True
        needed = 0.0
        if before and self._has_pace:
            rounds = math.ceil((before + 1) / self._workers)
            needed = rounds * statistics.median(self._durations)
        return self.seconds < share * self.limit and self.seconds + needed < self.limit

    def note_cut(self, is_search: bool = False) -> None:
        self._write(is_cut=True, is_search_cut=is_search or self.is_search_cut)

    def refuse_too_little(self, trainings: int) -> None:
        """Raise SweepFailed if there is no time to start so many, even at the quickest pace."""
        if self.limit is None or not trainings:
            return
        each = min(self._durations) if self._has_pace else 0.0
        if self.seconds + each * ((trainings - 1) // self._workers) < self.limit:
            return
        usual = statistics.median(self._durations or [0.0])
        least = self.seconds + 1.5 * usual * math.ceil(trainings / self._workers)
        raise SweepFailed(
            f"budget.time: {duration_text(self.limit)} is too little for a result, which needs "
            f"{counted(trainings, 'more training')}. About {duration_text(least)} in all would do. "
            f"To go on with what has been trained, add --set budget.time={math.ceil(least)}s."
        )

    @property
    def _has_pace(self) -> bool:
        is_warm = len(self._durations) > self._workers
        return is_warm or min(self._durations, default=0) > _LONG_SECONDS

    def _write(self, **changes: object) -> None:
        running = sum(trainings for _, trainings in self._running.values())
        changes |= {"seconds": self.seconds, "running": running}
        self._spending = self._spending.model_copy(update=changes)
        self._ledger.note_spending(self._spending)
