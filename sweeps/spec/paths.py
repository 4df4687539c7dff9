"""Finds the file on this machine that a path in a sweep file stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from sweeps.records.spec import is_uri

_FILE = "file://"


@dataclass(frozen=True)
class Paths:
    folder: Path  # Relative paths start here.
    copies: Mapping[str, Path] = field(default_factory=dict)  # Files that were shipped or fetched.

    def find(self, written: str) -> Path:
        plain = unquote(written.removeprefix(_FILE)) if written.startswith(_FILE) else written
        return self.copies.get(written) or self.folder / Path(plain).expanduser()


def is_in_bucket(written: str) -> bool:
    return is_uri(written) and not written.startswith(_FILE)
