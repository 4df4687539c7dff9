"""Digests one of a model's files. An exported model uses this too, so it imports little."""

from pathlib import Path

from sweeps.usercode.checksums import code_checksum, content_of

DIGITS = 16


def plain_checksum(file: Path) -> str:
    """Digest a file that is no secret. Comments and layout in code do not count."""
    return (code_checksum(file, file.suffix) or content_of(file).checksum)[:DIGITS]
