"""Makes up rows of text, whose predictions show whether a process numbers words otherwise."""

import os
import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from sweeps.records import Record

ROWS_READ = 200
_PROBE_ROWS = 4
# A word that so many rows have is nobody's name or secret.
_COMMON = 5


class Probe(Record):
    items: JsonValue  # As `written` gives them.
    predictions: list[list[float]]

    def matches(self, predictions: NDArray[np.floating]) -> bool:
        """Allow for another machine's rounding."""
        expected = np.array(self.predictions)
        allowed = 0.02 * expected.std() + 1e-4 * np.abs(expected).max()
        return bool(np.abs(as_table(predictions) - expected).max() <= allowed)


def as_table(predictions: NDArray[Any]) -> NDArray[np.floating]:
    """Join outputs of any shape, which are an array for each row, into one line of numbers."""
    if predictions.dtype != object:
        return predictions
    return np.concatenate([outputs.ravel() for outputs in predictions])[None]


def made_up(items: list[Any]) -> list[Any]:
    """Make rows like the first of these, from common words alone. Without text, make none.

    The probe is exported with the model, so it must not hold the user's own rows.
    """
    counts = Counter(word for item in items for word in set(" ".join(_texts(item)).split()))
    common = sorted(word for word, count in counts.items() if count >= _COMMON)
    letters = sorted(set("".join(counts)))
    source = random.Random(0)

    def other_word(word: str) -> str:
        return source.choice(common) if common else "".join(source.choices(letters, k=len(word)))

    def like(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: like(inner) for key, inner in value.items()}
        if isinstance(value, tuple | list):
            return (tuple if isinstance(value, tuple) else list)(map(like, value))
        # A lone common word may be a label, which must stay one.
        if not isinstance(value, str) or value in common:
            return value
        return " ".join(map(other_word, value.split()))

    return [like(item) for item in items[:_PROBE_ROWS]] if counts else []


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | tuple | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    # A file's name is no text to number.
    elif isinstance(value, str) and not os.path.exists(value):  # noqa: PTH110
        yield value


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
