"""From a path as a sweep file writes it to the place of that file on this machine."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

_FILE = "file://"


@dataclass(frozen=True)
class Paths:
    folder: Path  # relative paths start here
    copies: Mapping[str, Path] = field(default_factory=dict)  # that were shipped or downloaded

    def find(self, written: str) -> Path:
        plain = unquote(written.removeprefix(_FILE)) if written.startswith(_FILE) else written
        return self.copies.get(written) or self.folder / Path(plain).expanduser()


def is_uri(written: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://", written))


def is_in_bucket(written: str) -> bool:
    return is_uri(written) and not written.startswith(_FILE)
