"""The stepper that hands one member at a time to machine code, for a whole epoch.

It covers chains of layers on a CPU, with the methods that have a compiled form or only change
batches. The others pay for Python and for memory traffic in every operation of every step.
"""

import contextlib
import contextvars
import functools
import importlib.util
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels.kernels import arguments as kernel
from regmodels.models.network import Network
from regmodels.models.precision import Precision
from regmodels.randomness import MOST_FROM_ONE_TABLE, table_of_draws
from regmodels.regularizers.base import Regularizer
from regmodels.regularizers.hooks import enabled_regularizers, hooks_of
from regmodels.settings import Params, read
from regmodels.training.batches import Batches
from regmodels.training.stack import Stack
from regmodels.training.steppers.translation import Translation, loss_of, scratch_for, table_of

# A larger layer outgrows the cache, where oneDNN's blocked products are faster.
_MOST_WEIGHTS_IN_A_LAYER = 1 << 19
_MOST_VALUES_PREPARED = 1 << 18  # Batches that hooks have changed should still be in the cache.
_STEPS_AHEAD = 512  # Scheduling one short epoch takes nearly as long as scheduling this many steps.

IS_INSTALLED = importlib.util.find_spec("numba") is not None
_allowed = contextvars.ContextVar("compiled steps", default=IS_INSTALLED)


@contextlib.contextmanager
def compiled_steps(allowed: bool) -> Iterator[None]:
    """Allow or forbid this stepper within the block. It rounds differently from the others."""
    before = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(before)


def compiles(network: Network, params: Params, input_shape: tuple[int, ...], outputs: int) -> bool:
    """Foresee whether this stepper will train these params on a CPU, to plan a sweep by it."""
    sizes = (slot.size for slot in network.slots(input_shape, outputs))
    return (
        network.chain is not None
        and max(sizes) <= _MOST_WEIGHTS_IN_A_LAYER
        and all(_is_covered(method) for method in enabled_regularizers([params]))
        and not read(Precision, params).uses_bfloat16
    )


def _has_form(method: type[Regularizer]) -> bool:
    return "compiled" in vars(method)


def _is_covered(method: type[Regularizer]) -> bool:
    return _has_form(method) or hooks_of(method) <= {"start", "batch"}


