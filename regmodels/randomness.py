"""Random draws keyed by seed, purpose and step, never by a member's position in its pack.

Per-step noise is not generated but read: each draw is a window into one fixed table of shuffled
quantiles, at an offset hashed from the key. That is some twenty times cheaper than generating it,
gives the same numbers on every device, and lets an extra forward pass replay the same masks.
"""

import contextlib
import functools
import hashlib
import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_QUANTILES = 1 << 20
_STEPS_AHEAD = 256
# A draw of more numbers than this needs a larger table.
MOST_FROM_ONE_TABLE = _QUANTILES // 4


def derive(*key: int | str) -> int:
    """Hash a seed and the labels of its use into a new 63-bit seed."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest()) >> 1


@contextlib.contextmanager
def torch_seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's own generator on `device` for the block, and leave the caller's as it was."""
    on_gpu = device.type == "cuda"
    generator = torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator
    before = generator.get_state()
    generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(before)


@contextlib.contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch for the block, then restore them."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        with torch_seeded(seed, torch.device("cpu")):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _scramble(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply the SplitMix64 hash (Steele et al., 2014)."""
    x = x * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


# No table is ever dropped, since a captured step may read it. Their sizes are powers of two.
@functools.cache
def _table(size: int, normal: bool, dtype: torch.dtype, device: torch.device) -> Tensor:
    ranks = np.random.default_rng(0).permutation(size) % _QUANTILES
    quantiles = (torch.from_numpy(ranks).double() + 0.5) / _QUANTILES
    return (torch.special.ndtri(quantiles) if normal else quantiles).to(device, dtype)


def table_of_draws(dtype: torch.dtype, normal: bool) -> Tensor:
    """Return the table into which `Rng.offsets` point."""
    return _table(_QUANTILES, normal, dtype, torch.device("cpu"))


class Rng:
    """Draws numbers for one purpose, for all members of a stack. Equal seeds get equal draws."""

    def __init__(self, seeds: Sequence[int], purpose: str, device: torch.device) -> None:
        keys = {seed: derive(seed, purpose) for seed in set(seeds)}
        self._keys = np.array([keys[seed] for seed in seeds], dtype=np.uint64)
        self._device = device
        self._step = 0
        self._draws = 0
        self._offsets: dict[tuple[int, int], tuple[int, Tensor]] = {}
        self._held: dict[tuple[int, int], Tensor] = {}
        self._held_step: int | None = None

    def at(self, step: int) -> "Rng":
        """Go to the first draw of `step`."""
        self._step, self._draws = step, 0
        return self

    def keep(self, members: list[int]) -> None:
        self._keys = self._keys[members]
        self._offsets.clear()
        self._held.clear()

    def hold(self, step: int) -> None:
        """Copy the offsets of `step` to tensors that stay in place, for the draws made so far."""
        for slot in self._offsets:
            offsets = self._offsets_at(step, slot)
            self._held[slot] = (
                self._held[slot].copy_(offsets) if slot in self._held else offsets.clone()
            )
        self._held_step = step

    def uniform(self, like: Tensor) -> Tensor:
        """Draw a new tensor uniformly from (0, 1), shaped as `like` [members, ...]."""
        return self._window(like, normal=False)

    def normal(self, like: Tensor) -> Tensor:
        """Draw a new tensor from the standard normal, shaped as `like` [members, ...]."""
        return self._window(like, normal=True)

    def integers(self, count: int, like: Tensor) -> Tensor:
        """Draw integers from 0 to `count` − 1, shaped as `like` [members, ...]."""
        wide = like.new_empty(like.shape, dtype=torch.float64)
        # One draw takes only so many values, and a second fills the gaps between them.
        fine = self.uniform(wide) + (self.uniform(wide) - 0.5) / _QUANTILES
        return (fine * count).long().clamp_(0, count - 1)

    def once(self, draw: Callable[[np.random.Generator], NDArray[np.generic]]) -> Tensor:
        """Stack `draw` from each member's own generator. It is too slow for every step."""
        keys, of_member = np.unique(self._keys, return_inverse=True)
        place = self._step, self._draws
        draws = np.stack([draw(np.random.default_rng([key, *place])) for key in keys.tolist()])
        self._draws += 1
        distinct, positions = (torch.from_numpy(x).to(self._device) for x in (draws, of_member))
        return distinct.index_select(0, positions)

    def offsets(self, steps: range, draw: int = 0, size: int = _QUANTILES) -> NDArray[np.int64]:
        """Return where in a table of this size each step's `draw` starts, as [steps, members]."""
        numbers = np.arange(steps.start, steps.stop, dtype=np.uint64)
        hashes = _scramble(_scramble(self._keys + np.uint64(draw)) + numbers[:, None])
        return (hashes % np.uint64(size - size // 4)).astype(np.int64)

    def _window(self, like: Tensor, normal: bool) -> Tensor:
        count = math.prod(like.shape[1:])
        size = max(_QUANTILES, 4 << (count - 1).bit_length())
        windows = _table(size, normal, like.dtype, like.device).unfold(0, count, 1)
        return windows.index_select(0, self._next_offsets(size)).view(like.shape)

    def _next_offsets(self, size: int) -> Tensor:
        """Return each member's offset into the table for the next draw."""
        slot = (self._draws, size)
        self._draws += 1
        if self._step == self._held_step and slot in self._held:
            return self._held[slot]
        return self._offsets_at(self._step, slot)

    def _offsets_at(self, step: int, slot: tuple[int, int]) -> Tensor:
        """Offsets are hashed many steps ahead, so that a step copies nothing to the device."""
        block, index = divmod(step, _STEPS_AHEAD)
        if slot not in self._offsets or self._offsets[slot][0] != block:
            offsets = self.offsets(range(block * _STEPS_AHEAD, (block + 1) * _STEPS_AHEAD), *slot)
            self._offsets[slot] = block, torch.from_numpy(offsets).to(self._device)
        return self._offsets[slot][1][index]


class RowSharedRng(Rng):
    """Gives all rows [members, rows, ...] the same draw, so that none depends on the others."""

    def _window(self, like: Tensor, normal: bool) -> Tensor:
        return super()._window(like[:, :1], normal).expand_as(like).clone()
