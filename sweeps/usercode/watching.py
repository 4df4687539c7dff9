"""Notes which of the user's files their code opens or imports while it runs."""

import ast
import contextlib
import functools
import importlib.util
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from sweeps.records import Code
from sweeps.system.environment import own_packages
from sweeps.usercode.dependencies import imports_of

_INSTALLED = ("site-packages", "dist-packages", ".dist-info", ".egg-info")
_SYSTEM = ("/dev", "/etc", "/lib", "/lib64", "/proc", "/sys", "/usr", "/System", "/Library")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME")
_REPLACES = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_LONGEST_PATH = 1000


@dataclass
class Watched:
    """All paths are absolute. They include those of libraries, and some that do not exist."""

    read: set[str] = field(default_factory=set)  # Not those that it had written before.
    written: set[str] = field(default_factory=set)
    relative: set[str] = field(default_factory=set)  # Those that it named by a relative path.
    modules: dict[str, Path] = field(default_factory=dict)  # With the folder that each came from.
    began: float = field(default_factory=time.time)
    other_threads: set[int | None] = field(default_factory=set)

    def include(self, other: "Watched") -> None:
        self.read |= other.read
        self.relative |= other.relative
        self.modules |= other.modules

    def files(self, project: Path) -> set[Path]:
        """Return the user's own files among those that were read."""
        paths = {python_source(Path(path)) for path in self.read}
        return {path for path in paths if is_users(path, project) and os.path.isfile(path)}  # noqa: PTH113


_watches: list[Watched] = []


@contextlib.contextmanager
def watching(code: Code | None = None) -> Iterator[Watched]:
    """Note the files that Python opens. With the `code` that runs, note its modules too."""
    _add_hook()
    others = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
    watched = Watched(other_threads=others)
    known = set(sys.modules)
    _watches.append(watched)
    try:
        yield watched
    finally:
        _watches.pop()
    if code:
        _note_modules(watched, code, sys.modules.keys() - known)


@contextlib.contextmanager
def watching_libraries() -> Iterator[None]:
    """Also note files that are handed to a library, which may open them from C. This is slow."""
    mapped = _mapped_tensors()

    def look(frame: FrameType, event: str, called: Any) -> None:
        if event == "call" and "-packages" in frame.f_code.co_filename:
            for name in frame.f_code.co_varnames[: min(frame.f_code.co_argcount, 2)]:
                _note_argument(frame.f_locals.get(name))
        elif event == "c_call" and called.__name__ in ("get_tensor", "get_slice"):
            for path in _mapped_tensors() - mapped:
                _note(path)

    # A profiler that is written in C could not be put back.
    if sys.getprofile() is not None:
        yield
        return
    sys.setprofile(look)
    try:
        yield
    finally:
        sys.setprofile(None)


def is_library(path: Path) -> bool:
    if any(part.endswith(_INSTALLED) for part in path.parts):
        return True
    targets = (f"{x}/" for x in sys.path if x and _holds_distributions(str(x)))
    return f"{path}/".startswith((*_our_folders(), *targets))


def is_users(path: Path, project: Path) -> bool:
    """Tell the user's files from those of libraries, of their caches and of the system."""
    if is_library(path):
        return False
    caches = [os.environ.get(name) for name in _CACHE_VARIABLES]
    folders = (*_SYSTEM, sys.prefix, os.path.expanduser("~/.cache"), *filter(None, caches))  # noqa: PTH111
    foreign = [f"{folder}/" for folder in folders if str(path).startswith(f"{folder}/")]
    # A project may itself lie in such a folder, as in /usr/src/app.
    return all(f"{project}/".startswith(x) and path.is_relative_to(project) for x in foreign)