class CompiledStepper:
    def __init__(self, stack: Stack) -> None:
        from regmodels.kernels import entry

        self._stack, self._entry, weights = stack, entry, stack.weights
        methods = [type(bound.regularizer) for bound in stack.hooks.bound]
        # Hooks on batches apply in order, so one without a compiled form takes the others along.
        self._prepares_batches = not all(map(_has_form, methods))
        translation = Translation(stack, self._prepares_batches)
        self._shape, self._members = translation.shape(), translation.members()
        self._draws = translation.draws
        self._train, self._validation = (
            stack.data.derived(("table", name), functools.partial(table_of, stack.data, rows))
            for name, rows in (("train", stack.data.train), ("validation", stack.data.validation))
        )
        self._ranges = np.array(stack.validation_ranges(), dtype=np.int64)
        self._uniform = table_of_draws(weights.dtype, normal=False).numpy()
        needs_normal = kernel.ON_WEIGHTS in self._shape.loops["when"]
        self._normal = table_of_draws(weights.dtype, needs_normal).numpy()
        self._parts = np.array_split(
            np.arange(len(weights)), min(torch.get_num_threads(), len(weights))
        )
        self._scratch = [scratch_for(stack, self._shape) for _ in self._parts]
        self._scheduled = range(0)  # The steps whose rates and offsets are at hand.

    @staticmethod
    def supports(stack: Stack) -> bool:
        weights = stack.weights
        if not (_allowed.get() and stack.network.chain and weights.is_cpu):
            return False
        return (
            weights.dtype in (torch.float32, torch.float64)
            and not (stack.data.train.is_streamed or stack.uses_bfloat16 or stack.earlier_stages)
            and loss_of(stack.data) is not None
            and all(_is_covered(type(bound.regularizer)) for bound in stack.hooks.bound)
            and max(slot.size for slot in stack.layout.slots) <= _MOST_WEIGHTS_IN_A_LAYER
            and Translation(stack, False).largest_draw() <= MOST_FROM_ONE_TABLE
        )

    def advance(self, batches: Batches) -> None:
        if not self._prepares_batches:
            self._take_steps(self._train, batches)
            return
        stack = self._stack
        values_in_a_step = len(stack.weights) * stack.largest_batch * self._train.x.shape[1]
        steps = max(_MOST_VALUES_PREPARED // values_in_a_step, 1)
        for first in range(0, len(batches), steps):
            part = replace(batches, bounds=batches.bounds[first : first + steps + 1])
            self._take_steps(*self._prepared(part))

    def _prepared(self, batches: Batches) -> tuple[kernel.Table, Batches]:
        """Run the hooks on these batches, and lay out the results as a table of their own."""
        stack = self._stack
        numbered = enumerate(stack.load(batches), stack.steps_done)
        changed = [stack.hooks.batch(batch, step) for step, batch in numbered]
        x = torch.cat([batch.x.flatten(2) for batch in changed], 1).detach().flatten(0, 1)
        y = torch.cat([batch.y for batch in changed], 1).flatten(0, 1)
        loss = kernel.SHARES if self._train.loss == kernel.SOFTMAX else self._train.loss
        table = self._train._replace(x=x.contiguous().numpy(), y=y.contiguous().numpy(), loss=loss)
        members = len(stack.weights)
        bounds = [bound - batches.bounds[0] for bound in batches.bounds]
        return table, Batches(torch.arange(len(x)).view(members, -1), torch.arange(members), bounds)

    def _schedule(self, count: int) -> tuple[kernel.Floats, kernel.Integers]:
        """Return the learning rates and the draws' offsets of the next `count` steps."""
        stack = self._stack
        if stack.steps_done + count > self._scheduled.stop:
            steps = range(stack.steps_done, stack.steps_done + max(count, _STEPS_AHEAD))
            self._scheduled = steps
            self._rates = stack.next_rates(len(steps)).numpy()
            self._offsets = np.zeros((*self._rates.shape, len(self._shape.loops)), np.int64)
            for loop, rng in self._draws.items():
                self._offsets[:, :, loop] = rng.offsets(steps)
        first = stack.steps_done - self._scheduled.start
        return self._rates[first : first + count], self._offsets[first : first + count]

    def _take_steps(self, table: kernel.Table, batches: Batches) -> None:
        stack, count = self._stack, len(batches)
        rates, offsets = self._schedule(count)
        given = kernel.Steps(
            stack.steps_done,
            batches.shuffles.numpy(),
            batches.shuffle_of.numpy(),
            np.array(batches.bounds, dtype=np.int64),
            rates,
            self._uniform,
            self._normal,
            offsets,
        )
        sums = self._run(self._entry.train, table, self._members, given)
        rows = batches.bounds[-1] - batches.bounds[0]
        stack.optimizer.count(count)
        stack.record(torch.from_numpy(sums / rows), rows, count)

    def validation_loss(self) -> NDArray[np.floating]:
        return self._run(
            self._entry.evaluate, self._validation, self._members.weights, self._ranges
        )

    def _run(self, function: Callable[..., None], *given: object) -> NDArray[Any]:
        """Call a compiled function for every member, on as many threads as torch may use."""
        losses = np.empty(len(self._members.weights), self._uniform.dtype)

        def call(scratch: kernel.Scratch, part: kernel.Integers) -> None:
            function(self._shape, *given, scratch, part, losses)

        if len(self._parts) == 1:
            call(self._scratch[0], self._parts[0])
        else:
            with ThreadPoolExecutor(len(self._parts)) as threads:
                list(threads.map(call, self._scratch, self._parts))
        return losses
