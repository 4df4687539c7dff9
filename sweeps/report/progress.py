"""Progress and warnings on standard error: one bar on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from typing import Self

from rich import progress
from rich.console import Console

from sweeps.errors import listing
from sweeps.ledger.snapshot import Snapshot
from sweeps.records.wording import duration_text, score_text
from sweeps.report.decision import no_verdict
from sweeps.report.spending import bill_text
from sweeps.report.terminal import plain_console

_SECONDS_BETWEEN_LINES = 5
_SECONDS_TO_STALL = 10
_SECONDS_BETWEEN_CURVES = 60


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self._console: Console = plain_console(sys.stderr)
        self._console.quiet = quiet
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=24),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._running: dict[str, float] = {}  # What has been handed out, and when.
        self._reached: dict[str, str] = {}  # How far each has come, if it has said so.
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._trainings: tuple[int, int | None] = (0, None)  # Those that have ended, and the most.
        self._first_result: tuple[float, int] | None = None
        self._has_forecast = False
        self.begin("trials", 0, 0)

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_ticking, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        if self._bar.live.is_started:
            self._bar.stop()

    def warn(self, text: str) -> None:
        self._console.print(f"warning: {text}", style="yellow", soft_wrap=True)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def introduce(self, sweep: Snapshot, where: str, resumed: bool) -> None:
        header = sweep.header
        for line in filter(None, (sweep.description.summary, *header.notes, no_verdict(header))):
            self.say(line)
        for warning in header.subject.warnings:
            self.warn(sweep.with_command(warning))
        verb = "Resuming" if resumed else "Starting"
        self.say(f"{verb} {header.name} on {where}.")
        self.say(bill_text(sweep.status.most_trainings, sweep.status.start.spec, sweep.trainings))
        if self._console.is_terminal:
            self._bar.start()

    def forecast(self, text: str) -> None:
        self._has_forecast = True
        self.say(text)

    def expect(self, first: float, rest: float) -> None:
        """Say how long the sweep will take, from the seconds of its first training."""
        if not self._has_forecast:
            self.forecast(
                f"The first training took {duration_text(first)}. At that pace, the sweep needs "
                f"up to {duration_text(rest)} more."
            )

    def count(self, done: int, most: int | None) -> None:
        """Note the trainings of the whole sweep. The next `advance` shows them."""
        # The pace is taken from the first result on, so that it leaves out the start of Ray.
        if self._first_result is None and self._trainings[1] and done > self._trainings[0]:
            self._first_result = time.monotonic(), done
        self._trainings = done, most

    def begin(self, unit: str, done: int, total: int | None) -> None:
        """Start counting another kind of work. Under a time limit, there may be no `total`."""
        self._unit = unit
        self._total = total
        self._printed = self._advanced = time.monotonic()
        self._stall: float = _SECONDS_TO_STALL
        self._text = self._count_text(done)
        self._is_printed = True
        if total != 0:
            ended, most = self._trainings
            self._bar.update(self._task, completed=ended, total=most, description=unit)

    def advance(self, done: int, total: int | None, best: tuple[str, float] | None) -> None:
        """Show the count. `total` replaces the planned one. `best` is a metric and its value."""
        now = time.monotonic()
        self._total = total or self._total
        text = self._count_text(done)
        if best:
            text += f", best {best[0]} {score_text(best[1])}"
        ended, most = self._trainings
        if most:
            text += f"; {ended:,} of at most {most:,} trainings"
        if most and self._first_result:
            first_time, first_ended = self._first_result
            if first_ended < ended < most:
                pace = (now - first_time) / (ended - first_ended)
                text += f", up to {duration_text(pace * (most - ended))} left"
        self._bar.update(self._task, completed=ended, total=most, description=text)
        with self._lock:
            self._text = text
            self._is_printed = False
            self._advanced = now
            self._stall = _SECONDS_TO_STALL
            if now - self._printed >= _SECONDS_BETWEEN_LINES or done == self._total:
                self._print(text, now)

    def started(self, work: str) -> None:
        with self._lock:
            self._running[work] = time.monotonic()

    def ended(self, work: str) -> None:
        with self._lock:
            self._running.pop(work, None)
            self._reached.pop(work, None)

    def reached(self, work: str, text: str) -> None:
        """Show how far a long piece of work has come: at once on a terminal, else in `tick`."""
        with self._lock:
            self._reached[work] = f" ({text})"
            waited = time.monotonic() - self._advanced
            self._stall = min(self._stall, waited + _SECONDS_BETWEEN_CURVES)
            self._bar.update(self._task, description=f"{self._text}; {work}: {text}")

    def tick(self, now: float) -> None:
        """Print a count that was held back. In a long wait, also say what is running."""
        with self._lock:
            if self._running and now - self._advanced >= self._stall:
                self._stall *= 2
                ages = (
                    f"{work} for {duration_text(now - since)}{self._reached.get(work, '')}"
                    for work, since in self._running.items()
                )
                text = f"{self._text.partition(', up to ')[0]}; running: {listing(ages, 3)}"
                self._bar.update(self._task, description=text)
                self._print(text, now)
            elif not self._is_printed and now - self._printed >= _SECONDS_BETWEEN_LINES:
                self._print(self._text, now)

    def _keep_ticking(self) -> None:
        while not self._closed.wait(1):
            self.tick(time.monotonic())

    def _count_text(self, done: int) -> str:
        out_of = f"/{self._total:,}" if self._total else ""
        return f"{done:,}{out_of} {self._unit}"

    def _print(self, text: str, now: float) -> None:
        self._printed = now
        self._is_printed = True
        if not self._console.is_terminal:
            self._console.print(text, soft_wrap=True)
