"""An output file is checked before the work starts, and appears whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from sweeps.api.writing.guard import refuse_inputs
from sweeps.errors import BadInput
from sweeps.ledger.home import Home
from sweeps.ledger.outputs import OwnOutputs
from sweeps.system.staging import staged_in


class OutputFile:
    def __init__(
        self, path: Path, home: Home, *, rows: Path | None = None, must_be_new: bool = False
    ) -> None:
        """Raise BadInput unless `path` may be written. `rows` are those being predicted."""
        self._path = path
        self._outputs = OwnOutputs(home)
        self._real = Path(os.path.realpath(path))
        if path.is_dir() or not path.parent.is_dir():
            raise BadInput(f"{path}: give the name of a file in a folder that exists.")
        self._descriptor = _descriptor_of(path)
        self.is_stream = is_stream(path)
        if _is_device_or_pipe(path):
            return
        if must_be_new and path.exists() and not self.is_stream:
            raise BadInput(f"{path} exists and is left as it is. Choose another file with -o.")
        refuse_inputs(path, home, rows, is_open=self.is_stream)
        if self.is_stream:
            return
        if not os.access(self._real.parent, os.W_OK):
            raise BadInput(f"{path}: its folder cannot be written to. Choose another path.")
        if self._real.exists() and not os.access(self._real, os.W_OK):
            raise BadInput(f"{path} is read-only and is left as it is. Choose another path.")

    def write(self, text: str) -> None:
        if self._descriptor is not None:
            # Opening it anew by its name would empty a file that the shell appends to.
            with os.fdopen(os.dup(self._descriptor), "wb") as stream:
                stream.write(text.encode())
            self._outputs.note(self._real)
        elif self.is_stream:
            self._path.write_bytes(text.encode())
        else:
            with self.building() as partial:
                partial.write_bytes(text.encode())

    @contextlib.contextmanager
    def building(self) -> Iterator[Path]:
        """Yield the path at which to build the file, which takes its place after the block."""
        with staged_in(self._real.parent) as stage:
            yield stage.output
            # The record follows a renaming, so no kill can leave the file in place and unknown.
            self._outputs.note(stage.output)
            stage.move_to(self._real)
        self._outputs.note(self._real)


def is_stream(path: Path) -> bool:
    """Say whether the path is written through, and not replaced: /dev/stdout, a pipe or such."""
    return _is_device_or_pipe(path) or _descriptor_of(path) is not None


def _is_device_or_pipe(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _descriptor_of(path: Path) -> int | None:
    """Return the number of the open file that a path such as /dev/stdout stands for."""
    candidates = [int(path.name)] if path.parent.name == "fd" and path.name.isdecimal() else [1, 2]
    for descriptor in candidates:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
