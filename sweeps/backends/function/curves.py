"""Gathers what a trial reports into one curve for each metric, and reads its scores off those."""

import enum
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeps.backends.packs import CURVE_POINTS
from sweeps.records import Goal, Scores

_MOST_METRICS = 20


class Source(enum.IntEnum):
    """Where a report comes from. Of each metric, only the first source that has it counts."""

    PREDICTIONS = enum.auto()
    FUNCTION = enum.auto()
    CALLBACK = enum.auto()
    MLFLOW = enum.auto()
    LINE = enum.auto()  # val_loss=0.4
    BARE_LINE = enum.auto()  # val loss 0.4
    BAR = enum.auto()
    BEST_SO_FAR = enum.auto()  # best val_loss=0.4


@dataclass(frozen=True, slots=True)
class Report:
    name: str
    value: float
    source: Source
    epoch: float | None = None
    step: int | None = None
    # The epoch and the step are those of an earlier line, such as "Epoch 3/10".
    is_inherited: bool = False
    bar: int = 0  # How many progress bars have started before this one.
    order: int = 0  # Its place among all reports of the trial.

    @property
    def place(self) -> tuple[float | None, int | None]:
        return self.epoch, self.step

    @property
    def is_numbered(self) -> bool:
        return self.place != (None, None) and not self.is_inherited


class Curves:
    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = wanted
        self._points: dict[str, dict[Source, list[Report]]] = {}
        self._orders = itertools.count()

    @property
    def names(self) -> list[str]:
        return [*self._points]

    def add(self, report: Report) -> None:
        is_extra = report.name not in self._points and report.name not in self._wanted
        if is_extra and report.source != Source.FUNCTION and len(self._points) >= _MOST_METRICS:
            return
        points = self._points.setdefault(report.name, defaultdict(list))[report.source]
        report = replace(report, order=next(self._orders))
        if not points:
            points.append(report)
        elif report.source == Source.BAR:
            _add_state_of_bar(points, report)
        elif not self._is_second_report(points, report):
            points.append(report)

    def rename(self, old: str, new: str) -> None:
        if old in self._points:
            self._points[new] = self._points.pop(old)

    def _is_second_report(self, points: list[Report], report: Report) -> bool:
        """Tell a report for an epoch that has one, as when the test rows follow the last epoch."""
        if report.name not in self._wanted[:1] or report.source == Source.FUNCTION:
            return False
        if report.is_numbered:
            return report.place == points[-1].place
        # Transformers gives this name to the score on any rows. Under other names, a closing line
        # is the script's last word, such as its best score or its mean over folds.
        is_in_same_epoch = report.place in (points[-1].place, (None, None))
        return report.name.startswith("eval") and points[-1].is_numbered and is_in_same_epoch

    def of(self, name: str) -> list[Report]:
        sources = self._points.get(name)
        return sources[min(sources)] if sources else []

    def latest(self, name: str) -> tuple[float, float] | None:
        """Return the epochs so far and the last value that is final, if there is one."""
        points = self.of(name)
        count = len(points)
        if points and points[-1].source == Source.BAR:
            # Until a second bar starts, nothing says whether the first counts epochs or batches.
            is_unsure = points[-1].epoch is None and points[0].bar == points[-1].bar
            count = 0 if is_unsure else count - 1
        return (_epochs(points, count), points[count - 1].value) if count else None

    def epochs(self, name: str) -> float:
        points = self.of(name)
        return _epochs(points, len(points) - 1 if _has_last_word(points) else len(points))

    def last_scores(self) -> Scores:
        return {name: self.of(name)[-1].value for name in self._points}

    def best_scores(self, goal: Goal) -> Scores:
        """Read every curve where that of `goal` is best. A metric that came once stands."""
        points, place = self.of(goal.metric), self._best_place(goal)
        return {name: _beside(self.of(name), points, place).value for name in self._points}

    def evaluations(self, goal: Goal) -> list[tuple[float, Scores]]:
        """List each point of the curve of `goal`, with its epoch and every curve's score there.

        A closing report belongs to no epoch, and is left out.
        """
        points = self.of(goal.metric)
        values = [goal.sign * point.value for point in points]
        # Without numbers for the epochs, it shows only by repeating the best of scores that differ.
        are_distinct = len(values) > 2 and len(set(values[:-1])) > 0.8 * (len(values) - 1)
        repeats_best = are_distinct and values[-1] == min(values[:-1]) and goal.direction == "min"
        is_closed = _has_last_word(points) or (repeats_best and not points[-1].is_numbered)
        count = len(points) - is_closed
        curves = {name: self.of(name) for name in self._points if 2 * len(self.of(name)) > count}
        found = []
        for place in range(count):
            scores = {name: _beside(curve, points, place).value for name, curve in curves.items()}
            found.append((_epochs(points, place + 1), scores))
        return found

    def points_past_best(self, goal: Goal) -> int | None:
        """Count the points after the best, unless the trial has closed with a score of its own."""
        points = self.of(goal.metric)
        return None if _has_last_word(points) else len(points) - 1 - self._best_place(goal)

    def _best_place(self, goal: Goal) -> int:
        values = [goal.sign * point.value for point in self.of(goal.metric)]
        finite = [place for place, value in enumerate(values) if math.isfinite(value)]
        return min(finite, key=values.__getitem__, default=len(values) - 1)

    def series(self) -> dict[str, list[tuple[int, float]]]:
        """Thin each curve to evenly spaced points, with the last among them."""
        series = {}
        for name in self._points:
            points = self.of(name)
            if len(points) > 1 or points[0].is_numbered:
                every = len(points) // CURVE_POINTS + 1
                thinned = [*zip(_steps(points), points, strict=True)][::-every][::-1]
                series[name] = [(x, each.value) for x, each in thinned if math.isfinite(each.value)]
        return {name: points for name, points in series.items() if points}


