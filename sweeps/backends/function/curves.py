"""Gathers what a trial reports into one curve for each metric, and reads its scores off those."""

import enum
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sweeps.backends.function.names import key_of
from sweeps.backends.function.seen import SeenNames
from sweeps.backends.packs import CURVE_POINTS
from sweeps.records import Goal, Scores

_MOST_METRICS = 20


class Source(enum.IntEnum):
    """Where a report comes from. Of each metric, only the first source that has it counts."""

    PREDICTIONS = enum.auto()
    FUNCTION = enum.auto()
    CALLBACK = enum.auto()
    MLFLOW = enum.auto()
    TENSORBOARD = enum.auto()
    LINE = enum.auto()  # val_loss=0.4
    BARE_LINE = enum.auto()  # val loss 0.4
    BAR = enum.auto()
    TABLE = enum.auto()  # Lightning's, after a test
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
    folder: str = ""  # That of its event file. Each folder has curves of its own.
    aliases: tuple[str, ...] = ()  # Other names by which the sweep may ask for it.
    is_incidental: bool = False  # It is kept only if the sweep asks for it, as a time is.

    @property
    def place(self) -> tuple[float | None, int | None]:
        return self.epoch, self.step

    @property
    def is_numbered(self) -> bool:
        return self.place != (None, None) and not self.is_inherited


class _Origin(NamedTuple):
    """Tells apart the curves that answer to one name. The lowest `rank` counts."""

    rank: tuple[Source, int]  # The source, and how far the name is from the one asked for.
    name: str
    folder: str


class Curves:
    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = wanted
        self._points: dict[str, dict[_Origin, list[Report]]] = {}
        self._orders = itertools.count()
        # The name of each metric that is kept, by the key of its spellings.
        self._spellings = {key_of(name): name for name in wanted}
        self.seen = SeenNames()

    @property
    def names(self) -> list[str]:
        """The metrics that have a curve. `seen` also has the names of all other numbers."""
        return [name for name in self._points if self.of(name)]

    def add(self, report: Report) -> None:
        self.seen.add(report.name, report.folder, report.is_incidental)
        name, distance = self._metric_of(report)
        if not self._is_kept(name, report):
            return
        self._spellings.setdefault(key_of(name), name)
        origin = _Origin((report.source, distance), report.name, report.folder)
        points = self._points.setdefault(name, {}).setdefault(origin, [])
        report = replace(report, name=name, order=next(self._orders))
        if not points:
            points.append(report)
        elif report.source == Source.BAR:
            _add_state_of_bar(points, report)
        elif report.source in (Source.CALLBACK, Source.TABLE):
            _add_score_of_framework(points, report, is_searched=name in self._wanted[:1])
        elif not self._is_second_report(points, report):
            points.append(report)

    def _metric_of(self, report: Report) -> tuple[str, int]:
        """Name the metric that a report belongs to, and say how far its own name is from that."""
        if report.source == Source.FUNCTION or report.name in self._wanted:
            return report.name, 0
        for distance, spelling in enumerate((report.name, *report.aliases), 1):
            name = self._spellings.get(key_of(spelling), "")
            if name in self._wanted:
                return name, distance
        name = self._spellings.get(key_of(report.name), report.name)
        return name, 0 if name == report.name else 1

    def _is_kept(self, name: str, report: Report) -> bool:
        if name in self._wanted or report.source == Source.FUNCTION:
            return True
        if report.is_incidental:
            return False
        if name in self._points or len(self._points) < _MOST_METRICS:
            return True
        # A printed val_loss may yet be renamed, if the sweep asks for loss.
        is_longer = any(key_of(name).endswith(f"_{key_of(wanted)}") for wanted in self._wanted)
        return is_longer and report.source >= Source.LINE

    def rename(self, old: str, new: str) -> None:
        kept_as = self._spellings.get(key_of(old), old)
        if kept_as in self._points:
            self._points[new] = self._points.pop(kept_as)

    def _is_second_report(self, points: list[Report], report: Report) -> bool:
        """Tell a report for an epoch that has one, as when the test rows follow the last epoch."""
        if report.source == Source.TENSORBOARD:
            return report.is_numbered and report.place == points[-1].place
        if report.name not in self._wanted[:1] or report.source == Source.FUNCTION:
            return False
        if report.is_numbered:
            return report.place == points[-1].place
        # Transformers gives this name to the score on any rows. Under other names, a closing line
        # is the script's last word, such as its best score or its mean over folds.
        is_in_same_epoch = report.place in (points[-1].place, (None, None))
        return report.name.startswith("eval") and points[-1].is_numbered and is_in_same_epoch

    def of(self, name: str) -> list[Report]:
        """Return a metric's curve. A source with several, as for several folds, is passed over."""
        origins = self._points.get(name, {})
        for rank in sorted({origin.rank for origin in origins}):
            rivals = [points for origin, points in origins.items() if origin.rank == rank]
            # TensorBoard's `add_hparams` repeats a curve's last point in a folder of its own.
            curves = [points for points in rivals if len(points) > 1] or rivals
            if len(curves) == 1:
                return curves[0]
        return []

    def latest(self, name: str) -> tuple[float, float] | None:
        """Return the epochs so far and the last value that is final, if there is one."""
        points = self.of(name)
        count = len(points)
        if points and points[-1].source == Source.CALLBACK and not points[-1].is_numbered:
            return None  # It is a score from before the training.
        if points and points[-1].source == Source.BAR:
            # Until a second bar starts, nothing says whether the first counts epochs or batches.
            is_unsure = points[-1].epoch is None and points[0].bar == points[-1].bar
            count = 0 if is_unsure else count - 1
        return (_epochs(points, count), points[count - 1].value) if count else None

    def epochs(self, name: str) -> float:
        points = self.of(name)
        return _epochs(points, len(points) - 1 if _has_last_word(points) else len(points))

    def last_scores(self) -> Scores:
        return {name: self.of(name)[-1].value for name in self.names}

    def best_scores(self, goal: Goal) -> Scores:
        """Read every curve where that of `goal` is best. A metric that came once stands."""
        points, place = self.of(goal.metric), self._best_place(goal)
        return {name: _beside(self.of(name), points, place).value for name in self.names}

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
        curves = {name: self.of(name) for name in self.names if 2 * len(self.of(name)) > count}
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
        for name in self.names:
            points = self.of(name)
            if len(points) > 1 or points[0].is_numbered:
                every = len(points) // CURVE_POINTS + 1
                thinned = [*zip(_steps(points), points, strict=True)][::-every][::-1]
                series[name] = [(x, each.value) for x, each in thinned if math.isfinite(each.value)]
        return {name: points for name, points in series.items() if points}


def _add_score_of_framework(points: list[Report], report: Report, is_searched: bool) -> None:
    """Keep one point for each evaluation during the training.

    A script may also evaluate before and after it, under the same names, and on other rows or with
    other weights. Of several such scores the first counts, since validation comes before the test.
    Of several under a test's name, the last does.
    """
    last = points[-1]
    if report.is_numbered and not last.is_numbered:
        points[:] = [report]
    elif report.is_numbered and report.place != last.place:
        points.append(report)
    elif len(points) == 1 and key_of(report.name).startswith("test") and not is_searched:
        points[:] = [report]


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
