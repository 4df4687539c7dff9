"""Keeps what long packs send: their curves in the ledger, and their checkpoints beside it."""

import hashlib
from dataclasses import replace
from pathlib import Path

from sweeps import __version__
from sweeps.backends.packs import Interim, Pack
from sweeps.ledger.database import Ledger, Table
from sweeps.system.files import write_piece

SECONDS_BETWEEN = 180


class Checkpoints:
    """A checkpoint is a file, since it may be larger than SQLite allows. It only saves time."""

    def __init__(self, ledger: Ledger, folder: Path, every: float | None) -> None:
        self._ledger, self._folder, self._every = ledger, folder, every or SECONDS_BETWEEN
        code = ledger.header.subject.code
        trained_by = repr((__version__, ledger.header.id, code and code.files))
        self._trainer = hashlib.sha256(trained_by.encode()).hexdigest()

    def _file(self, pack: Pack) -> Path:
        """Name it by all that it depends on, so that other code or another pack never finds it."""
        key = self._trainer + repr((pack.purpose, pack.numbers))
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz"

    def resumable(self, pack: Pack) -> Pack:
        """Have a pack save checkpoints, and go on from its latest if it has one."""
        file = self._file(pack)
        saved = file.read_bytes() if file.exists() else None
        return replace(pack, saved=saved, save_every=self._every)

    def note(self, pack: Pack, interim: Interim) -> None:
        piece = interim.piece
        if piece:
            write_piece(self._file(pack), piece.start, piece.content, piece.is_last)
        outcomes = {pack.numbers[place]: outcome for place, outcome in interim.outcomes.items()}
        if outcomes:
            table: Table = "trials" if pack.purpose == "search" else "confirmations"
            self._ledger.note_curves(table, outcomes)

    def forget(self, pack: Pack) -> None:
        self._file(pack).unlink(missing_ok=True)