def _add_state_of_bar(points: list[Report], report: Report) -> None:
    """Keep only a bar's last state in each epoch.

    Bars that name no epoch are one epoch each. If there is only one, each of its steps is a point.
    """
    last = points[-1]
    if report.epoch is not None:
        is_same_epoch = report.epoch == last.epoch and (
            report.is_numbered or report.bar == last.bar
        )
    elif points[0].bar == report.bar:
        is_same_epoch = report.step == last.step
    else:
        is_same_epoch = report.bar == last.bar
        if points[0].bar == last.bar:
            del points[:-1]
    if is_same_epoch:
        points.pop()
    points.append(report)


def _has_last_word(points: list[Report]) -> bool:
    """Say whether a curve that counts its epochs ends with a report that belongs to none."""
    if len(points) < 2 or points[-1].is_numbered or points[-1].source == Source.BAR:
        return False
    if points[-2].is_numbered:
        return True
    return len(points) > 2 and points[-3].place != points[-2].place == points[-1].place


def _epochs(points: list[Report], count: int) -> float:
    """Count the epochs up to a point: as the script does, if it does so, and else by reports."""
    if count == 0:
        return 0
    first, point = points[0], points[count - 1]
    if first.epoch is None or point.epoch is None or not point.is_numbered:
        return count
    return point.epoch + 1 if first.epoch == 0 else point.epoch


def _steps(points: list[Report]) -> list[int]:
    """Number the points by the script's epochs or else its steps, where those keep rising."""
    numbered = points[:-1] if _has_last_word(points) else points
    by_epoch = [_epochs(numbered, count + 1) for count in range(len(numbered))]
    by_step = [point.step for point in numbered]
    has_epochs = all(point.epoch is not None for point in numbered)
    candidates: list[Sequence[float | None]] = [by_epoch] if has_epochs else []
    candidates += [by_step] if points[0].source != Source.BAR else []
    for candidate in candidates:
        steps = [int(x) for x in candidate if x is not None and x % 1 == 0]
        if len(steps) == len(numbered) and all(a < b for a, b in itertools.pairwise(steps)):
            return [*steps, steps[-1] + 1][: len(points)]
    return [*range(1, len(points) + 1)]


def _beside(curve: list[Report], points: list[Report], place: int) -> Report:
    """Find the report of another metric that belongs to one point of the search's curve."""
    point = points[place]
    if curve is points or len(curve) == len(points):
        return curve[place]
    same = [x for x in curve if point.is_numbered and x.place == point.place]
    if same:
        return same[-1]
    if len(curve) == len(points) + 1:
        return curve[place]
    return min(curve, key=lambda other: abs(other.order - point.order))
