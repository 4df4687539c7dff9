"""Walks a project's folders, past what is not the user's own work."""

import contextlib
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sweeps.system.scratch import SCRATCH_PREFIX
from sweeps.system.staging import STAGE_PREFIX
from sweeps.usercode.editable import is_environment

_OF_VERSION_CONTROL = {".git", ".hg", ".svn"}
_OF_TRACKERS = {".aim", ".cometml-runs", ".neptune", "mlartifacts", "mlflow.db", "mlruns", "wandb"}
_OF_OTHER_TOOLS = {
    ".DS_Store",
    ".idea",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".vscode",
    "__pycache__",
}
_NEVER_COPIED = _OF_VERSION_CONTROL | _OF_TRACKERS | _OF_OTHER_TOOLS
# One of these tells a home of regsweep's, or a part of one.
_MARKS_OF_A_HOME = ("sweeps/*/driver.lock", "mlflow/.mlflow.db.lock", "driver.lock")


@dataclass(frozen=True)
class Found:
    path: Path
    kind: Literal["file", "folder", "environment", "loop"]
    status: os.stat_result
    leads_to: Path | None = None  # For a loop, the folder above it that it is a link to.


def walk(roots: Sequence[Path], is_left_out: Callable[[Path, bool], bool]) -> Iterator[Found]:
    """Yield what lies under the roots, nearest first. Links are followed.

    `is_left_out` gets each path, and whether it is a folder. Sockets, broken links and what cannot
    be read are passed over.
    """
    # Each path comes with the folders above it, by their devices and inodes.
    waiting = deque((root, dict[tuple[int, int], Path]()) for root in roots)
    while waiting:
        path, above = waiting.popleft()
        with contextlib.suppress(OSError):
            status = path.stat()
            is_folder = stat.S_ISDIR(status.st_mode)
            if is_left_out(path, is_folder) or (above and _is_generated(path, is_folder)):
                continue
            identity = status.st_dev, status.st_ino
            if stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                yield Found(path, "file", status)
            elif identity in above:
                yield Found(path, "loop", status, above[identity])
            elif is_folder and above and is_environment(path):
                yield Found(path, "environment", status)
            elif is_folder:
                inner = above | {identity: path}
                waiting += ((each, inner) for each in sorted(path.iterdir()))
                yield Found(path, "folder", status)


def _is_generated(path: Path, is_folder: bool) -> bool:
    if path.name in _NEVER_COPIED:
        # A project may have a package, or a group of Hydra's configs, with a tracker's name.
        is_users = is_folder and path.name in _OF_TRACKERS
        return not (is_users and any(next(path.glob(x), None) for x in ("*.py", "*.yaml")))
    if path.name.startswith((SCRATCH_PREFIX, STAGE_PREFIX)):
        return True
    if not is_folder:
        return path.name.startswith(".") and path.suffix == ".swp"
    return any(next(path.glob(mark), None) for mark in _MARKS_OF_A_HOME)
