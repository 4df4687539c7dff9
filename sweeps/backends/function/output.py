"""Collects what a child process prints, and keeps only the end of it."""

import os

OUTPUT_BYTES = 20_000
_READ_BYTES = 1 << 20  # No pipe holds more, so one read empties it.
_CLOSED = -1


class OutputTail:
    """Whoever waits for the children that write to its pipe must also `drain` it."""

    def __init__(self) -> None:
        self._source = self._sink = _CLOSED
        self._tail, self._total = b"", 0

    def open(self) -> int:
        """Make a new pipe, which no earlier process can write to, and return its writing end."""
        self.close()
        self._source, self._sink = os.pipe()
        os.set_blocking(self._source, False)
        return self._sink

    def fileno(self) -> int:
        return self._source

    def drain(self) -> bytes:
        """Read what has been printed since the last call, and return it."""
        if self._source == _CLOSED:
            return b""
        try:
            more = os.read(self._source, _READ_BYTES)
        except BlockingIOError:
            return b""
        self._tail, self._total = (self._tail + more)[-OUTPUT_BYTES:], self._total + len(more)
        return more

    def peek(self) -> str:
        return self._tail.decode(errors="replace")

    def take(self) -> str:
        """Return and clear the last `OUTPUT_BYTES` that were printed."""
        self.drain()
        text, skipped = self.peek(), self._total - len(self._tail)
        self._tail, self._total = b"", 0
        return f"[{skipped:,} earlier bytes are not kept]\n{text}" if skipped else text

    def close(self) -> None:
        """Close the pipe. What was printed can still be taken."""
        if self._source != _CLOSED:
            self.drain()
            os.close(self._source)
            os.close(self._sink)
            self._source = self._sink = _CLOSED
