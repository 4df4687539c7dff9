"""Finds out whether a stored sweep reads a given path, though its files may have moved since."""

import contextlib
import filecmp
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from sweeps.api.writing.target import Target, exists, is_folder, is_same
from sweeps.data.reading.sources import BUNDLED
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.model.files import stored_copy
from sweeps.records.spec import FUNCTION, storable
from sweeps.spec import limits
from sweeps.spec.paths import Paths, is_in_bucket
from sweeps.spec.request import is_sweep_file


class SweepInputs:
    """What one stored sweep reads, as seen from one target."""

    def __init__(self, folder: SweepFolder, target: Target) -> None:
        with Ledger(folder.ledger) as ledger:
            header, self._status = ledger.header, ledger.status()
        self._folder, self._target, self._subject = folder, target, header.subject
        self._spec: dict[str, Any] = storable(self._status.start.spec)

    @property
    def _has_dataset(self) -> bool:
        return bool(re.match(FUNCTION, self._spec.get("data", {}).get("source", "")))

    def role(self, is_output: bool) -> str | None:
        """Say what the target is to this sweep, if the sweep names it or its model opens it."""
        for key, role in (("source", "the data"), ("test_source", "the test data")):
            for source in self._data_places(key):
                # A mere guess is not held against an output. Its content decides, below.
                is_guess = is_output and self._has_moved()
                if self._target.is_same(source) and not is_guess:
                    return f"is {role}"
                if is_folder(source) and self._is_within(source):
                    return f"is in {source}, {role}"
        if not is_output and self._is_among_the_classes():
            return "is among the images"
        if not self._target.is_file:
            return None
        for role, path in self._named_files():
            if self._target.is_same(path) or self._target.is_below(path):
                return f"is {role}"
        # An output that was copied to become a sweep's input may still be written again.
        if is_output and not self._has_moved():
            return None
        return self._role_by_content()

    def role_in_project(self) -> str | None:
        """Say so if the target is a file that the user's own code may read without naming it."""
        if not (self._spec.get("command") or self._spec.get("objective") or self._has_dataset):
            return None
        declared = self._spec.get("project", {}).get("inputs") or []
        inputs = [path for written in declared for path in self._places(written)]
        for folder in [*self._projects, *inputs]:
            if self._is_in_home_within(folder):
                continue
            if self._target.is_same(folder) or self._is_within(folder):
                return f"is a file of yours in {folder}, the project"
        for path in self._command_paths():
            if self._is_in_home_within(path):
                continue
            if self._target.is_same(path) or self._target.is_below(path):
                return "is named in the command"
        return None

    def _is_in_home_within(self, folder: Path) -> bool:
        """A home within the project is no part of it."""
        home = self._folder.home.path
        return self._target.is_below(home) and Target(home).is_below(folder)

    def _is_within(self, folder: Path) -> bool:
        return self._target.is_below(folder) or self._target.is_linked_from(folder)

    @cached_property
    def _guesses(self) -> list[Path]:
        """The folders where the sweep's files may be if they have moved."""
        return [*self._target.folders, *self._folder.home.path.parents, Path.cwd()]

    @cached_property
    def _copies(self) -> list[Path]:
        """The folders that hold the home and the sweep file, as a copy of the project does."""
        above_home = self._folder.home.path.parents
        return [x for x in above_home for name in self._sweep_file() if exists(x / name)]

    def _places(self, written: str, start: str | None = None) -> list[Path]:
        """Find a path where the sweep found it, or else wherever it may have moved to."""
        start = start or self._status.start.folder
        try:
            path = Paths(Path()).find(written)
        except RuntimeError:  # It starts with the ~ of an unknown user.
            return []
        if start and exists(start / path):
            return [start / path, *filter(exists, (copy / path for copy in self._copies))]
        if path.name in ("", ".."):
            return []
        relative = Path(path.name) if path.is_absolute() else path
        return [*filter(exists, [path, *(guess / relative for guess in self._guesses)])]

    def _data_written(self, key: str) -> str | None:
        written = self._spec.get("data", {}).get(key)
        if not written or self._has_dataset or is_in_bucket(written):
            return None
        data = self._subject.data
        if key == "source" and written in BUNDLED and data and "scikit-learn" in data.checksum:
            return None
        return written

    def _data_places(self, key: str) -> list[Path]:
        written = self._data_written(key)
        return self._places(written) if written else []

    def _has_moved(self) -> bool:
        start = self._status.start.folder
        written = filter(None, map(self._data_written, ("source", "test_source")))
        return not start or not all(exists(Paths(Path(start)).find(text)) for text in written)

    def _is_among_the_classes(self) -> bool:
        """Recognize a folder of pictures under any name, by its one folder for each class."""
        data = self._subject.data
        if not (data and data.classes and len(data.input_shape) == 3):
            return False
        for folder in self._target.folders:
            if all(is_folder(folder / label) for label in data.classes):
                return self._has_moved() or self._target.is_file
        return False

    def _named_files(self) -> Iterator[tuple[str, Path]]:
        for name in self._sweep_file():
            yield from (("the sweep file", path) for path in self._places(name))
        code = self._subject.code
        if code:
            for role, names in (
                ("code", code.files),
                ("opened by the model", code.needs.files),
            ):
                for name in names:
                    yield from ((role, path) for path in self._places(name, code.folder))
        for name in self._subject.references:
            yield from (("part of the `tie_to` model", path) for path in self._places(name))
        for name in self._spec.get("requirements") or ():
            if name.endswith(".txt"):
                yield from (("the requirements file", path) for path in self._places(name))
        uri = self._status.start.tracking_uri or ""
        if uri.startswith("sqlite:///"):
            yield "the MLflow store", Paths(Path()).find(uri.replace("sqlite:///", "file://", 1))

    def _sweep_file(self) -> list[str]:
        """Return the name of the sweep file, if the sweep was started from one."""
        first_argument = shlex.split(self._status.start.command)[2:3]
        return [Path(word).name for word in first_argument if is_sweep_file(word)]

    def _role_by_content(self) -> str | None:
        target, data, code = self._target, self._subject.data, self._subject.code
        if not target.size:
            return None
        if data and target.sha256 in data.checksum.split("+"):
            return "has the content of the data"
        if self._subject.references and target.sha256 in self._subject.references.values():
            return "has the content of the `tie_to` model"
        if not code:
            return None
        if target.start(limits.CODE_BYTES).decode(errors="replace") in code.files.values():
            return "has the content of code"
        for name in code.needs.files:
            with contextlib.suppress(OSError):
                if filecmp.cmp(stored_copy(self._folder.model, name), target.real, False):
                    return "has the content of a file opened by the model"
        return None

    @cached_property
    def _projects(self) -> list[Path]:
        """List the recorded folders of the project, and those that it was moved or copied to."""
        code = self._subject.code
        names = [*self._sweep_file(), *(code.files if code else ())][:2]
        recorded = [Path(x) for x in (self._status.start.folder, code and code.folder) if x]
        has_moved = not any(exists(folder / name) for folder in recorded for name in names or ["."])
        beside_home = self._folder.home.path.parent
        found = [beside_home] if has_moved and not names else []
        for guess in self._guesses:
            if not any(exists(guess / name) for name in names):
                continue
            if has_moved or is_same(guess, beside_home) or self._has_the_code(guess):
                found.append(guess)
        return list(dict.fromkeys([*recorded, *found]))

    def _has_the_code(self, folder: Path) -> bool:
        files = self._subject.code.files if self._subject.code else {}
        for name, text in files.items():
            with contextlib.suppress(OSError):
                if text and (folder / name).read_text("utf-8", "replace") == text:
                    return True
        return False

    def _command_paths(self) -> Iterator[Path]:
        command = self._spec.get("command") or []
        if isinstance(command, str):
            command = shlex.split(command.replace("\\\n", " "))
        for word in filter(None, (word.rpartition("=")[2] for word in command)):
            yield from (project / word for project in self._projects)
