"""The compiled training of one member for many steps, during which its weights stay in cache."""

import math
from typing import Any

from regmodels.kernels import arithmetic as a
from regmodels.kernels.arguments import (
    LINEAR,
    NORM,
    ON_GRADIENT,
    ON_UNITS,
    ON_WEIGHTS,
    PLACE,
    PROJECTION,
    PROXIMAL,
    RELU,
    SMOOTH,
    Members,
    Scratch,
    Shape,
    Steps,
    Table,
)
from regmodels.kernels.arithmetic import ONE, Pointer, compiled
from regmodels.kernels.embedding import embedding_gradient, first_features
from regmodels.kernels.loops import call
from regmodels.kernels.vectors import at, like


@compiled
def _forward(layer: Any, w: Pointer, h: Pointer, room: int, count: int) -> None:
    """Send `count` rows through a layer. Each matrix of `h` has this much `room`."""
    x, z = at(h, layer.source * room), at(h, layer.target * room)
    saved = at(h, layer.saved * room)
    if layer.kind == LINEAR:
        a.multiply(x, layer.inputs, ONE, at(w, layer.weight), z, count, layer.inputs, layer.units)
        a.add_to_rows(z, at(w, layer.bias), count, layer.units)
    elif layer.kind == RELU:
        a.rectify(z, count * layer.units)
    elif layer.kind == SMOOTH:
        call(layer.loop, z, saved, count, layer.units, like(z, 0))
    elif layer.kind == NORM:
        gain, shift = at(w, layer.weight), at(w, layer.bias)
        a.normalize(x, gain, shift, z, saved, count, layer.units, like(z, layer.epsilon))


@compiled
def _backward(layer: Any, w: Pointer, back: Pointer, scratch: Scratch, count: int) -> None:
    """Write the gradients of a layer's own tensors. Unless it is linear, send `back` through it."""
    room, g = scratch.h.shape[1], at(scratch.gradient, 0)
    x, saved = at(scratch.h, layer.source * room), at(scratch.h, layer.saved * room)
    if layer.kind == LINEAR or layer.kind == NORM:
        a.multiply(at(scratch.ones, 0), ONE, ONE, back, at(g, layer.bias), ONE, count, layer.units)
    if layer.kind == LINEAR:
        a.multiply(
            x, ONE, layer.inputs, back, at(g, layer.weight), layer.inputs, count, layer.units
        )
    elif layer.kind == RELU:
        a.gate(back, x, count * layer.units)
    elif layer.kind == SMOOTH:
        a.scale(back, saved, count * layer.units)
    elif layer.kind == NORM:
        gain, of_gain = at(w, layer.weight), at(g, layer.weight)
        a.normalize_back(back, saved, gain, of_gain, count, layer.units)


@compiled
def _scale_units(
    shape: Shape, layer: int, h: Pointer, count: int, strengths: Pointer, steps: Steps, now: Pointer
) -> None:
    """Run the loops that act at a place, on its units or on their gradient."""
    for n in range(len(shape.loops)):
        loop = shape.loops[n]
        if loop.when == ON_UNITS and loop.place == layer and strengths[n]:
            call(loop.address, h, at(steps.uniform, now[n]), count, loop.columns, strengths[n])


@compiled
def _changed_weights(
    shape: Shape, w: Pointer, strengths: Pointer, steps: Steps, now: Pointer, scratch: Scratch
) -> Pointer:
    """Return the weights for this step's passes: `w`, or a copy that loops have changed."""
    changed, is_copied = at(scratch.changed, 0), False
    for n in range(len(shape.loops)):
        loop = shape.loops[n]
        if loop.when == ON_WEIGHTS and strengths[n]:
            if not is_copied:
                a.copy(w, changed, len(scratch.changed))
                is_copied = True
            normal = at(steps.normal, now[n])
            call(
                loop.address, at(changed, loop.place), normal, loop.rows, loop.columns, strengths[n]
            )
    return changed if is_copied else w


@compiled
def _add_penalties(shape: Shape, w: Pointer, g: Pointer, strengths: Pointer) -> None:
    for n in range(len(shape.loops)):
        loop = shape.loops[n]
        if loop.when == ON_GRADIENT and strengths[n]:
            gradient, own = at(g, loop.place), at(w, loop.place)
            call(loop.address, gradient, own, loop.rows, loop.columns, strengths[n])


