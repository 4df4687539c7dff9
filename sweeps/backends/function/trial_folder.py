"""Gives each trial a copy of the project, so that it overwrites no file of the user's."""

import contextlib
import io
import os
import shutil
import zipfile
from collections import deque
from pathlib import Path

from sweeps.usercode.archive import is_foreign
from sweeps.usercode.project import SMALL_BYTES

# Files that a trial is likely to write again are copied at any size. Other large ones are linked.
_CHECKPOINTS = {
    ".bin",
    ".ckpt",
    ".h5",
    ".joblib",
    ".keras",
    ".onnx",
    ".pkl",
    ".pt",
    ".pth",
    ".safetensors",
}
_MOST_COPIED_FILES = 2_000
_MOST_COPIED_BYTES = 2 << 30
MOST_KEPT_BYTES = 500 << 20

Stamp = tuple[int, int, int]


class TrialFolder:
    """The copy is made once for a worker. After each trial, what has changed in it is put back."""

    def __init__(self, project: Path, path: Path) -> None:
        self._project, self.path = project, path
        waiting, files, room = deque([Path()]), _MOST_COPIED_FILES, _MOST_COPIED_BYTES
        self._folders, self._linked = {Path()}, set[Path]()
        while waiting:
            (path / (inner := waiting.popleft())).mkdir(exist_ok=True)
            for name in (inner / x for x in _names(project / inner) if x != "__pycache__"):
                with contextlib.suppress(OSError):
                    source = project / name
                    size, count = source.stat().st_size, len(_names(source))
                    is_wanted = size <= SMALL_BYTES or source.suffix in _CHECKPOINTS
                    # This folder may itself lie within the project.
                    is_own = source.is_dir() and not (
                        is_foreign(source) or path.is_relative_to(source)
                    )
                    if is_own and count <= files:
                        files -= count + 1
                        waiting.append(name)
                        self._folders.add(name)
                        continue
                    if source.is_file() and is_wanted and size <= room:
                        room -= size
                    else:
                        self._linked.add(name)
                    self._put_back(name)
        self._stamps = self._survey()[0]

    def _put_back(self, name: Path) -> None:
        if name in self._linked:
            (self.path / name).symlink_to(self._project / name)
        else:
            shutil.copy2(self._project / name, self.path / name)

    def _survey(self) -> tuple[dict[Path, Stamp], list[Path]]:
        """List the files and links with what a change would alter, and the folders."""
        stamps, folders = {}, []
        for top, inner, names in os.walk(self.path):
            folders.append(here := Path(top).relative_to(self.path))
            for name in (*names, *(x for x in inner if Path(top, x).is_symlink())):
                found = Path(top, name).lstat()
                stamps[here / name] = found.st_ino, found.st_size, found.st_ctime_ns
        return stamps, folders

    def collect(self, wanted: bool) -> tuple[int, bytes | None]:
        """Count the files that the trial wrote, zip them if they are `wanted` and not too large."""
        stamps, folders = self._survey()
        changed = sorted(name for name, stamp in stamps.items() if stamp != self._stamps.get(name))
        written = [x for x in changed if "__pycache__" not in x.parts and (self.path / x).is_file()]
        packed = None
        if wanted and written and sum(stamps[x][1] for x in written) <= MOST_KEPT_BYTES:
            with zipfile.ZipFile(stored := io.BytesIO(), "w", strict_timestamps=False) as archive:
                for name in written:
                    archive.write(self.path / name, name)
            packed = stored.getvalue()
        if stamps != self._stamps or set(folders) != self._folders:
            self._restore(changed, folders)
        return len(written), packed

    def _restore(self, changed: list[Path], folders: list[Path]) -> None:
        for name in changed:
            (self.path / name).unlink()
        for name in set(folders) - self._folders:
            shutil.rmtree(self.path / name, ignore_errors=True)
        for name in self._folders:
            (self.path / name).mkdir(parents=True, exist_ok=True)
        for name in self._stamps:
            if not os.path.lexists(self.path / name):
                with contextlib.suppress(FileNotFoundError):
                    self._put_back(name)
        self._stamps = self._survey()[0]


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return []
