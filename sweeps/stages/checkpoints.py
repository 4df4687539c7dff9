"""Keeps what long packs send: their curves in the ledger, and their checkpoints beside it."""

import hashlib
from dataclasses import replace
from pathlib import Path

from sweeps import __version__
from sweeps.backends.packs import CHECKPOINT, Interim, Pack
from sweeps.ledger.database import Ledger, Table
from sweeps.records import Project
from sweeps.system.files import write_piece

SECONDS_BETWEEN = 180


class Checkpoints:
    """A checkpoint is a file, since it may be larger than SQLite allows. It only saves time."""

    def __init__(self, ledger: Ledger, folder: Path, every: float | None) -> None:
        self._ledger, self._folder, self._every = ledger, folder, every or SECONDS_BETWEEN
        code = ledger.header.subject.code
        project = ledger.project()
        trained_by = repr((__version__, ledger.header.id, code and code.files, _content(project)))
        self._trainer = hashlib.sha256(trained_by.encode(errors="replace")).hexdigest()

    def received(self, key: str, name: str) -> Path:
        """Name a file by all that it depends on, so that other code or work never finds it."""
        digest = hashlib.sha256((self._trainer + key).encode()).hexdigest()
        return self._folder / f"{digest[:16]}.{name}"

    def _file(self, pack: Pack, name: str = CHECKPOINT) -> Path:
        return self.received(pack.key or repr((pack.purpose, pack.numbers)), name)

    def resumable(self, pack: Pack) -> Pack:
        """Have a pack save checkpoints, and go on from its latest if it has one."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        file = self._file(pack)
        saved = file.read_bytes() if file.exists() else None
        shelf = str(self._file(pack, "unfinished"))
        return replace(pack, saved=saved, save_every=self._every, shelf=shelf)

    def note(self, pack: Pack, interim: Interim) -> None:
        piece = interim.piece
        if piece:
            write_piece(self._file(pack, piece.file), piece.start, piece.content, piece.is_last)
        outcomes = {pack.numbers[place]: outcome for place, outcome in interim.outcomes.items()}
        # An ensemble shows the curves of its first run.
        if outcomes and not pack.part:
            table: Table = "trials" if pack.purpose == "search" else "confirmations"
            self._ledger.note_curves(table, outcomes)

    def forget(self, pack: Pack) -> None:
        self._file(pack).unlink(missing_ok=True)


def _content(project: Project | None) -> object:
    if project is None:
        return None
    files = {name: file for name, file in project.files.items() if file.counts and file.content}
    inputs = {name: content and content.checksum for name, content in project.inputs.items()}
    checksums = {name: x.meaning or (x.content and x.content.checksum) for name, x in files.items()}
    return sorted(checksums.items()), sorted(inputs.items())