@compiled
def _update(shape: Shape, members: Members, member: int, lr: float, step: int, g: Pointer) -> None:
    """Apply the optimizer, and then the loops that project. It overwrites the gradient `g`."""
    start, (beta1, beta2, epsilon) = member * members.weights.shape[1], members.adam
    w, mean = at(members.weights, start), at(members.mean, start)
    is_sgd = len(members.momentum) > 0
    square = mean if is_sgd else at(members.square, start)
    momentum = members.momentum[member] if is_sgd else like(g, 0)
    root = math.sqrt(1 - math.pow(beta2, step))
    size = lr * root / (1 - math.pow(beta1, step))
    rule = like(g, size), like(g, 1 - beta1), like(g, 1 - beta2), like(g, epsilon * root)
    for slot in range(len(shape.slots)):
        first, count = shape.slots[slot, 0], shape.slots[slot, 1]
        kept = like(g, 1 - lr * members.decay[member, slot])
        if is_sgd:
            a.sgd(at(w, first), at(g, first), at(mean, first), count, kept, like(g, lr), momentum)
        else:
            a.adam(
                at(w, first), at(g, first), at(mean, first), at(square, first), count, kept, rule
            )
    for n in range(len(shape.loops)):
        loop, strength = shape.loops[n], members.strengths[member, n]
        if not strength or loop.when not in (PROXIMAL, PROJECTION):
            continue
        other, count = at(g, loop.place), loop.rows * loop.columns
        if loop.when == PROXIMAL and is_sgd:
            a.fill(other, like(g, lr / (1 - momentum)), count)
        elif loop.when == PROXIMAL:
            a.adam_step_sizes(at(square, loop.place), other, count, like(g, lr * root), rule[3])
        call(loop.address, at(w, loop.place), other, loop.rows, loop.columns, strength)


@compiled
def train_member(
    shape: Shape, table: Table, members: Members, member: int, steps: Steps, scratch: Scratch
) -> float:
    """Take the steps, and return the sum of the rows' losses."""
    layers, room = shape.layers, scratch.h.shape[1]
    stored = at(members.weights, member * members.weights.shape[1])
    strengths = at(members.strengths, member * len(shape.loops))
    h, g = at(scratch.h, 0), at(scratch.gradient, 0)
    last, smoothing = layers[len(layers) - 1], 1.0 * members.smoothing[member]
    shuffle, total = at(steps.shuffles, steps.shuffle_of[member] * steps.shuffles.shape[1]), 0.0
    for step in range(len(steps.lr)):
        rows, count = at(shuffle, steps.bounds[step]), steps.bounds[step + 1] - steps.bounds[step]
        now = at(steps.offsets, (step * len(members.weights) + member) * len(shape.loops))
        w = _changed_weights(shape, stored, strengths, steps, now, scratch)
        first_features(shape, table, rows, count, w, h, scratch.embedding)
        for n in range(len(layers)):
            if layers[n].kind == PLACE:
                _scale_units(shape, n, at(h, layers[n].source * room), count, strengths, steps, now)
            else:
                _forward(layers[n], w, h, room, count)

        back, turn = at(h, last.target * room), 0
        for i in range(count):
            y = at(table.y, rows[i] * table.y.shape[1])
            z = at(back, i * last.units)
            total += a.loss_of_row(table.loss, z, y, last.units, 1 / count, smoothing)
        for n in range(len(layers) - 1, shape.first_trained - 1, -1):
            layer = layers[n]
            if layer.kind == PLACE:
                _scale_units(shape, n, back, count, strengths, steps, now)
                continue
            _backward(layer, w, back, scratch, count)
            if layer.kind == LINEAR and n > shape.first_trained:
                earlier, transposed = at(scratch.back, turn * room), at(scratch.transposed, 0)
                a.transpose(at(w, layer.weight), transposed, layer.inputs, layer.units)
                a.multiply(
                    back, layer.units, ONE, transposed, earlier, count, layer.units, layer.inputs
                )
                back, turn = earlier, 1 - turn
        if shape.scale >= 0:
            embedding_gradient(shape, count, w, back, g, scratch.embedding)

        _add_penalties(shape, stored, g, strengths)
        _update(shape, members, member, steps.lr[step, member], steps.first + step + 1, g)
    return total


@compiled
def evaluate_member(
    shape: Shape, table: Table, w: Pointer, first: int, count: int, scratch: Scratch
) -> float:
    """Return the mean loss on `count` rows from `first` on, weighted if the table has weights."""
    layers, room = shape.layers, scratch.h.shape[1]
    h, last, total, counted = at(scratch.h, 0), layers[len(layers) - 1], 0.0, 0.0
    for start in range(0, count, len(scratch.rows)):
        own, size = at(scratch.rows, 0), min(len(scratch.rows), count - start)
        for i in range(size):
            own[i] = first + start + i
        first_features(shape, table, own, size, w, h, scratch.embedding)
        for n in range(len(layers)):
            _forward(layers[n], w, h, room, size)
        for i in range(size):
            z = at(h, last.target * room + i * last.units)
            y = at(table.y, own[i] * table.y.shape[1])
            weight = table.weight[own[i]] if len(table.weight) else 1.0
            total += weight * a.loss_of_row(table.loss, z, y, last.units, 0.0, 0.0)
            counted += weight
    return total / counted
