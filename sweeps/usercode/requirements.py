"""Reads the packages that a cluster must install for the user's project."""

import re
from collections.abc import Iterator
from pathlib import Path

from sweeps.errors import BadKey
from sweeps.spec.request import Request

# Each node has these already, in the builds that suit it.
_PROVIDED = re.compile(r"(ray|torch|regsweep)(?![\w.-])|(-e\s+)?\.$", re.IGNORECASE)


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
        other = re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line)
        if other and depth < 10:
            yield from _lines(file.parent / other[1], depth + 1)
        elif line:
            yield line
