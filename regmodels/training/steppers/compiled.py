"""The stepper that hands one member at a time to machine code, for a whole epoch.

It covers chains of layers with the methods of the default sweep, on a CPU. The others pay for
Python and for memory traffic in every operation of every step.
"""

import contextlib
import contextvars
import functools
import importlib.util
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels.data import Data, Rows
from regmodels.kernels import arguments as kernel
from regmodels.models.chain import Chain
from regmodels.models.embedding import FREQUENCY, LEVELS, PHASE, SCALE, SCALE_PACE
from regmodels.models.network import Network
from regmodels.models.precision import Precision
from regmodels.randomness import MOST_FROM_ONE_TABLE, Rng, uniform_table
from regmodels.regularizers.dropout import Dropout, InputDropout
from regmodels.regularizers.hooks import BoundRegularizer, enabled_regularizers
from regmodels.regularizers.noise import LabelSmoothing
from regmodels.regularizers.weights import InputLasso, WeightDecay
from regmodels.settings import Params, read
from regmodels.tasks import Classification, Regression
from regmodels.tasks.several_labels import SeveralLabels
from regmodels.tasks.several_numbers import SeveralNumbers
from regmodels.training.batches import Batches
from regmodels.training.optimizer import Adam, Sgd
from regmodels.training.stack import Stack

_METHODS = (Dropout, InputDropout, WeightDecay, InputLasso, LabelSmoothing)
# A task is known by its functions, so that a subclass which changes its loss is not mistaken.
_LOSSES = {
    (task.targets, task.losses): loss
    for task, loss in (
        (Classification, kernel.SOFTMAX),
        (Regression, kernel.SQUARED),
        (SeveralNumbers, kernel.SQUARED),
        (SeveralLabels, kernel.LABELS),
    )
}
# A larger layer outgrows the cache, where oneDNN's blocked products are faster.
_MOST_WEIGHTS_IN_A_LAYER = 1 << 19
_FEWEST_ROWS = 32  # evaluated at once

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
        and all(method in _METHODS for method in enabled_regularizers([params]))
        and not read(Precision, params).uses_bfloat16
    )


class CompiledStepper:
    def __init__(self, stack: Stack) -> None:
        from regmodels.kernels import entry

        chain = stack.network.chain
        assert chain
        self._stack, self._entry, weights = stack, entry, stack.weights
        self._shape = _shape(stack, chain)
        self._members, self._masks = _members(stack, chain)
        self._train, self._validation = (
            stack.data.derived(("table", name), functools.partial(_table, stack.data, rows))
            for name, rows in (("train", stack.data.train), ("validation", stack.data.validation))
        )
        self._ranges = np.array(stack.validation_ranges(), dtype=np.int64)
        self._uniform = uniform_table(weights.dtype).numpy()
        self._parts = np.array_split(
            np.arange(len(weights)), min(torch.get_num_threads(), len(weights))
        )
        self._scratch = [_scratch(stack, self._shape) for _ in self._parts]

    @staticmethod
    def supports(stack: Stack) -> bool:
        chain, weights, task = stack.network.chain, stack.weights, type(stack.data.task)
        if not (_allowed.get() and chain and weights.is_cpu) or stack.data.train.is_streamed:
            return False
        shapes = [stack.tensors[f"{name}.weight"].shape[1:] for name in chain.layers]
        masked = [shapes[layer][0] for layer, _ in _dropouts(stack, chain)]
        return (
            weights.dtype in (torch.float32, torch.float64)
            and not (stack.uses_bfloat16 or stack.earlier_stages)
            and (task.targets, task.losses) in _LOSSES
            and all(type(bound.regularizer) in _METHODS for bound in stack.hooks.bound)
            and max(shape.numel() for shape in shapes) <= _MOST_WEIGHTS_IN_A_LAYER
            and max(masked, default=0) * stack.largest_batch <= MOST_FROM_ONE_TABLE
        )

    def advance(self, batches: Batches) -> None:
        stack, count = self._stack, len(batches)
        steps = range(stack.steps_done, stack.steps_done + count)
        offsets = np.zeros((len(self._shape.layers), count, len(stack.weights)), np.int64)
        for layer, rng in self._masks:
            offsets[layer] = rng.offsets(steps)
        given = kernel.Steps(
            steps.start,
            batches.shuffles.numpy(),
            batches.shuffle_of.numpy(),
            np.array(batches.bounds, dtype=np.int64),
            stack.next_rates(len(steps)).numpy(),
            self._uniform,
            offsets,
        )
        sums = self._run(self._entry.train, self._train, self._members, given)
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


