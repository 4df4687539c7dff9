"""Imports the user's code as the sweep recorded it, and formats its errors."""

import contextlib
import importlib
import importlib.util
import io
import linecache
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
from sweeps.usercode.archive import unpack
from sweeps.usercode.watching import is_library, user_modules

_MAX_CHARACTERS = 4000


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
        found = getattr(module, name, None)
        if not callable(found):
            names = [n for n, x in vars(module).items() if getattr(x, "__module__", None) == path]
            defined = listing(names) or "none"
            raise Unusable(f"there is no function {name!r} in its file, which defines {defined}")
        return found

    def optional(self, key: str) -> Callable[..., Any] | None:
        return self.function(key) if key in self.code.functions else None

    def place_of(self, function: object) -> str:
        """Show where one of the user's functions is defined, as a traceback would."""
        source = getattr(function, "__code__", None)
        if source is None or not self._is_user_file(source.co_filename):
            return ""
        name = Path(source.co_filename).relative_to(self.folder)
        line = source.co_firstlineno
        text = linecache.getline(source.co_filename, line).strip()
        return f'\n  File "{name}", line {line}\n    {text}'

    def explain(self, error: BaseException) -> str:
        """Format the error with a traceback of the user's own lines, leaving out libraries."""
        if isinstance(error, Unusable):
            return f"{error}."
        if function := getattr(error, "function", None):
            return f"{error}.{self.place_of(function)}"
        shown = traceback.TracebackException.from_exception(error)
        link: traceback.TracebackException | None = shown
        while link:
            link.stack[:] = [frame for frame in link.stack if self._is_user_file(frame.filename)]
            link = link.__cause__ or link.__context__
        text = "".join(shown.format()).replace(f'File "{self.folder}/', 'File "').rstrip()
        half = _MAX_CHARACTERS // 2
        return text if len(text) <= 2 * half else f"{text[:half]}\n…\n{text[-half:]}"

    def _is_user_file(self, filename: str) -> bool:
        # A traceback is stored with its lines, so it shows none of a private module.
        shown = self.code.files.keys() - self.code.withheld.keys()
        return any(filename == str(self.folder / name) for name in shown)


@contextlib.contextmanager
def imported(code: Code) -> Iterator[Imported]:
    """Make the code importable within the block, hiding any other modules of the same names.

    The code sees no arguments on the command line, since those are meant for another program.
    """
    top_level = {Path(name).parts[0].removesuffix(".py") for name in code.files}
    top_level.update(code.needs.modules)

    def unload() -> dict[str, Any]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in top_level]
        return {name: sys.modules.pop(name) for name in names}

    # Standard output is for results.
    with (
        on_disk(code) as folder,
        contextlib.redirect_stdout(sys.stderr),
        # A dataset opens its files by their paths within the project.
        contextlib.chdir(folder) if "data.source" in code.functions else contextlib.nullcontext(),
    ):
        others = unload()
        known = set(sys.modules)
        search_path = list(sys.path)
        caching = sys.dont_write_bytecode
        arguments = sys.argv
        sys.argv = [code.written]
        sys.path.insert(0, str(folder))
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()
        try:
            yield Imported(code, folder)
        finally:
            # What the code has found through `sys.path` may have changed by the next block.
            top_level.update(user_modules(sys.modules.keys() - known, folder))
            unload()
            sys.modules.update(others)
            sys.path[:] = [x for x in sys.path if x in search_path or is_library(Path(x))]
            sys.dont_write_bytecode = caching
            sys.argv = arguments


@contextlib.contextmanager
def on_disk(code: Code) -> Iterator[Path]:
    """Yield a folder that holds the code.

    That is the original folder if its code is unchanged. Otherwise it is a temporary copy, with
    the files that have travelled, and links to the original's others.
    """
    origin = Path(code.folder)
    is_unchanged = all(_text(origin / name) == text for name, text in code.files.items())
    if code.folder and origin.is_dir() and is_unchanged:
        yield origin
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        if code.project:
            unpack(code.project, folder)
        for name, text in code.files.items():
            if code.project and not name.endswith(".py") and (folder / name).exists():
                continue
            write_source(folder / name, text)
        if code.folder:
            for inner in {Path()}.union(*(Path(name).parents for name in code.files)):
                _link_missing(origin / inner, folder / inner)
        yield folder


def _link_missing(original: Path, copy: Path) -> None:
    # The folder may be another user's, or on another machine.
    with contextlib.suppress(OSError):
        for path in original.iterdir():
            if path.name != "__pycache__" and not (copy / path.name).exists():
                (copy / path.name).symlink_to(path)


def write_source(file: Path, text: str) -> None:
    declared, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding=declared)


def _text(file: Path) -> str | None:
    try:
        if file.suffix == ".py":
            return importlib.util.decode_source(file.read_bytes())
        return file.read_text("utf-8", "replace")
    except (OSError, SyntaxError, ValueError):
        return None
