"""Keeps what long packs send: their curves in the ledger, and their checkpoints beside it."""

import hashlib
from dataclasses import replace
from pathlib import Path

from sweeps import __version__
from sweeps.backends.packs import Interim, Pack
from sweeps.ledger.database import Ledger
from sweeps.system.files import write_piece

SECONDS_BETWEEN = 180


class Checkpoints:
    """A checkpoint is a file, since it may be larger than SQLite allows. It only saves time."""

    def __init__(self, ledger: Ledger, folder: Path, every: float | None) -> None:
        self._ledger, self._folder, self._every = ledger, folder, every or SECONDS_BETWEEN
        code = ledger.header.subject.code
        self._trainer = repr((__version__, ledger.header.id, code and code.files))

    def _file(self, pack: Pack) -> Path:
        """Name it by all that it depends on, so that other code or another pack never finds it."""
        key = self._trainer + repr((pack.purpose, pack.numbers))
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz"

    def resumable(self, pack: Pack) -> Pack:
        """Have a pack save checkpoints, and go on from its latest if it has one."""
        saved = (
            file.read_bytes()
            if self._folder.exists() and (file := self._file(pack)).exists()
            else None
        )
        return replace(pack, saved=saved, save_every=self._every)

    def note(self, pack: Pack, interim: Interim) -> None:
        if piece := interim.piece:
            write_piece(self._file(pack), piece.start, piece.content, piece.is_last)
        if outcomes := {pack.numbers[place]: own for place, own in interim.outcomes.items()}:
            self._ledger.note_curves(
                "trials" if pack.purpose == "search" else "confirmations", outcomes
            )

    def forget(self, pack: Pack) -> None:
        if self._folder.exists():
            self._file(pack).unlink(missing_ok=True)
