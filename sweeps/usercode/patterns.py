"""Reads the paths of the sweep file's `project` section, which may hold wildcards."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec


def absolute(folder: Path, written: str) -> Path:
    """Find the path that is `written` in a sweep file in `folder`, without following its links."""
    return Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111


def has_wildcard(written: str) -> bool:
    return "*" in written or "?" in written


def matches(folder: Path, written: str) -> list[Path]:
    """List the existing paths that one entry of the section names."""
    path = absolute(folder, written)
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    pattern = os.path.expanduser(written)  # noqa: PTH111
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return [absolute(folder, name) for name in sorted(names)] if has_wildcard(written) else []


class PathPatterns:
    """Each pattern starts at `folder`. `*` stands for a part of one name, and `**` for folders."""

    def __init__(self, folder: Path, patterns: Sequence[str]) -> None:
        self._paths = {str(absolute(folder, pattern)) for pattern in patterns}
        wildcards = [str(absolute(folder, pattern)) for pattern in filter(has_wildcard, patterns)]
        self._wildcards = GitIgnoreSpec.from_lines(x.replace("[", r"\[") for x in wildcards)

    def names_exactly(self, path: Path) -> bool:
        return str(path) in self._paths

    def covers(self, path: Path) -> bool:
        """Say whether a pattern names this path, or a folder that it lies in."""
        if not self._paths:
            return False
        text = str(path)
        if any(text == named or text.startswith(f"{named}/") for named in self._paths):
            return True
        return self._wildcards.match_file(text)
