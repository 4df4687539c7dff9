"""Reads the scalars in one of TensorBoard's event files, while it is being written.

A file is a series of records: the length of the content, a checksum of that length, the content,
and a checksum of the content. The content is an `Event` in the wire format of Protocol Buffers.
The field numbers here are those of TensorFlow's event.proto, summary.proto and tensor.proto.
"""

import contextlib
import math
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
# A longer record holds a picture, a sound or a graph, and is passed over unread.
_LONGEST_RECORD = 1 << 20

_VARINT, _FIXED_64, _LENGTH_FIRST, _FIXED_32 = 0, 1, 2, 5
_EVENT_TIME, _EVENT_STEP, _EVENT_SUMMARY = 1, 2, 5
_SUMMARY_VALUE = 1
_VALUE_TAG, _VALUE_SIMPLE, _VALUE_TENSOR = 1, 2, 8
_TENSOR_TYPE, _TENSOR_SHAPE, _TENSOR_CONTENT = 1, 2, 4
_SHAPE_AXIS = 2
# For float32, float64, int32 and int64: the format of the raw content, and the field that holds the
# number where there is no raw content.
_TENSOR_TYPES = {1: ("<f", 5), 2: ("<d", 6), 3: ("<i", 7), 9: ("<q", 10)}

# The values of each field of a message, by the field's number.
_Fields = defaultdict[int, list[bytes]]


@dataclass(frozen=True, slots=True)
class Scalar:
    tag: str
    value: float
    step: int
    time: float  # In seconds since 1970.


class EventFile:
    """Follows a file from the byte `start` on."""

    def __init__(self, path: Path, start: int = 0) -> None:
        self.path = path
        self.first_time = math.inf  # That of its first event, which its writer adds on opening it.
        self._offset = start

    def read(self) -> list[Scalar]:
        """Return the scalars that are new. A half-written record waits for the next call."""
        scalars: list[Scalar] = []
        # The script may have removed its logs.
        with contextlib.suppress(OSError):
            for content, checksum in self._new_records():
                with contextlib.suppress(IndexError, ValueError, struct.error):
                    scalars += self._scalars_in(content, checksum)
        return scalars

    def _new_records(self) -> Iterator[tuple[bytes, int]]:
        with self.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            while self._offset + _HEADER.size <= size:
                file.seek(self._offset)
                header = file.read(_HEADER.size).ljust(_HEADER.size)
                length, checksum = _HEADER.unpack(header)
                end = self._offset + _HEADER.size + length + _FOOTER.size
                if checksum != masked_checksum(header[:8]) or end > size:
                    return
                self._offset = end
                if length <= _LONGEST_RECORD:
                    content = file.read(length)
                    yield content, int.from_bytes(file.read(_FOOTER.size), "little")

    def _scalars_in(self, content: bytes, checksum: int) -> list[Scalar]:
        event = _fields(content)
        time = struct.unpack("<d", event[_EVENT_TIME][0])[0] if event[_EVENT_TIME] else 0.0
        step = _integer(event[_EVENT_STEP][0]) if event[_EVENT_STEP] else 0
        if math.isinf(self.first_time):
            self.first_time = time
        scalars = []
        for summary in event[_EVENT_SUMMARY]:
            for value in map(_fields, _fields(summary)[_SUMMARY_VALUE]):
                number = _number_in(value)
                if number is not None:
                    tag = value[_VALUE_TAG][0].decode(errors="replace")
                    scalars.append(Scalar(tag, number, step, time))
        is_damaged = scalars and checksum != masked_checksum(content)
        return [] if is_damaged else scalars


def _number_in(value: _Fields) -> float | None:
    """Return the number in a summary's value, or None if it holds anything else."""
    if value[_VALUE_SIMPLE]:
        return struct.unpack("<f", value[_VALUE_SIMPLE][0])[0]
    if not value[_VALUE_TENSOR]:
        return None
    tensor = _fields(value[_VALUE_TENSOR][0])
    has_axes = any(_fields(shape)[_SHAPE_AXIS] for shape in tensor[_TENSOR_SHAPE])
    element_type = _integer(tensor[_TENSOR_TYPE][0])
    if has_axes or element_type not in _TENSOR_TYPES:
        return None
    layout, field = _TENSOR_TYPES[element_type]
    if tensor[_TENSOR_CONTENT]:
        return float(struct.unpack(layout, tensor[_TENSOR_CONTENT][0])[0])
    if layout in ("<f", "<d"):
        return struct.unpack(layout, tensor[field][0])[0]
    return float(_integer(tensor[field][0]))


def _fields(message: bytes) -> _Fields:
    """Split a message into its fields. Raises IndexError or ValueError if it is malformed."""
    fields: _Fields = defaultdict(list)
    place = 0
    while place < len(message):
        key, start = _varint(message, place)
        number, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            _, place = _varint(message, start)
        elif wire_type == _LENGTH_FIRST:
            length, start = _varint(message, start)
            place = start + length
        elif wire_type == _FIXED_64:
            place = start + 8
        elif wire_type == _FIXED_32:
            place = start + 4
        else:
            raise ValueError(f"{wire_type} is no wire type.")
        fields[number].append(message[start:place])
    return fields


def _varint(message: bytes, place: int) -> tuple[int, int]:
    """Read a number that has seven bits in each byte. Return it, and the place after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte = message[place]
        place += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, place
    raise ValueError("A number has more than ten bytes.")


def _integer(varint: bytes) -> int:
    number, _ = _varint(varint, 0)
    return number - (1 << 64) if number >= 1 << 63 else number


def _checksum_of_byte(byte: int) -> int:
    for _ in range(8):
        byte = (byte >> 1) ^ 0x82F63B78 if byte & 1 else byte >> 1
    return byte


_BYTE_CHECKSUMS = [_checksum_of_byte(byte) for byte in range(256)]


def masked_checksum(content: bytes) -> int:
    """Compute the CRC-32C, rotated and shifted as TensorFlow stores it."""
    checksum = 0xFFFFFFFF
    for byte in content:
        checksum = _BYTE_CHECKSUMS[(checksum ^ byte) & 0xFF] ^ (checksum >> 8)
    checksum ^= 0xFFFFFFFF
    rotated = (checksum >> 15) | (checksum << 17)
    return (rotated + 0xA282EAD8) & 0xFFFFFFFF
