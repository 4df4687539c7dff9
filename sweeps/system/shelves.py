"""A shelf is a folder that holds what an interrupted trial has written, until it runs again.

The janitor of the trial's scratch folder moves the files there, since the worker may be dead.
"""

import contextlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sweeps.system import scratch_janitor
from sweeps.system.files import write_whole
from sweeps.system.scratch import SCRATCH_PREFIX

_TEMPORARY_PREFIX = "regsweep-shelf-"
# A temporary shelf is removed after this time, since its trial may have run elsewhere.
_SECONDS_KEPT = 7 * 86400


def shelf_for(place: Path) -> Path:
    """Choose `place` if this machine sees the folder that it lies in, and else a temporary one."""
    if os.access(place.parent, os.W_OK):
        return place
    for shelf in _own(Path(tempfile.gettempdir()).glob(f"{_TEMPORARY_PREFIX}*")):
        with contextlib.suppress(OSError):
            if shelf.stat().st_mtime < time.time() - _SECONDS_KEPT:
                scratch_janitor.remove(str(shelf))
    return Path(tempfile.gettempdir(), f"{_TEMPORARY_PREFIX}{place.name}")


@contextlib.contextmanager
def shelved_if_killed(
    shelf: Path,
    folders: Sequence[Path],
    unchanged: Mapping[str, Sequence[int]],
    secrets: Collection[str],
) -> Iterator[None]:
    """Leave an order to shelve what is written in `folders`, unless the block ends by itself.

    The folders lie in one scratch folder. `unchanged` has the stamps of what they start with.
    """
    name = scratch_janitor.ORDER_PREFIX + shelf.name
    # The janitor of an earlier attempt may still be at work, or may have died with it.
    for order in _own(Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*/{name}")):
        scratch_janitor.end_processes(str(order.parent.resolve()))
        scratch_janitor.shelve(order)
    order = folders[0].with_name(name)
    content = {
        "shelf": str(shelf),
        "folders": [folder.name for folder in folders],
        "unchanged": unchanged,
        "secrets": [*secrets],
    }
    write_whole(order, json.dumps(content).encode())
    yield
    order.unlink(missing_ok=True)


def restore(shelf: Path, scratch: Path) -> None:
    """Move what is on a shelf back to its places in a scratch folder."""
    if not [*_own([shelf])]:
        return
    for file in scratch_janitor.files_in(shelf):
        target = scratch / file.relative_to(shelf)
        # A folder may have become a link to an input, which is the user's own.
        if target.parent.resolve().is_relative_to(scratch):
            with contextlib.suppress(OSError):
                scratch_janitor.move(file, target)
    shutil.rmtree(shelf, ignore_errors=True)


def _own(paths: Iterator[Path] | Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        with contextlib.suppress(OSError):
            if not path.is_symlink() and path.lstat().st_uid == os.getuid():
                yield path
