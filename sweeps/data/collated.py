"""What a kept model knows of its inputs when the user's own collate function makes them."""

from typing import ClassVar, Literal

from sweeps.records import Record

HASH_ORDER = (
    "The usual cause is a vocabulary that is built from a set() or with hash(), which differ from "
    "one Python process to the next. Build it from sorted(...), or start Python with "
    "PYTHONHASHSEED=0, as the `regsweep` command and its workers do."
)


class Collated(Record):
    column_names: ClassVar[list[str]] = []
    array_layout: ClassVar[None] = None

    kind: Literal["collated"] = "collated"
    items_are_pairs: bool  # Each item of the dataset is (inputs, target).
