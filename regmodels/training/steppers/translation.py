"""Translates a stack into the arrays that the compiled functions take."""

import numpy as np

from regmodels.data import Data, Rows
from regmodels.kernels import arguments as kernel
from regmodels.models.chain import LINEAR, NORM, PLACE, RELU, Layer
from regmodels.models.embedding import FREQUENCY, LEVELS, PHASE, SCALE, SCALE_PACE
from regmodels.regularizers.compiled import Decay, Loop, Smoothing
from regmodels.tasks import Classification, Regression
from regmodels.tasks.several_labels import SeveralLabels
from regmodels.tasks.several_numbers import SeveralNumbers
from regmodels.training.optimizer import Adam, Sgd
from regmodels.training.stack import Stack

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
_KINDS = {LINEAR: kernel.LINEAR, NORM: kernel.NORM, RELU: kernel.RELU, PLACE: kernel.PLACE}
_FEWEST_ROWS = 32  # evaluated at once


def loss_of(data: Data) -> int | None:
    task = type(data.task)
    return _LOSSES.get((task.targets, task.losses))


class Translation:
    """Lays out a stack's chain and its regularizers' compiled forms. Weights are not copied."""

    def __init__(self, stack: Stack, batches_are_prepared: bool) -> None:
        """If `batches_are_prepared`, the hooks on batches have already done their work."""
        chain = stack.network.chain
        assert chain
        self._stack = stack
        self._embedding = chain.embedding
        # A regularizer of the whole network has the place "", and acts on the first features.
        self._layers = [Layer(PLACE, ""), *chain.layers]
        self._widths = self._widths_of_inputs()
        self._decay = stack.weights.new_zeros(len(stack.weights), len(stack.tensors))
        self._smoothing = stack.weights.new_zeros(len(stack.weights))
        self._loops: list[tuple[Loop, str]] = []
        self.draws = {}  # The generator of each loop that draws, by the loop's number.
        for bound in stack.hooks.bound:
            for form in bound.regularizer.compiled(stack.layout):
                if isinstance(form, Decay):
                    self._decay[:, list(stack.tensors).index(bound.place)] = form.rate
                elif isinstance(form, Smoothing) and not batches_are_prepared:
                    self._smoothing = form.share
                elif isinstance(form, Loop):
                    if form.when in (kernel.ON_UNITS, kernel.ON_WEIGHTS):
                        self.draws[len(self._loops)] = bound.rng
                    self._loops.append((form, form.tensor or bound.place))

    def _widths_of_inputs(self) -> list[int]:
        """Count the inputs of each layer, and then the outputs of the last."""
        weights = [self._stack.tensors.get(f"{layer.name}.weight") for layer in self._layers]
        widths = [next(weight.shape[1] for weight in weights if weight is not None)]
        for weight in weights:
            widths.append(widths[-1] if weight is None else weight.shape[-1])
        return widths

    def _extent(self, loop: Loop, place: str) -> tuple[int, int, int]:
        """Return where a loop acts, and on at most how many rows and columns."""
        if loop.when == kernel.ON_UNITS:
            number = self._layers.index(Layer(PLACE, place))
            return number, self._stack.largest_batch, self._widths[number]
        shape = self._stack.tensors[place].shape[1:]
        return self._stack.layout.offsets[place], shape[0], shape[1:].numel()

    def largest_draw(self) -> int:
        extents = (self._extent(*self._loops[number]) for number in self.draws)
        return max((rows * columns for _, rows, columns in extents), default=0)

    def shape(self) -> kernel.Shape:
        from regmodels.kernels.loops import address_of

        layout, dtype = self._stack.layout, self._stack.weights.numpy().dtype
        loops = [
            (loop.when, address_of(loop.function, dtype), *self._extent(loop, place))
            for loop, place in self._loops
        ]
        trained = [n for n, layer in enumerate(self._layers) if layer.kind in (LINEAR, NORM)]
        slots = [(layout.offsets[slot.name], slot.size) for slot in layout.slots]
        inputs = self._embedding.inputs_by_use if self._embedding else ((), (), ())
        direct, waved, rare = (np.array(own, dtype=np.int64) for own in inputs)
        return kernel.Shape(
            self._layer_records(),
            0 if self._embedding else trained[0],
            np.array(loops, dtype=kernel.LOOP),
            np.array(slots, dtype=np.int64),
            direct,
            waved,
            rare,
            layout.offsets.get(SCALE, -1),
            layout.offsets.get(FREQUENCY, 0),
            layout.offsets.get(PHASE, 0),
            layout.offsets.get(LEVELS, 0),
            SCALE_PACE,
            kernel.cosine_series(dtype.type),
        )

    def _layer_records(self) -> kernel.Records:
        """Describe each layer. One with weights writes a new matrix, and the others their input."""
        from regmodels.kernels import activations
        from regmodels.kernels.loops import address_of

        offsets, dtype = self._stack.layout.offsets, self._stack.weights.numpy().dtype
        records = np.zeros(len(self._layers), kernel.LAYER)
        records["inputs"], records["units"] = self._widths[:-1], self._widths[1:]
        current = latest = 0  # The matrix that holds the units, and the last one given out.
        for record, layer in zip(records, self._layers, strict=True):
            record["kind"] = kind = _KINDS.get(layer.kind, kernel.SMOOTH)
            record["source"] = current
            if kind in (kernel.LINEAR, kernel.NORM):
                current = latest = latest + 1
                record["weight"] = offsets[f"{layer.name}.weight"]
                record["bias"] = offsets[f"{layer.name}.bias"]
            if kind in (kernel.SMOOTH, kernel.NORM):
                record["saved"] = latest = latest + 1
            if kind == kernel.SMOOTH:
                record["loop"] = address_of(activations.LOOPS[layer.kind], dtype)
            record["target"] = current
            record["epsilon"] = layer.epsilon
        return records

    def members(self) -> kernel.Members:
        weights, optimizer = self._stack.weights, self._stack.optimizer
        strengths = weights.new_zeros(len(weights), len(self._loops))
        for number, (loop, _) in enumerate(self._loops):
            strengths[:, number] = loop.strength
        if isinstance(optimizer, Adam):
            mean, square, momentum = optimizer.mean, optimizer.square, self._smoothing[:0]
            adam = *optimizer.betas, Adam.EPSILON
        else:
            assert isinstance(optimizer, Sgd)
            mean, square, momentum = optimizer.velocity, weights[:0], optimizer.momentum.flatten()
            adam = 0.0, 0.0, 0.0
        tensors = weights, mean, square, momentum, strengths, self._decay, self._smoothing
        return kernel.Members._make([*(x.numpy() for x in tensors), adam])