def _shape(stack: Stack, chain: Chain) -> kernel.Shape:
    offsets, task = stack.layout.offsets, type(stack.data.task)
    layers = [
        [*stack.tensors[f"{x}.weight"].shape[1:], offsets[f"{x}.weight"], offsets[f"{x}.bias"]]
        for x in chain.layers
    ]
    slots = [(offsets[slot.name], slot.size) for slot in stack.layout.slots]
    inputs = chain.embedding.inputs_by_use if chain.embedding else ((), (), ())
    direct, waved, rare = (np.array(own, dtype=np.int64) for own in inputs)
    return kernel.Shape(
        np.array(layers, dtype=np.int64),
        np.array(slots, dtype=np.int64),
        _LOSSES[task.targets, task.losses],
        direct,
        waved,
        rare,
        offsets.get(SCALE, -1),
        offsets.get(FREQUENCY, 0),
        offsets.get(PHASE, 0),
        offsets.get(LEVELS, 0),
        SCALE_PACE,
        kernel.cosine_series(stack.weights.numpy().dtype.type),
    )


def _dropouts(stack: Stack, chain: Chain) -> Iterator[tuple[int, BoundRegularizer]]:
    """List each dropout with the layer whose inputs it masks."""
    for bound in stack.hooks.bound:
        if type(bound.regularizer) is InputDropout:
            yield 0, bound
        elif type(bound.regularizer) is Dropout:
            yield chain.places.index(bound.place) + 1, bound


def _members(stack: Stack, chain: Chain) -> tuple[kernel.Members, list[tuple[int, Rng]]]:
    weights, optimizer, names = stack.weights, stack.optimizer, list(stack.tensors)
    dropout, decay = (weights.new_zeros(len(weights), len(own)) for own in (chain.layers, names))
    lasso = smoothing = weights.new_zeros(len(weights))
    masks = []
    for layer, bound in _dropouts(stack, chain):
        (dropout[:, layer],) = vars(bound.regularizer).values()
        masks.append((layer, bound.rng))
    for bound in stack.hooks.bound:
        if isinstance(method := bound.regularizer, WeightDecay):
            decay[:, names.index(bound.place)] = method.weight_decay
        elif isinstance(method, InputLasso):
            lasso = method.input_lasso
        elif isinstance(method, LabelSmoothing):
            smoothing = method.label_smoothing
    if isinstance(optimizer, Adam):
        mean, square, momentum = optimizer.mean, optimizer.square, lasso[:0]
        adam = *optimizer.betas, Adam.EPSILON
    else:
        assert isinstance(optimizer, Sgd)
        mean, square, momentum = optimizer.velocity, weights[:0], optimizer.momentum.flatten()
        adam = 0.0, 0.0, 0.0
    tensors = weights, mean, square, momentum, dropout, decay, lasso, smoothing
    return kernel.Members._make([*(x.numpy() for x in tensors), adam]), masks


def _table(data: Data, rows: Rows) -> kernel.Table:
    """Lay out rows for the kernels, which check no index, and so refuse a class out of range."""
    y = rows.y.reshape(len(rows), -1)
    if data.task.classes and not 0 <= y.min() <= y.max() < data.task.classes:
        raise ValueError(f"expected class numbers from 0 to {data.task.classes - 1} in y")
    expected = data.input_shape, 1 if data.task.classes else data.outputs
    if (found := (tuple(rows.x.shape[1:]), y.shape[1])) != expected:
        raise ValueError(f"expected the inputs and targets {expected} in each row, got {found}")
    weight = rows.y[:0].flatten() if rows.weight is None else rows.weight.reshape(len(rows))
    each = (rows.x.flatten(1), y, weight)
    return kernel.Table(*(x.detach().to(data.train.x.dtype).contiguous().numpy() for x in each))


def _scratch(stack: Stack, shape: kernel.Shape) -> kernel.Scratch:
    def blank(*size: int) -> kernel.Floats:
        return stack.weights.new_empty(size).numpy()  # torch aligns these to cache lines.

    rows = max(stack.largest_batch, _FEWEST_ROWS)
    widest = max(int(shape.layers[:, :2].max()), len(shape.rare))
    # An odd number of cache lines keeps the matrices from competing for the same cache sets.
    room, size = (rows * widest // 32 + 1) * 32 + 16, stack.layout.size
    h, back, embedding = (blank(count, room) for count in (len(shape.layers) + 1, 2, 6))
    ones = stack.weights.new_ones(rows).numpy()
    return kernel.Scratch(
        h, back, embedding, blank(size), blank(size), ones, np.empty(rows, np.int64)
    )
