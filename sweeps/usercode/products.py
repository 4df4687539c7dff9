"""Packs the files that a trial has written, which are kept if it is the recommended one."""

import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sweeps.errors import listing
from sweeps.spec.secrets import holds_secret
from sweeps.usercode.extent import common_folder
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.trial_folder import TrialFolder

MOST_KEPT_BYTES = 500 << 20
# A shorter value could occur by chance in a file of weights.
_SHORTEST_MASKED = 8
# This comment marks the entries that may not leave this machine.
_PRIVATE = b"private"


@dataclass(frozen=True)
class Products:
    count: int = 0
    packed: bytes | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)


def products_of(
    folder: TrialFolder, base: Path, privacy: Privacy, secrets: Mapping[str, str]
) -> Products:
    """Zip what the trial wrote, without keys and credentials.

    Names start at `base`, or above it if the trial wrote there.
    """
    routes, files, keys = folder.routes, list[Path](), list[str]()
    for file in folder.written():
        # The trial may have made a link to anything.
        if not (file.is_file() and file.resolve().is_relative_to(routes.area)):
            continue
        is_secret = privacy.why_by_name(routes.original_of(file)) == "secret"
        if is_secret or _is_a_key(file, privacy, secrets):
            keys.append(file.name)
        elif os.access(file, os.R_OK):
            files.append(file)
    notes = []
    if keys:
        notes.append(f"The trial wrote keys or credentials, which are not kept: {listing(keys)}.")
    if sum(file.stat().st_size for file in files) > MOST_KEPT_BYTES:
        too_large = f"The trial wrote over {MOST_KEPT_BYTES >> 20} MB of files, so none is kept."
        return Products(notes=[*notes, too_large])
    if not files:
        return Products(notes=notes)
    top, stored = common_folder([base, *(file.parent for file in files)]), io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        for file in files:
            name = os.fsencode(file.relative_to(top)).decode(errors="replace")
            entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
            if privacy.why_by_name(routes.original_of(file)):
                entry.comment = _PRIVATE
            archive.writestr(entry, _masked(file.read_bytes(), secrets))
    return Products(len(files), stored.getvalue(), notes)


def without_private(packed: bytes) -> bytes:
    """Leave the hidden and the ignored files out of a trial's zip file."""
    stored = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(packed)) as whole, zipfile.ZipFile(stored, "w") as public:
        for entry in whole.infolist():
            if entry.comment != _PRIVATE:
                public.writestr(entry, whole.read(entry))
    return stored.getvalue()


def _is_a_key(file: Path, privacy: Privacy, secrets: Mapping[str, str]) -> bool:
    """A file in which only known secrets occur is kept, since those are masked."""
    if not privacy.has_secret_content(file):
        return False
    return holds_secret(_masked(file.read_bytes(), secrets).decode(errors="replace"))


def _masked(content: bytes, secrets: Mapping[str, str]) -> bytes:
    """Keep the length, so that a checkpoint that holds the script's arguments still loads."""
    for secret in (value.encode() for value in secrets.values()):
        if len(secret) >= _SHORTEST_MASKED:
            content = content.replace(secret, b"*" * len(secret))
    return content