def table_of(data: Data, rows: Rows) -> kernel.Table:
    """Lay out rows for the kernels, which check no index, and so refuse a class out of range."""
    y = rows.y.reshape(len(rows), -1)
    if data.task.classes and not 0 <= y.min() <= y.max() < data.task.classes:
        raise ValueError(f"expected class numbers from 0 to {data.task.classes - 1} in y")
    expected = data.input_shape, 1 if data.task.classes else data.outputs
    if (found := (tuple(rows.x.shape[1:]), y.shape[1])) != expected:
        raise ValueError(f"expected the inputs and targets {expected} in each row, got {found}")
    weight = rows.y[:0].flatten() if rows.weight is None else rows.weight.reshape(len(rows))
    each = (rows.x.flatten(1), y, weight)
    arrays = [x.detach().to(data.train.x.dtype).contiguous().numpy() for x in each]
    return kernel.Table._make([*arrays, loss_of(data)])


def scratch_for(stack: Stack, shape: kernel.Shape) -> kernel.Scratch:
    def blank(*size: int) -> kernel.Floats:
        return stack.weights.new_empty(size).numpy()  # torch aligns these to cache lines.

    rows = max(stack.largest_batch, _FEWEST_ROWS)
    layers = shape.layers
    # A norm saves one more number for each row.
    widest = max(int(layers["units"].max()) + 1, len(shape.rare))
    # An odd number of cache lines keeps the matrices from competing for the same cache sets.
    room, size = (rows * widest // 32 + 1) * 32 + 16, stack.layout.size
    h, back, embedding = (blank(count, room) for count in (int(layers["target"][-1]) + 1, 2, 6))
    ones = stack.weights.new_ones(rows).numpy()
    return kernel.Scratch(
        h, back, embedding, blank(size), blank(size), blank(size), ones, np.empty(rows, np.int64)
    )