def user_modules(names: Iterable[str], project: Path) -> dict[str, Path]:
    """Find the user's top-level modules among these, each with the folder that it came from.

    A package with compiled parts is left out, since it cannot be imported a second time.
    """
    names = set(names)
    found = {}
    compiled = set()
    for name in names:
        top = name.partition(".")[0]
        file = _file_of(name)
        if top not in names or not file or not is_users(file, project):
            continue
        depth = name.count(".") + (1 if file.stem == "__init__" else 0)
        if file.suffix == ".py" and depth < len(file.parents):
            found[top] = file.parents[depth]
        else:
            compiled.add(top)
    return {top: folder for top, folder in found.items() if top not in compiled}


def _note_modules(watched: Watched, code: Code, names: set[str]) -> None:
    """Note the new modules, and those that the code imports and this process had already."""
    project = Path(code.folder)
    while True:
        files = {_file_of(name) for name in names}
        user_files = {file for file in files if file and is_users(file, project)}
        watched.read.update(map(str, user_files))
        tops = {top for file in user_files for top in _imported_by(file)} - {"__main__"}
        more = {name for name in [*sys.modules] if name.partition(".")[0] in tops} - names
        more = {name for name in more if _is_user_module(name, project)}
        if not more:
            break
        names |= more
    watched.modules = user_modules(names, project)


def _is_user_module(name: str, project: Path) -> bool:
    file = _file_of(name)
    return file is None or is_users(file, project)


def _imported_by(file: Path) -> set[str]:
    try:
        tree = ast.parse(file.read_bytes()) if file.suffix == ".py" else ast.parse("")
    except (OSError, SyntaxError, ValueError):
        return set()
    return {parts[0] for parts in imports_of(tree, ())}


def _file_of(module: str) -> Path | None:
    # Asking a lazy module for an attribute could import more.
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    if not (isinstance(file, str) and os.path.isabs(file)):  # noqa: PTH117
        return None
    return Path(os.path.normpath(file))


def python_source(path: Path) -> Path:
    """Name the source of a compiled module, which is all that Python opens once it exists."""
    if path.suffix == ".pyc":
        with contextlib.suppress(ValueError):
            return Path(importlib.util.source_from_cache(str(path)))
    return path


@functools.cache
def _our_folders() -> tuple[str, ...]:
    return tuple(f"{folder}/" for folder in (sysconfig.get_path("stdlib"), *own_packages()))


@functools.cache
def _holds_distributions(folder: str) -> bool:
    """Recognize a folder that `pip install --target` has filled."""
    return any(Path(folder).glob("*.dist-info"))


@functools.cache
def _add_hook() -> None:
    """An audit hook cannot be removed, so one is added, and only when it is first needed."""

    def hear(event: str, given: tuple[Any, ...]) -> None:
        if not _watches:
            return
        if event == "os.rename":
            _note(given[1], is_written=True)
        elif event == "sqlite3.connect":
            _note(given[0])
        # A warning or a traceback reads its callers' source through `tokenize`.
        elif event == "open" and sys._getframe(1).f_globals.get("__name__") != "tokenize":
            _note(given[0], is_written=bool(given[2] & _REPLACES))

    sys.addaudithook(hear)


def _note(given: object, is_written: bool = False) -> None:
    if not isinstance(given, str | bytes | os.PathLike):
        return
    path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
    for watched in _watches:
        if threading.get_ident() in watched.other_threads:
            continue
        if is_written:
            watched.written.add(path)
        elif path not in watched.written:
            watched.read.add(path)
            if not os.path.isabs(given):  # noqa: PTH117
                watched.relative.add(path)


def _note_argument(value: object) -> None:
    if type(value) is str or issubclass(type(value), Path):
        text = str(value)
        may_be_data = "." in text and len(text) < _LONGEST_PATH and not text.endswith(".py")
        if may_be_data and os.path.isfile(text):  # noqa: PTH113
            _note(text)


def _mapped_tensors() -> set[str]:
    """List the safetensors files that are open, on a system that tells."""
    try:
        lines = Path("/proc/self/maps").read_text("utf-8", "replace").splitlines()
    except OSError:
        return set()
    return {line.split(maxsplit=5)[5] for line in lines if line.endswith(".safetensors")}
