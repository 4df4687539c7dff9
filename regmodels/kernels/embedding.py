"""The compiled passes through the embedding that `regmodels.models.embedding` defines."""

from regmodels.kernels.arguments import Floats, Shape, Table
from regmodels.kernels.arithmetic import ONE, Pointer, compiled, cosines_and_sines, multiply
from regmodels.kernels.vectors import at, like

# The rows of the embedding's scratch memory.
_UNSCALED, _NUMBERS, _COSINES, _SINES, _RARE, _LEVELS = range(6)


@compiled
def _take(table: Table, rows: Pointer, count: int, inputs: Floats, into: Pointer, row: int) -> None:
    for i in range(count):
        x, own, which = at(table.x, rows[i] * table.x.shape[1]), at(into, i * row), at(inputs, 0)
        for j in range(len(inputs)):
            own[j] = x[which[j]]


@compiled
def _copy(a: Pointer, a_row: int, into: Pointer, into_row: int, rows: int, columns: int) -> None:
    for i in range(rows):
        source, target = at(a, i * a_row), at(into, i * into_row)
        for j in range(columns):
            target[j] = source[j]


@compiled
def first_features(
    shape: Shape, table: Table, rows: Pointer, count: int, w: Pointer, h: Pointer, memory: Floats
) -> None:
    """Write into `h` what the first layer sees of these rows, before dropout."""
    features, room = shape.layers[0].inputs, memory.shape[1]
    if shape.scale < 0:
        for i in range(count):
            x = at(table.x, rows[i] * features)
            _copy(x, features, at(h, i * features), features, ONE, features)
        return
    direct, waves, rare = len(shape.direct), len(shape.waved), len(shape.rare)
    unscaled, numbers = at(memory, _UNSCALED * room), at(memory, _NUMBERS * room)
    angles, frequency, phase = (
        at(memory, _COSINES * room),
        at(w, shape.frequency),
        at(w, shape.phase),
    )
    _take(table, rows, count, shape.direct, unscaled, features)
    _take(table, rows, count, shape.waved, numbers, waves)
    for i in range(count):
        given, own = at(numbers, i * waves), at(angles, i * waves)
        for j in range(waves):
            own[j] = given[j] * frequency[j] + phase[j]
    cosines_and_sines(angles, at(memory, _SINES * room), shape.series, count * waves)
    _copy(angles, waves, at(unscaled, direct), features, count, waves)
    if rare:
        marks, sums = at(memory, _RARE * room), at(memory, _LEVELS * room)
        size = features - direct - waves
        _take(table, rows, count, shape.rare, marks, rare)
        multiply(marks, rare, ONE, at(w, shape.levels), sums, count, rare, size)
        _copy(sums, size, at(unscaled, direct + waves), features, count, size)
    scale, pace = at(w, shape.scale), like(w, shape.pace)
    for i in range(count):
        given, own = at(unscaled, i * features), at(h, i * features)
        for j in range(features):
            own[j] = given[j] * (scale[j] * pace)


@compiled
def embedding_gradient(
    shape: Shape, count: int, w: Pointer, back: Pointer, gradient: Pointer, memory: Floats
) -> None:
    """Write the gradients of the embedding's tensors, given that of the features in `back`."""
    features, room = shape.layers[0].inputs, memory.shape[1]
    direct, waves, rare = len(shape.direct), len(shape.waved), len(shape.rare)
    scale, pace, of_scale = at(w, shape.scale), like(w, shape.pace), at(gradient, shape.scale)
    of_frequency, of_phase = at(gradient, shape.frequency), at(gradient, shape.phase)
    for j in range(features):
        of_scale[j] = 0
    for j in range(waves):
        of_frequency[j] = of_phase[j] = 0
    for i in range(count):
        own, unscaled = at(back, i * features), at(memory, _UNSCALED * room + i * features)
        for j in range(features):
            of_scale[j] += own[j] * unscaled[j] * pace
            own[j] *= scale[j] * pace
        numbers = at(memory, _NUMBERS * room + i * waves)
        sines = at(memory, _SINES * room + i * waves)
        for j in range(waves):
            of_angle = -own[direct + j] * sines[j]
            of_phase[j] += of_angle
            of_frequency[j] += of_angle * numbers[j]
    if rare:
        marks, of_sums = at(memory, _RARE * room), at(memory, _LEVELS * room)
        size = features - direct - waves
        _copy(at(back, direct + waves), features, of_sums, size, count, size)
        multiply(marks, ONE, rare, of_sums, at(gradient, shape.levels), rare, count, size)
