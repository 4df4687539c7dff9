"""The generators from which a user's module may draw noise of its own."""

import contextlib
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from regmodels.randomness import derive, globally_seeded, torch_seeded

_KINDS = (torch.Generator, random.Random, np.random.RandomState, np.random.Generator)


class Generators:
    """Watches and seeds the global generators, and those that are attributes of a submodule."""

    def __init__(self, module: nn.Module) -> None:
        attributes = (x for part in module.modules() for x in vars(part).values())
        self._held = [x for x in attributes if type(x) in _KINDS]
        self._numpy_bits = np.random.MT19937(0)

    @contextlib.contextmanager
    def watched(self) -> Iterator[Callable[[], bool]]:
        """Yield a function that tells whether anything has drawn on the CPU within the block."""
        with globally_seeded(0):
            before = self._states()
            yield lambda: self._states() != before

    def _states(self) -> list[object]:
        generators = [torch.default_generator, random, np.random, *self._held]
        return [_state(generator) for generator in generators]

    @contextlib.contextmanager
    def seeded(self, seed: int, device: torch.device) -> Iterator[None]:
        """Seed all generators for the block, and then restore the global ones.

        NumPy's is swapped for another, since copying its state would slow every step.
        """
        python_state = random.getstate()
        numpy_bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
        np.random.set_bit_generator(self._numpy_bits)  # type: ignore[attr-defined]
        try:
            for number, generator in enumerate([random, np.random, *self._held]):
                _seed(generator, derive(seed, number))
            with contextlib.ExitStack() as torch_generators:
                # A module on a GPU may draw on the CPU too, as in `torch.rand(1) < p`.
                if device.type != "cpu":
                    on_cpu = torch_seeded(derive(seed, "cpu"), torch.device("cpu"))
                    torch_generators.enter_context(on_cpu)
                torch_generators.enter_context(torch_seeded(seed, device))
                yield
        finally:
            random.setstate(python_state)
            np.random.set_bit_generator(numpy_bits)  # type: ignore[attr-defined]


def _state(generator: Any) -> object:
    """Return a generator's state as a value that `==` can compare."""
    if isinstance(generator, torch.Generator):
        return generator.get_state().tolist()
    if isinstance(generator, np.random.Generator):
        return _plain(generator.bit_generator.state)
    if generator is random or isinstance(generator, random.Random):
        return generator.getstate()
    return _plain(generator.get_state(legacy=False))


def _plain(state: object) -> object:
    if isinstance(state, dict):
        return {key: _plain(x) for key, x in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, torch.Generator):
        generator.manual_seed(seed)
    elif isinstance(generator, np.random.Generator):
        bits: Any = generator.bit_generator
        bits.state = type(bits)(seed).state
    else:
        generator.seed(seed % 2**32)
