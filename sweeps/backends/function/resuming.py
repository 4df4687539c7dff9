"""Lets a run that was interrupted go on: it gets back the files that it wrote, and its curves."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import IO

from sweeps.backends.function.curves import Curves, Report, Source
from sweeps.backends.function.sandbox import Sandbox
from sweeps.system.shelves import restore, shelf_for, shelved_if_killed

# The progress bars of a later attempt are numbered after those of an earlier one.
_BARS_OF_AN_ATTEMPT = 1_000_000


class Attempts:
    """The attempts at one run. Each writes its reports to a file that is shelved with the rest."""

    def __init__(self, sandbox: Sandbox, place: str | None) -> None:
        """`place` is where the driver would keep what is shelved. Without one, nothing is."""
        self._sandbox = sandbox
        self._shelf = shelf_for(Path(place)) if place else None
        self._journals = sandbox.scratch / "reports"
        self.is_resumed = False

    @contextlib.contextmanager
    def attempt(self) -> Iterator[IO[str]]:
        """Yield the journal of a new attempt, in a folder that has what the last one wrote."""
        sandbox = self._sandbox
        shutil.rmtree(self._journals, ignore_errors=True)
        self._journals.mkdir()
        with contextlib.ExitStack() as stack:
            if self._shelf:
                folders = [sandbox.routes.area, self._journals]
                unchanged, secrets = sandbox.folder.stamps, sandbox.secrets
                stack.enter_context(shelved_if_killed(self._shelf, folders, unchanged, secrets))
                restore(self._shelf, sandbox.scratch)
                self.is_resumed = bool(sandbox.folder.written())
            number = len([*self._journals.iterdir()])
            yield stack.enter_context((self._journals / str(number)).open("w", buffering=1))

    def whole_curves(self, latest: Curves, wanted: Sequence[str]) -> Curves:
        """Put the curves of earlier attempts before the `latest`, if that went on from them."""
        files = sorted(self._journals.iterdir(), key=lambda file: int(file.name))[:-1]
        if not self.is_resumed:
            return latest
        earlier = Curves(wanted)
        for file in files:
            curves = Curves(wanted)
            # A kill may have cut the last line short.
            for line in file.read_text().split("\n")[:-1]:
                name, value, source, *rest = json.loads(line)
                curves.add(Report(name, value, Source(source), *rest))
            for name in filter(latest.of, wanted):
                curves.rename(latest.of(name)[0].name, name)
            earlier = continued(earlier, curves, wanted)
        return continued(earlier, latest, wanted)


def journal_line(report: Report) -> str:
    return json.dumps(astuple(report)) + "\n"


def continued(earlier: Curves, later: Curves, wanted: Sequence[str]) -> Curves:
    """Join the curves of two attempts. The later replaces the epochs that it has repeated."""
    count = _points_before(earlier.of(wanted[0]), later.of(wanted[0]))
    if count == 0:
        return later
    is_cut = count < len(earlier.of(wanted[0]))
    kept: list[Report] = []
    added: list[Report] = []
    for name in dict.fromkeys([*earlier.names, *later.names]):
        old, new = earlier.of(name), later.of(name)
        if old and new and _counts_epochs(old[-1]) and _counts_epochs(new[0]):
            old = old[: _points_before(old, new)]
        elif is_cut:
            old = old[:count]
        kept += [replace(point, name=name) for point in old]
        added += [_moved_on(replace(point, name=name), len(old)) for point in new]
    joined = Curves(wanted)
    joined.seen = later.seen
    for points in (kept, added):
        for point in sorted(points, key=lambda point: point.order):
            # Each attempt may have written its event files to a folder of its own.
            joined.add(replace(point, folder=""))
    return joined


def _counts_epochs(point: Report) -> bool:
    """A function's steps only count what it has yielded in one call."""
    has_place = point.epoch is not None or (point.step is not None and point.source != Source.BAR)
    return has_place and point.source != Source.FUNCTION


def _moved_on(point: Report, before: int) -> Report:
    if point.source == Source.FUNCTION and point.step is not None:
        return replace(point, step=point.step + before)
    return replace(point, bar=point.bar + _BARS_OF_AN_ATTEMPT)


def _points_before(old: Sequence[Report], new: Sequence[Report]) -> int:
    """Count the `old` points that come before the first of the `new`."""
    if not (old and new):
        return len(old)
    first = new[0]
    if _counts_epochs(first) and _counts_epochs(old[-1]):
        return sum(_position(point) < _position(first) for point in old)
    values = [point.value for point in old]
    repeated = [point.value for point in new]
    for start in range(len(values)):
        if all(a == b for a, b in zip(values[start:], repeated, strict=False)):
            return start
    # Without numbers for its epochs, only the score tells whether it has started again.
    has_gone_on = abs(first.value - values[-1]) < abs(first.value - values[0])
    return len(old) if has_gone_on else 0


def _position(point: Report) -> tuple[float, int]:
    return point.epoch or 0, point.step or 0
