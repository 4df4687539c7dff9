"""Predicts new rows with a model whose outputs have any shape: one array for each row."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels.ensemble import Ensemble
from regmodels.streams import TARGETS_AT_ONCE
from sweeps.errors import BadInput
from sweeps.model.items import NewItems


class ItemsOfAnyShape(NewItems):
    """Collates each item alone, so that its outputs are not padded to another's length."""

    any_shape = True

    def outputs(self, model: Ensemble) -> NDArray[Any]:
        """Return an array of objects [rows], each of which is one row's outputs."""
        each_row: list[NDArray[np.float32]] = []
        for x in self.split(1 if self._loading.collate else TARGETS_AT_ONCE):
            each_row.extend(model.task.average(model.batch_predictions(x)).numpy())
        return np.fromiter(each_row, object, len(each_row))

    def _with_target(self, inputs: Any) -> tuple[Any, Any]:
        """Find a blank target that the collate function takes."""
        for target in _blank_targets(inputs):
            with contextlib.suppress(Exception):
                self._pair([(inputs, target)])
                return inputs, target
        raise BadInput(
            f"your collate function fails on the inputs {inputs!r:.60} with a blank target. Give "
            "items as your dataset has them: (inputs, targets), with any values as the targets."
        )


def _blank_targets(inputs: Any) -> Iterator[Any]:
    """Yield zeros for each token, for each pixel, and for the row as a whole."""
    if isinstance(inputs, str):
        inputs = inputs.split()
    if isinstance(inputs, list | tuple):
        yield [0] * len(inputs)
        yield torch.zeros(len(inputs), dtype=torch.int64)
    elif shape := tuple(getattr(inputs, "shape", ())):
        for sizes in (shape[:1], shape[-2:], shape):
            yield torch.zeros(sizes, dtype=torch.int64)
    yield 0
