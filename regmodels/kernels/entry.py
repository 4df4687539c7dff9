"""The compiled functions that Python calls. Numba keeps them in its cache."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from regmodels.kernels.arguments import (
    LAYER,
    LOOP,
    Floats,
    Integers,
    Members,
    Scratch,
    Shape,
    Steps,
    Table,
    cosine_series,
)
from regmodels.kernels.arithmetic import OPTIONS
from regmodels.kernels.training import evaluate_member, train_member
from regmodels.kernels.vectors import at


def _cached(function: Callable[..., None]) -> Any:
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # There may be no folder that Numba can write to.
        dispatcher.enable_caching()
    return dispatcher


def _entries(sources: str) -> tuple[Any, Any]:
    """Numba notices edits to this file only, but it also keys its cache by closure variables.

    So both functions refer to `sources`, the checksum of the whole package.
    """

    def train(
        shape: Shape,
        table: Table,
        members: Members,
        steps: Steps,
        scratch: Scratch,
        which: Integers,
        losses: Floats,
    ) -> None:
        """Let the members in `which` take the steps, and write their summed training losses."""
        _ = sources
        for member in which:
            losses[member] = train_member(shape, table, members, member, steps, scratch)

    def evaluate(
        shape: Shape,
        table: Table,
        weights: Floats,
        ranges: Integers,
        scratch: Scratch,
        which: Integers,
        losses: Floats,
    ) -> None:
        """Write the mean losses on `ranges` [members, 2], each a first row and a count."""
        _ = sources
        for member in which:
            w, first = at(weights, member * weights.shape[1]), ranges[member, 0]
            losses[member] = evaluate_member(shape, table, w, first, ranges[member, 1], scratch)

    return _cached(train), _cached(evaluate)


_SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
train, evaluate = _entries(hashlib.sha256(_SOURCES).hexdigest())


def load() -> None:
    """Compile both functions for float32, or read them from the cache, by training no members."""
    f1, f2 = (np.zeros([0] * axes, np.float32) for axes in (1, 2))
    i1, i2, i3 = (np.zeros([0] * axes, np.int64) for axes in (1, 2, 3))
    layers, loops = np.zeros(0, LAYER), np.zeros(0, LOOP)
    shape = Shape(layers, 0, loops, i2, i1, i1, i1, 0, 0, 0, 0, 0.0, cosine_series(np.float32))
    table, scratch = Table(f2, f2, f1, 0), Scratch(f2, f2, f2, f1, f1, f1, f1, i1)
    members = Members(f2, f2, f2, f1, f2, f2, f1, (0.0, 0.0, 0.0))
    train(shape, table, members, Steps(0, i2, i1, i1, f2, f1, f1, i3), scratch, i1, f1)
    evaluate(shape, table, f2, i2, scratch, i1, f1)
