"""Packs the folder of the user's project for other machines, and reads its requirements."""

import contextlib
import io
import itertools
import re
import zipfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from sweeps.errors import BadKey, listing
from sweeps.spec.request import Request
from sweeps.usercode.archive import is_foreign

SMALL_BYTES = 10 << 20
_BYTES_IN_ALL = 50 << 20
_MOST_FILES = 5_000
# Each node has these already, in the builds that suit it.
_PROVIDED = re.compile(r"(ray|torch|regsweep)(?![\w.-])|(-e\s+)?\.$", re.IGNORECASE)


def _files(root: Path) -> Iterator[Path]:
    """Yield the files that git would not ignore, those nearest to the top first."""
    repository = next((x for x in (root, *root.parents) if (x / ".git").exists()), root)
    above = [x for x in reversed(root.parents) if x.is_relative_to(repository)]
    rules = [rule for folder in above for rule in _rules(folder)]
    # A project in a folder that its repository ignores would otherwise lose every file.
    waiting = deque([(root, [] if _is_ignored(root, rules) else rules)])
    while waiting:
        folder, rules = waiting.popleft()
        rules = rules + _rules(folder)
        with contextlib.suppress(PermissionError):
            for path in sorted(folder.iterdir()):
                with contextlib.suppress(PermissionError):
                    if _is_ignored(path, rules) or is_foreign(path):
                        continue
                    if path.is_file():
                        yield path
                    elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
                        waiting.append((path, rules))


def _rules(folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
    if not (file := folder / ".gitignore").is_file():
        return []
    return [(folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))]


def _is_ignored(path: Path, rules: list[tuple[Path, GitIgnoreSpec]]) -> bool:
    """The nearest `.gitignore` that speaks of the path decides."""
    for folder, spec in reversed(rules):
        name = path.relative_to(folder).as_posix() + "/" * path.is_dir()
        if (verdict := spec.check_file(name).include) is not None:
            return verdict
    return False


def packed(root: Path) -> tuple[bytes, list[str]]:
    """Zip the project's small files. Return the zip file, and a note on any that are left out."""
    room, left, files = _BYTES_IN_ALL, [], _files(root)
    with zipfile.ZipFile(
        stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for file in itertools.islice(files, _MOST_FILES):
            if (size := file.stat().st_size) > min(SMALL_BYTES, room):
                left.append(file.relative_to(root))
                continue
            with contextlib.suppress(PermissionError):
                archive.write(file, file.relative_to(root))
                room -= size
    left += [file.relative_to(root) for file in itertools.islice(files, 100)]
    note = (
        f"These files do not travel, so each node needs its own copy: {listing(left, 5)}. The "
        f"limits are {SMALL_BYTES >> 20} MB for a file, {_BYTES_IN_ALL >> 20} MB in all and "
        f"{_MOST_FILES:,} files."
    )
    return stored.getvalue(), [note] if left else []


def requirements_of(request: Request) -> list[str]:
    """List what a cluster must install: `requirements`, or else the lines of requirements.txt."""
    spec, lines = request.spec, list[str]()
    given = spec.requirements
    if given is None:
        has_file = request.paths.find("requirements.txt").is_file()
        given = ["requirements.txt"] if has_file and (spec.functions or spec.command) else []
    for entry in given:
        lines += _lines(request.paths.find(entry)) if entry.endswith(".txt") else [entry]
    return [line for line in lines if not _PROVIDED.match(line)]


def _lines(file: Path, depth: int = 0) -> Iterator[str]:
    try:
        text = file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise BadKey("requirements", f"{file} cannot be read: {error}.") from None
    for line in (
        re.sub(r"(^|\s)#.*", "", x).strip() for x in text.replace("\\\n", " ").splitlines()
    ):
        if (other := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line)) and depth < 10:
            yield from _lines(file.parent / other[1], depth + 1)
        elif line:
            yield line
