"""This module imports the user's code as the sweep recorded it, and formats its errors."""

import contextlib
import importlib
import importlib.util
import io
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

_MAX_CHARACTERS = 4000


class Unusable(Exception):
    """The user's code ran but is not what the sweep needs, so there is no traceback to show."""


@dataclass(frozen=True)
class Imported:
    code: Code
    folder: Path

    def function(self) -> Callable[..., Any]:
        module = importlib.import_module(self.code.module)
        if not callable(found := getattr(module, self.code.name, None)):
            own = (
                n for n, x in vars(module).items() if getattr(x, "__module__", 0) == module.__name__
            )
            raise Unusable(
                f"there is no function {self.code.name!r} in its file, which defines "
                f"{listing(own) or 'none'}"
            )
        return found

    def explain(self, error: BaseException) -> str:
        """Format the error with a traceback of the user's own lines, leaving out libraries."""
        if isinstance(error, Unusable):
            return f"{error}."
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
    with _on_disk(code) as folder, contextlib.redirect_stdout(sys.stderr):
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
def _on_disk(code: Code) -> Iterator[Path]:
    """Yield a folder that holds the code.

    That is the original folder if its code is unchanged. Otherwise it is a temporary copy, with
    links to the original's other files.
    """
    origin = Path(code.folder)
    if all(_text(origin / name) == text for name, text in code.files.items()):
        yield origin
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        for name, text in code.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            declared, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
            (folder / name).write_text(text, encoding=declared)
        for inner in {parent for name in code.files for parent in Path(name).parents}:
            # The folder may be another user's, or on another machine.
            with contextlib.suppress(OSError):
                for other in (origin / inner).iterdir():
                    if other.name != "__pycache__" and not (folder / inner / other.name).exists():
                        (folder / inner / other.name).symlink_to(other)
        yield folder


def _text(file: Path) -> str | None:
    try:
        return importlib.util.decode_source(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
