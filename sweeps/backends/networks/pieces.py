"""Cuts a checkpoint into pieces while it is being written."""

import io
from collections.abc import Callable
from typing import IO, Any, cast

from regmodels.training.watch import Save
from sweeps.backends.packs import Piece

_PIECE_BYTES = 8 << 20


def in_pieces(save: Save, send: Callable[[Piece], None]) -> Piece:
    """Send each piece but the last, and return that. A small checkpoint has no other."""
    file = _Sender(send)
    save(cast("IO[bytes]", file))
    return file.take(is_last=True)


class _Sender(io.RawIOBase):
    def __init__(self, send: Callable[[Piece], None]) -> None:
        self._send = send
        self._start = 0
        self._waiting = bytearray()

    def write(self, content: Any) -> int:
        self._waiting += content
        while len(self._waiting) > _PIECE_BYTES:
            self._send(self.take(is_last=False))
        return len(content)

    def take(self, is_last: bool) -> Piece:
        piece = Piece(self._start, bytes(self._waiting[:_PIECE_BYTES]), is_last)
        del self._waiting[:_PIECE_BYTES]
        self._start += len(piece.content)
        return piece
