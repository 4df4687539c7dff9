"""This module backs up a sweep to its `storage` URI, so that it outlives the driver's machine."""

import contextlib
import threading
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sweeps.errors import BadKey
from sweeps.ledger.archive import archive, install, scratch_in
from sweeps.ledger.buckets import download, explaining_errors, file_system, upload
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder

_SECONDS_BETWEEN_COPIES = 30


class Backup:
    """Copies a sweep to `uri` and restores it from there. Without a URI, it does nothing."""

    def __init__(self, uri: str | None, folder: SweepFolder, warn: Callable[[str], None]) -> None:
        self._uri = uri and uri.rstrip("/")
        self._folder, self._warn, self._warned = folder, warn, False
        self._copied: object = None
        self._is_ours = False  # known to hold no other sweep of this name

    def restore(self) -> None:
        """Install the backup if it is ahead of the local sweep.

        If the storage cannot be reached, a new sweep is refused, and an existing one goes on
        without a backup.
        """
        if not self._uri:
            return
        with scratch_in(self._folder) as scratch:
            packed = scratch / "sweep.zip"
            try:
                with explaining_errors("storage", self._uri):
                    system, path = self._location()
                    if system.get_file_info(path).is_file:
                        download(system, path, packed)
                    elif not self._folder.ledger.exists():
                        system.create_dir(path.rpartition("/")[0])
            except BadKey as error:
                if not self._folder.ledger.exists():
                    raise
                self._warn(f"{error} This start keeps no copy there.")
                return
            self._is_ours = True
            if packed.exists():
                self._install(packed)

    def _install(self, packed: Path) -> None:
        if not self._folder.ledger.exists():
            self._warn(f"{self._folder.name} is not here, and is restored from {self._uri}.")
        with self._folder.driving():
            origin = f"{self._uri}/{self._folder.name}.zip"
            if install(packed, self._folder, origin, is_whole=False):
                self._copied = self._progress()

    @contextlib.contextmanager
    def kept_current(self) -> Iterator[None]:
        """Back up the sweep at intervals within the block, and once more when the block ends."""
        done = threading.Event()

        def copy_at_intervals() -> None:
            while not done.wait(_SECONDS_BETWEEN_COPIES):
                self.copy()

        thread = threading.Thread(target=copy_at_intervals, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.copy()

    def copy(self) -> None:
        if not self._is_ours:
            return
        progress = self._progress()
        if progress == self._copied:
            return
        try:
            self._upload()
            self._copied = progress
        except OSError as error:
            if not self._warned:
                self._warn(
                    f"the copy in {self._uri} is behind: {error!s:.300}. The sweep goes on and "
                    "keeps trying, and the same command also brings the copy up to date."
                )
            self._warned = True

    def _upload(self) -> None:
        """Write the new copy beside the old one, and replace that only once the new is whole."""
        with Ledger(self._folder.ledger) as ledger:
            id_ = ledger.header.id
        system, path = self._location()
        if _sweep_in(system, path) not in ("", id_):
            self._is_ours = False
            self._warn(
                f"{self._uri} now holds another sweep named {self._folder.name!r}, which is left "
                "as it is. This sweep goes on without a copy: give it another `storage`."
            )
            return
        if system.type_name == "local":
            system.create_dir(path.rpartition("/")[0])
        partial = f"{path}.{id_}.new"
        with scratch_in(self._folder) as scratch:
            packed = scratch / "sweep.zip"
            archive(self._folder, packed, for_its_owner=False)
            upload(packed, system, partial)
        system.move(partial, path)

    def _location(self) -> tuple[Any, str]:
        system, path = file_system(self._uri or "")
        return system, f"{path.rstrip('/')}/{self._folder.name}.zip"

    def _progress(self) -> object:
        with Ledger(self._folder.ledger) as ledger:
            return ledger.status(), ledger.ended("confirmations")


def _sweep_in(system: Any, path: str) -> str:
    """Return the id of the sweep in a copy, or "" if there is no copy or it names none."""
    if not system.get_file_info(path).is_file:
        return ""
    with system.open_input_file(path) as file, contextlib.suppress(zipfile.BadZipFile):
        return zipfile.ZipFile(file).comment.decode()
    return ""
