"""What a kept model knows of its inputs when the user's own collate function makes them."""

from typing import ClassVar, Literal

from sweeps.records import Record


class Collated(Record):
    column_names: ClassVar[list[str]] = []
    array_layout: ClassVar[None] = None

    kind: Literal["collated"] = "collated"
    items_are_pairs: bool  # Each item of the dataset is (inputs, target).
