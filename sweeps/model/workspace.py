"""Gives a stored model's code a scratch folder to run in, with copies of the model's files."""

import builtins
import contextlib
import io
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from sweeps.errors import BadInput, listing
from sweeps.model.files import stored_copy
from sweeps.records import Code, NeededFile
from sweeps.usercode.archive import is_foreign
from sweeps.usercode.checksums import plain_checksum
from sweeps.usercode.loading import write_source
from sweeps.usercode.watching import is_users

# Past this, the files that are borrowed from the project are linked, since copying takes too long.
_MOST_BORROWED_BYTES = 500 << 20
_MOST_BORROWED_FILES = 20_000
_SHIP = "To store such a file with the model, name it in project.ship and run the sweep again."


class Workspace:
    """Puts each file at its old path below a scratch folder, so paths with `..` still hold."""

    def __init__(self, code: Code, model: Path) -> None:
        self._stored = code
        self._needs = code.needs
        self._project = Path(code.folder) if code.folder else None
        self._root = Path(tempfile.mkdtemp(prefix="regsweep-model-")).resolve()
        weakref.finalize(self, _remove, self._root, os.getpid())
        self._folder = self._inside(code.folder or self._needs.place or "project")
        self._start = Path(os.path.normpath(self._folder / (self._needs.start or "")))
        self._copies: dict[str, Path] = {}  # By the path of the original.
        self._lacking: list[str] = []
        self._is_borrowing = False
        self._user: int | None = None  # The thread that is running the model.
        for name, text in code.files.items():
            write_source(self._folder / name, text)
        for name, file in self._needs.files.items():
            if name not in code.files:
                self._provide(name, file, stored_copy(model, name))
        self._start.mkdir(parents=True, exist_ok=True)

    def code(self) -> Code:
        return self._stored.model_copy(update={"folder": str(self._folder)})

    def lacking(self) -> str:
        """Name the secrets that are not here, as an end for an error's message."""
        if not self._lacking:
            return ""
        return f"\nIt lacks {listing(self._lacking)}, which stayed out as a secret. {_SHIP}"

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Lead relative paths, imports and `open` to the copies within the block."""
        plain_open = builtins.open

        def open_copy(file: Any, mode: str = "r", *others: Any, **named: Any) -> Any:
            if self._user == threading.get_ident() and isinstance(file, str | os.PathLike):
                file = self._in_place_of(file, is_written=bool(set(mode) & set("wax+")))
            return plain_open(file, mode, *others, **named)

        with contextlib.chdir(self._start):
            self._user = threading.get_ident()
            builtins.open = io.open = open_copy
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                builtins.open = io.open = plain_open
                self._user = None

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        """Find the copy of a module, wherever `sys.path` leads now. Python's imports call this."""
        if name not in self._needs.modules:
            return None
        folder = os.path.normpath(self._folder / self._needs.modules[name])
        return PathFinder.find_spec(name, [folder])

    def borrow_from_project(self) -> bool:
        """Add the project's other files. Return False if that is done already, or impossible."""
        if self._is_borrowing or not (self._project and os.access(self._project, os.R_OK)):
            return False
        self._is_borrowing = True
        self._borrow_folder(self._project)
        # Only the functions of a Dataset are trained in their own folder.
        if self._needs.start is None and "data.source" not in self._stored.functions:
            self._start = self._inside(Path.cwd())
            self._start.mkdir(parents=True, exist_ok=True)
        for folder in (*self._project.parents, Path.cwd(), *Path.cwd().parents):
            with contextlib.suppress(OSError):
                for other in folder.iterdir():
                    if not os.path.lexists(self._inside(other)):
                        self._inside(other).symlink_to(other)
        return True

    def _borrow_folder(self, project: Path) -> None:
        room = _MOST_BORROWED_BYTES
        waiting = [project]
        count = 0
        while waiting:
            with contextlib.suppress(OSError):
                for path in sorted(waiting.pop(0).iterdir()):
                    copy = self._inside(path)
                    count += 1
                    may_copy = count < _MOST_BORROWED_FILES
                    is_folder = path.is_dir() and not path.is_symlink()
                    if is_folder and (copy.exists() or (may_copy and not is_foreign(path))):
                        copy.mkdir(exist_ok=True)
                        waiting.append(path)
                    elif copy.exists() or path.name == "__pycache__":
                        continue
                    elif may_copy and path.is_file() and path.stat().st_size <= room:
                        room -= path.stat().st_size
                        shutil.copyfile(path, copy)
                    else:
                        copy.symlink_to(path)

    def _inside(self, path: str | Path) -> Path:
        return self._root / str(path).lstrip("/")

    def _provide(self, name: str, file: NeededFile, stored: Path) -> None:
        copy = Path(os.path.normpath(self._folder / name))
        if not copy.is_relative_to(self._root):
            raise BadInput(f"the model names the file {name}, which lies outside its folder.")
        original = Path(os.path.normpath(self._project / name)) if self._project else None
        source = original if file.stays and original and not stored.is_file() else stored
        if not (os.access(source, os.R_OK) and source.is_file()):
            # Code often does without its secrets, such as a key that only a download needs.
            if file.stays == "secret":
                self._lacking.append(name)
                return
            raise _missing(name, file, source)
        if file.checksum and plain_checksum(source) != file.checksum:
            raise BadInput(
                f"{source} has changed since the model was trained with it. Put it back, or run a "
                "new sweep."
            )
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        self._copies[str(original)] = copy

    def _in_place_of(self, given: Any, is_written: bool) -> Any:
        """Choose the file to open, also where the code has spelled out the project's path."""
        path = os.path.abspath(given)  # noqa: PTH100
        if path in self._copies:
            return self._copies[path]
        if not is_written:
            return given
        file = Path(path).resolve()
        if self._project and file.is_relative_to(self._project) and is_users(file, self._project):
            file = self._inside(file)
            if not file.resolve().is_relative_to(self._root):
                # A link leads from here to the project, so the file gets a place of its own.
                file = self._root / ".written" / file.relative_to(self._root)
            self._copies[path] = file
        if not file.is_relative_to(self._root):
            return given
        # The code may count on a folder that the project has, such as one for logs.
        file.parent.mkdir(parents=True, exist_ok=True)
        return file


def _missing(name: str, file: NeededFile, source: Path) -> BadInput:
    if file.stays:
        return BadInput(
            f"the model needs {name}, which is not stored with it and is not at {source}. {_SHIP}"
        )
    return BadInput(
        f"{source} is missing. The sweep's `regsweep run` command writes the model again, without "
        "training."
    )


def _remove(folder: Path, owner: int) -> None:
    # A forked process, such as a DataLoader's, must leave the folder to its parent.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
