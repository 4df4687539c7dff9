"""This module reads the lines of a pip requirements file."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from sweeps.errors import BadKey

ARCHIVES = (".whl", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")

_LONG_NAMES = {
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
    "-i": "--index-url",
    "-r": "--requirement",
}
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_PACKAGE = re.compile(
    r"(?:(?P<name>[\w.-]+)\s*(?P<named_extras>\[[^]]*])?\s*@\s*)?"
    r"(?P<target>.+?)(?P<extras>\[[^]]*])?(?P<rest>\s*;.*|\s+--.*)?"
)


@dataclass(frozen=True)
class Package:
    """A line that asks for a package, by its name or by the place where it is."""

    line: str
    place: str | None = None  # A path or a URL.
    needed: Requirement | None = None  # Its name and versions, where the line tells them.
    suffix: str = ""  # The extras, markers and options that go with the place.

    @property
    def name(self) -> str | None:
        return canonicalize_name(self.needed.name) if self.needed else None


def lines_of(file: Path) -> Iterator[str]:
    """Yield the lines of a file without comments, and with continued lines joined."""
    try:
        text = file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise BadKey("requirements", f"{file} cannot be read: {error}.") from None
    for written in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*", "", written).strip()
        if line:
            yield line


def options_of(line: str) -> Iterator[tuple[str, str]]:
    """Yield the long name and the value of each option. A switch has an empty value."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise BadKey("requirements", f"{line!r} cannot be read: {error}.") from None
    while words:
        word = words.pop(0)
        if word.startswith("--"):
            name, _, value = word.partition("=")
        elif word[:2] in _LONG_NAMES:
            name, value = _LONG_NAMES[word[:2]], word[2:]
        else:
            raise BadKey("requirements", f"{line!r} has {word!r} where pip expects an option.")
        if not value and name not in _SWITCHES:
            if not words:
                raise BadKey("requirements", f"{line!r} lacks a value for {word}.")
            value = words.pop(0)
        yield name, value


def package_of(line: str) -> Package:
    parts = _PACKAGE.fullmatch(line)
    assert parts
    target = parts["target"]
    is_place = parts["name"] or "/" in target or target.startswith((".", "$"))
    if not (is_place or target.endswith(ARCHIVES)):
        return Package(line, needed=_requirement(line))
    extras = parts["extras"] or parts["named_extras"] or ""
    return Package(line, target, _named_by(target, parts["name"]), extras + (parts["rest"] or ""))


def local_path(place: str) -> str | None:
    """Return the path of a place that only this machine can find, or None for any other place."""
    if place.startswith("file:") and not place.startswith(("file:/", "file:$")):
        return unquote(place.removeprefix("file:"))
    if place.startswith(("/", "$", "file:")) or is_url(place):
        return None
    return place


def is_url(place: str) -> bool:
    return bool(_URL.match(place))


def _requirement(line: str) -> Requirement | None:
    if "${" in line:  # pip fills in variables on each node.
        return None
    try:
        return Requirement(re.split(r"\s+--", line)[0])
    except InvalidRequirement:
        raise BadKey(
            "requirements",
            f"{line!r} is not a requirement. Write a package as pip takes it, such as timm>=1.0, "
            "or the name of a .txt file.",
        ) from None


def _named_by(place: str, name: str | None) -> Requirement | None:
    """Read a package's name from the line or its URL, and its version too from a wheel's name."""
    file_name = unquote(place.partition("#")[0].rpartition("/")[2])
    try:
        wheel_name, version, _, _ = parse_wheel_filename(file_name)
        return Requirement(f"{wheel_name}=={version}")
    except InvalidWheelFilename:
        egg = re.search(r"[#&]egg=([\w.-]+)", place)
    if name:
        return _requirement(name)
    return _requirement(egg[1]) if egg else None
