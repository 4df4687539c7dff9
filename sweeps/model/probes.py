"""A few rows of text with their predictions, which show if a process numbers words otherwise."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from sweeps.records import Record

HASH_ORDER = (
    "The usual cause is a vocabulary that is built from a set() or with hash(), which differ from "
    "one Python process to the next. Build it from sorted(...), or start Python with "
    "PYTHONHASHSEED=0, as the `regsweep` command and its workers do."
)
PROBE_ROWS = 4


class Probe(Record):
    items: JsonValue  # As `written` gives them.
    predictions: list[list[float]]

    def matches(self, predictions: NDArray[np.floating]) -> bool:
        """Allow for another machine's rounding."""
        expected = np.array(self.predictions)
        allowed = 0.02 * expected.std() + 1e-4 * np.abs(expected).max()
        return bool(np.abs(predictions - expected).max() <= allowed)


def has_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(has_text, value.values()))
    if isinstance(value, tuple | list):
        return any(map(has_text, value))
    # A file's name is no text to number, and means nothing on another machine.
    return isinstance(value, str) and not os.path.exists(value)  # noqa: PTH110


def written(value: Any) -> Any:
    """Turn items into JSON that tells their types apart. Raise TypeError for any other type."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.generic):
        return written(value.item())
    if isinstance(value, dict):
        return {"dict": [written(pair) for pair in value.items()]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [*map(written, value)]}
    if not hasattr(value, "__array__"):
        raise TypeError(f"a {type(value).__name__} cannot be stored")
    array = np.asarray(value)
    return {"array" if array is value else "tensor": [array.tolist(), array.dtype.str]}


def read(tree: Any) -> Any:
    import torch

    if not isinstance(tree, dict):
        return tree
    ((kind, parts),) = tree.items()
    if kind in ("array", "tensor"):
        array = np.array(*parts)
        return array if kind == "array" else torch.from_numpy(array)
    return {"dict": dict, "tuple": tuple, "list": list}[kind](map(read, parts))
