"""This module imports the user's code as the sweep recorded it, and formats its errors."""

import contextlib
import functools
import importlib
import importlib.util
import io
import linecache
import os
import sys
import tempfile
import tokenize
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeps.errors import listing
from sweeps.records import Code
from sweeps.usercode.archive import is_foreign, unpack

_MAX_CHARACTERS = 4000
_opened: list[set[str]] = []


@functools.cache
def _watch_opening() -> None:
    """An audit hook cannot be removed, so one is added, and only when it is first needed."""

    def note(event: str, given: tuple[Any, ...]) -> None:
        if _opened and event == "open" and isinstance(given[0], str | os.PathLike):
            _opened[-1].add(os.path.abspath(given[0]))  # noqa: PTH100

    sys.addaudithook(note)


class Unusable(Exception):
    """The user's code ran but is not what the sweep needs, so there is no traceback to show."""


@dataclass(frozen=True)
class Imported:
    code: Code
    folder: Path

    def function(self, key: str | None = None) -> Callable[..., Any]:
        """Return the function that this key of the sweep file names, or else the main one."""
        code = self.code
        path, name = code.functions[key].split(":") if key else (code.module, code.name)
        module = importlib.import_module(path)
        if not callable(found := getattr(module, name, None)):
            own = (n for n, x in vars(module).items() if getattr(x, "__module__", 0) == path)
            raise Unusable(
                f"there is no function {name!r} in its file, which defines {listing(own) or 'none'}"
            )
        return found

    def optional(self, key: str) -> Callable[..., Any] | None:
        return self.function(key) if key in self.code.functions else None

    def place_of(self, function: object) -> str:
        """Show where one of the user's functions is defined, as a traceback would."""
        source = getattr(function, "__code__", None)
        if source is None or not self._is_user_file(source.co_filename):
            return ""
        name, line = Path(source.co_filename).relative_to(self.folder), source.co_firstlineno
        text = linecache.getline(source.co_filename, line).strip()
        return f'\n  File "{name}", line {line}\n    {text}'

    @contextlib.contextmanager
    def noting_files(self, into: set[str]) -> Iterator[None]:
        """Add the project's files that Python opens or has imported by the end of the block."""
        _watch_opening()
        _opened.append(paths := set[str]())
        try:
            yield
        finally:
            _opened.pop()
        paths |= {getattr(m, "__dict__", {}).get("__file__") or "" for m in [*sys.modules.values()]}
        for path in (Path(x) for x in paths if x.startswith(f"{self.folder}/")):
            name = path.relative_to(self.folder)
            if path.is_file() and not any(is_foreign(self.folder / x) for x in name.parents[:-1]):
                into |= {name.as_posix()} - self.code.files.keys()

    def explain(self, error: BaseException) -> str:
        """Format the error with a traceback of the user's own lines, leaving out libraries."""
        if isinstance(error, Unusable):
            return f"{error}."
        if function := getattr(error, "function", None):
            return f"{error}.{self.place_of(function)}"
        link: traceback.TracebackException | None
        shown = link = traceback.TracebackException.from_exception(error)
        while link:
            link.stack[:] = [frame for frame in link.stack if self._is_user_file(frame.filename)]
            link = link.__cause__ or link.__context__
        text = "".join(shown.format()).replace(f'File "{self.folder}/', 'File "').rstrip()
        half = _MAX_CHARACTERS // 2
        return text if len(text) <= 2 * half else f"{text[:half]}\n…\n{text[-half:]}"

    def _is_user_file(self, filename: str) -> bool:
        return any(filename == str(self.folder / name) for name in self.code.files)


@contextlib.contextmanager
def imported(code: Code) -> Iterator[Imported]:
    """Make the code importable within the block, hiding any other modules of the same names."""
    top_level = {Path(name).parts[0].removesuffix(".py") for name in code.files}

    def unload() -> dict[str, Any]:
        return {
            n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] in top_level
        }

    # Standard output is for results.
    with (
        on_disk(code) as folder,
        contextlib.redirect_stdout(sys.stderr),
        # A dataset opens its files by their paths within the project.
        contextlib.chdir(folder) if "data.source" in code.functions else contextlib.nullcontext(),
    ):
        others, caching = unload(), sys.dont_write_bytecode
        sys.path.insert(0, str(folder))
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()
        try:
            yield Imported(code, folder)
        finally:
            unload()
            sys.modules.update(others)
            sys.path.remove(str(folder))
            sys.dont_write_bytecode = caching


@contextlib.contextmanager
def on_disk(code: Code) -> Iterator[Path]:
    """Yield a folder that holds the code.

    That is the original folder if its code is unchanged. Otherwise it is a temporary copy, with
    the files that have travelled, and links to the original's others.
    """
    origin = Path(code.folder)
    if (
        code.folder
        and origin.is_dir()
        and all(_text(origin / name) == text for name, text in code.files.items())
    ):
        yield origin
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        if code.project:
            unpack(code.project, folder)
        for name, text in code.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if code.project and not name.endswith(".py") and (folder / name).exists():
                continue
            declared, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
            (folder / name).write_text(text, encoding=declared)
        for inner in (
            {Path(), *(parent for name in code.files for parent in Path(name).parents)}
            if code.folder
            else ()
        ):
            # The folder may be another user's, or on another machine.
            with contextlib.suppress(OSError):
                for other in (origin / inner).iterdir():
                    if other.name != "__pycache__" and not (folder / inner / other.name).exists():
                        (folder / inner / other.name).symlink_to(other)
        yield folder


def _text(file: Path) -> str | None:
    try:
        is_python = file.suffix == ".py"
        return (
            importlib.util.decode_source(file.read_bytes())
            if is_python
            else file.read_text("utf-8", "replace")
        )
    except (OSError, SyntaxError, ValueError):
        return None
