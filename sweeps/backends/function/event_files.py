"""Finds the event files that a trial writes for TensorBoard, and names the scalars in them."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from sweeps.backends.function.curves import Report, Source
from sweeps.backends.function.event_records import EventFile, Scalar
from sweeps.backends.function.names import is_part, names_a_part
from sweeps.usercode import trial_site
from sweeps.verdict.directions import usual_direction

_MARK = "tfevents"  # TensorBoard itself reads every file with this in its name.
_SECONDS_BETWEEN_SEARCHES = 1
# In a large project, searches are rarer, so that they take at most this share of the time.
_SHARE_FOR_SEARCHES = 0.01
_OF_LIGHTNING = "hp_metric"  # Its logger writes -1 under this tag, as a placeholder.


class EventReports:
    """Follows the files that appear in `area`, and those that the trial's Python writes elsewhere.

    `site` is the folder in which that Python logs the files that it opens. Make this object before
    the trial starts, since what the files hold by then is not the trial's.
    """

    def __init__(self, area: Path, site: Path) -> None:
        self._area = area
        self._log = site / trial_site.LOG_FILE
        self._log_start = _size(self._log)
        self._started = math.floor(time.time())  # Some writers give whole seconds.
        self._files = {path: EventFile(path, _size(path)) for path in self._within_area()}
        self._next_search = 0.0
        # For each folder and tag: its latest point, and the file that has given it.
        self._latest: dict[tuple[Path, str], tuple[EventFile, Scalar]] = {}

    def read(self, has_ended: bool) -> Iterator[Report]:
        """Yield each point that is new since the last call, in the order of their times."""
        if has_ended or time.monotonic() >= self._next_search:
            self._search()
        new = [(file, scalar) for file in self._files.values() for scalar in file.read()]
        for file, scalar in sorted(new, key=lambda pair: pair[1].time):
            # A trial may copy old logs, as when it saves its code beside its results.
            is_older = max(file.first_time, scalar.time) < self._started
            is_placeholder = scalar.tag == _OF_LIGHTNING and scalar.value == -1
            if not (is_older or is_placeholder or self._is_of_another_rank(file, scalar)):
                yield self._report(file.path.parent, scalar)

    def _search(self) -> None:
        started = time.monotonic()
        for path in (*self._within_area(), *self._written_elsewhere()):
            if path not in self._files:
                self._files[path] = EventFile(path)
        seconds = time.monotonic() - started
        self._next_search = started + max(_SECONDS_BETWEEN_SEARCHES, seconds / _SHARE_FOR_SEARCHES)

    def _within_area(self) -> Iterator[Path]:
        """Links are not followed. They lead to the user's inputs, or to files that are found."""
        for folder, _, names in os.walk(self._area):
            paths = (Path(folder, name) for name in names if _MARK in name)
            yield from (path for path in paths if path.is_file() and not path.is_symlink())

    def _written_elsewhere(self) -> Iterator[Path]:
        """Other trials may write to the same folder, so only the log tells which files are ours."""
        with contextlib.suppress(FileNotFoundError):
            *entries, _ = self._log.read_bytes()[self._log_start :].split(b"\0")
            for entry in map(os.fsdecode, entries):
                path = Path(entry[1:])
                if entry.startswith(trial_site.WRITTEN) and _MARK in path.name:
                    yield path

    def _is_of_another_rank(self, file: EventFile, scalar: Scalar) -> bool:
        """Tell a point that another file of its folder has given while both were open."""
        curve = file.path.parent, scalar.tag
        other_file, latest = self._latest.get(curve, (file, scalar))
        were_both_open = other_file is not file and latest.time >= file.first_time
        if were_both_open and scalar.step <= latest.step:
            return True
        self._latest[curve] = file, scalar
        return False

    def _report(self, folder: Path, scalar: Scalar) -> Report:
        name, *aliases = _names(folder, scalar.tag)
        return Report(
            name,
            scalar.value,
            Source.TENSORBOARD,
            step=scalar.step or None,  # A script that gives no step gets 0.
            folder=str(folder),
            aliases=tuple(aliases),
            is_incidental=usual_direction(name) is None,
        )


def _names(folder: Path, tag: str) -> list[str]:
    """List the names that a scalar answers to. The first is the one that is shown."""
    # `add_scalars("loss", {"val": x})` writes the tag `loss` to the folder loss_val in PyTorch, and
    # to loss/val in tensorboardX.
    prefix = tag.replace("/", "_") + "_"
    if folder.name.startswith(prefix):
        return [f"{tag}/{folder.name.removeprefix(prefix)}", tag]
    if folder.parent.as_posix().endswith(f"/{tag}"):
        return [f"{tag}/{folder.name}", tag]
    within_folder = f"{folder.name}/{tag}"
    if is_part(folder.name) and not names_a_part(tag):
        # Keras writes what it calls val_loss as epoch_loss, in the folder `validation`.
        return [f"{folder.name}/{tag.removeprefix('epoch_')}", within_folder, tag]
    return [tag, within_folder]


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
