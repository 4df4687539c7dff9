"""Fits a finished sweep's result on one screen. `summary.py` writes the whole of it."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.console import Console, RenderableType
from rich.text import Text

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import Conclusion
from sweeps.records.wording import counted
from sweeps.report import summary
from sweeps.report.decision import Point, points
from sweeps.report.story import Story, story
from sweeps.report.verdict import ArmRow, arm_rows, short_legend

LINES = 30
WIDTH = 100
_FEWEST_ROWS = 3
_USUAL_ROWS = 6
# The points that say which model or settings to take are always shown.
_ESSENTIAL = ("Score", "Ship", "Ensemble", "Patience", "Instead")


@dataclass(frozen=True)
class Screen:
    """Holds what is chosen to be shown. The warnings go to standard error."""

    sweep: Snapshot
    told: Story
    rows: Sequence[ArmRow]
    points: Sequence[Point]
    warnings: Sequence[str] = ()
    has_front: bool = False
    is_spaced: bool = False

    def print(self, console: Console) -> None:
        if not console.is_terminal:
            console.width = min(console.width, WIDTH)
        summary.print_parts(console, self._parts(console.width))

    @property
    def height(self) -> int:
        console = Console(file=(text := io.StringIO()), width=WIDTH, markup=False, emoji=False)
        self.print(console)
        lines = [*text.getvalue().splitlines(), *(f"warning: {x}" for x in self.warnings)]
        lines = "\n".join(lines).splitlines()
        return sum(max(math.ceil(len(line) / WIDTH), 1) for line in lines)

    def _parts(self, width: int) -> Iterator[RenderableType]:
        sweep = self.sweep
        gap = [""] if self.is_spaced else []
        assert sweep.conclusion and sweep.best
        yield Text(summary.state_line(sweep))
        yield from gap
        yield from summary.story_lines(self.told)
        yield from gap
        if self.rows:
            yield summary.arms_table(sweep, self.rows, width, with_costs=False)
            yield Text(self._below_table(sweep.conclusion))
        else:
            yield from summary.best_trial(sweep, sweep.best, width)
        if self.has_front:
            yield from (*gap, *summary.front(sweep))
        yield from gap
        for point in self.points:
            yield from summary.point_lines(point)
        yield from self._next_commands()

    def _below_table(self, conclusion: Conclusion) -> str:
        hidden = len(conclusion.arms) - len(self.rows)
        more = f"Not shown: {counted(hidden, 'arm')} with a lower chance. " if hidden else ""
        return more + short_legend(self.sweep.header, self.sweep.status)

    def _next_commands(self) -> Iterator[str]:
        sweep = self.sweep
        yield from summary.next_commands(sweep)
        hidden = len(sweep.advice) - len(self.warnings)
        if hidden:
            yield f"{counted(hidden, 'warning')} did not fit. The next command shows all."
        yield f"Details  {sweep.command('show', '--verbose')}"


def one_screen(sweep: Snapshot) -> Screen:
    """Start from the least that tells the result, and add what fits, the most useful first."""
    told = story(sweep.header, sweep.status, sweep.best)
    assert told and sweep.conclusion
    rows = arm_rows(sweep.header, sweep.conclusion)
    offered = points(sweep)
    essential = [point for point in offered if point.label in _ESSENTIAL]
    screen = Screen(sweep, Story(told.opening), _likeliest(rows, _FEWEST_ROWS), essential)

    def add(**more: object) -> None:
        nonlocal screen
        larger = replace(screen, **more)  # type: ignore[arg-type]
        if larger.height <= LINES:
            screen = larger

    for count in range(len(told.advice)):
        add(told=Story(told.opening, told.advice[: count + 1]))
    add(warnings=sweep.advice[:1])
    add(rows=_likeliest(rows, _USUAL_ROWS))
    for warning in sweep.advice[1:]:
        add(warnings=[*screen.warnings, warning])
    add(has_front=bool(sweep.front))
    for count in range(len(screen.rows) + 1, min(len(rows), LINES) + 1):
        add(rows=_likeliest(rows, count))
    optional = [point for point in offered if point not in essential]
    for point in optional[:1]:
        add(points=[*screen.points, point])
    add(is_spaced=True)
    for point in optional[1:]:
        add(points=[*screen.points, point])
    return screen


def _likeliest(rows: Sequence[ArmRow], count: int) -> list[ArmRow]:
    """Keep the baseline and the arms that are most likely to gain, in their order."""
    ranked = sorted(rows[1:], key=lambda row: -row.probability)
    kept = [*rows[:1], *ranked[: count - 1]]
    return [row for row in rows if row in kept]
