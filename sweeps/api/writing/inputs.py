"""This module finds out whether a stored sweep reads a given path."""

import contextlib
import filecmp
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweeps.api.writing.target import Target, exists, is_folder
from sweeps.data.reading.sources import BUNDLED
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.model.files import stored_copy
from sweeps.records.spec import FUNCTION, storable
from sweeps.spec import limits
from sweeps.spec.paths import Paths, is_in_bucket
from sweeps.spec.request import is_sweep_file


class SweepInputs:
    """Compares one target with all that one stored sweep reads."""

    def __init__(self, folder: SweepFolder, target: Target) -> None:
        with Ledger(folder.ledger) as ledger:
            header = ledger.header
            self._status = ledger.status()
            self._project = ledger.project()
        self._folder = folder
        self._target = target
        self._subject = header.subject
        self._spec: dict[str, Any] = storable(self._status.start.spec)
        data: Any = self._spec.get("data", {})
        self._has_dataset = bool(re.match(FUNCTION, data.get("source", "")))
        # Both of these exist if the project was copied with its home.
        self._starts = folder.home.project_folders(self._status.start)

    def role(self, is_output: bool) -> str | None:
        """Say what the target is to this sweep, if the sweep names it or its model opens it."""
        for key, role in (("source", "the data"), ("test_source", "the test data")):
            for source in self._data_places(key):
                if self._target.is_same(source):
                    return f"is {role}"
                if is_folder(source) and self._is_within(source):
                    return f"is in {source}, {role}"
        if not is_output and self._is_among_the_classes():
            return "is among the images"
        if not self._target.is_file:
            return None
        for role, name in self._named_files():
            if any(map(self._target.is_at_or_below, self._places(name))):
                return f"is {role}"
        # An output that was copied to become a sweep's input may still be written again.
        return None if is_output else self._role_by_content()

    def place_in_project(self) -> Path | None:
        """Return the part of the project that holds the target, if the user's code may read it."""
        if not (self._spec.get("command") or self._spec.get("objective") or self._has_dataset):
            return None
        names = [".", *self._code_folders()]
        if self._project:
            names += [*self._project.roots, *self._project.inputs, *self._project.outside]
        home = self._folder.home.path
        for name in dict.fromkeys(names):
            for place in self._places(name):
                # A home within the project is no part of it.
                if self._target.is_below(home) and Target(home).is_below(place):
                    continue
                if self._target.is_same(place) or self._is_within(place):
                    return place
        return None

    def _is_within(self, folder: Path) -> bool:
        return self._target.is_below(folder) or self._target.is_linked_from(folder)

    def _places(self, written: str) -> list[Path]:
        """List the files that a path of the sweep file stands for."""
        try:
            paths = [Paths(start).find(written) for start in self._starts]
        except RuntimeError:  # It starts with the ~ of an unknown user.
            return []
        return [path for path in dict.fromkeys(paths) if exists(path)]

    def _data_places(self, key: str) -> list[Path]:
        written = self._spec.get("data", {}).get(key)
        if not written or self._has_dataset or is_in_bucket(written):
            return []
        data = self._subject.data
        if key == "source" and written in BUNDLED and data and "scikit-learn" in data.checksum:
            return []
        return self._places(written)

    def _code_folders(self) -> list[str]:
        """Name the folder of the user's code, as it was read and from the sweep's own folder."""
        code = self._subject.code
        if code is None:
            return []
        return [code.folder, os.path.relpath(code.folder, self._status.start.folder or code.folder)]

    def _is_among_the_classes(self) -> bool:
        """Recognize a folder of pictures under any name, by its one folder for each class."""
        data = self._subject.data
        if not (data and data.classes and len(data.input_shape) == 3):
            return False
        for folder in self._target.folders:
            if all(is_folder(folder / label) for label in data.classes):
                return self._target.is_file or not self._data_places("source")
        return False

    def _named_files(self) -> Iterator[tuple[str, str]]:
        """Yield the role and the path of each file that the sweep names, apart from its data."""
        for word in shlex.split(self._status.start.command)[2:3]:
            if is_sweep_file(word):
                yield "the sweep file", Path(word).name
        if code := self._subject.code:
            for folder in self._code_folders():
                for name in code.files:
                    yield "code", f"{folder}/{name}"
                for name in code.needs.files:
                    yield "opened by the model", str(Path(folder, name))
        for name in self._subject.references:
            yield "part of the `tie_to` model", name
        for name in self._spec.get("requirements") or ():
            if name.endswith(".txt"):
                yield "the requirements file", name
        uri = self._status.start.tracking_uri or ""
        if uri.startswith("sqlite:///"):
            yield "the MLflow store", uri.replace("sqlite:///", "file://", 1)

    def _role_by_content(self) -> str | None:
        """Recognize an input that has been renamed."""
        target = self._target
        data = self._subject.data
        code = self._subject.code
        if data and target.sha256 in data.checksum.split("+"):
            return "has the content of the data"
        if self._subject.references and target.sha256 in self._subject.references.values():
            return "has the content of the `tie_to` model"
        text = target.start(limits.CODE_BYTES).decode(errors="replace")
        if not (code and text):
            return None
        if text in code.files.values():
            return "has the content of code"
        for name in code.needs.files:
            with contextlib.suppress(OSError):
                if filecmp.cmp(stored_copy(self._folder.model, name), target.real, shallow=False):
                    return "has the content of a file opened by the model"
        return None
