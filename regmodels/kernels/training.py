"""The compiled training of one member for many steps, during which its weights stay in cache."""

import math

from regmodels.kernels import arithmetic as a
from regmodels.kernels.arguments import Integers, Members, Scratch, Shape, Steps, Table
from regmodels.kernels.arithmetic import ONE, Pointer, compiled
from regmodels.kernels.embedding import embedding_gradient, first_features
from regmodels.kernels.vectors import at, like


@compiled
def _layer(layers: Integers, layer: int, w: Pointer, h: Pointer, z: Pointer, count: int) -> None:
    inputs, units = layers[layer, 0], layers[layer, 1]
    a.multiply(h, inputs, ONE, at(w, layers[layer, 2]), z, count, inputs, units)
    a.add_to_rows(z, at(w, layers[layer, 3]), count, units)
    if layer < len(layers) - 1:
        a.rectify(z, count * units)


@compiled
def _update(shape: Shape, members: Members, member: int, lr: float, step: int, g: Pointer) -> None:
    start, (beta1, beta2, epsilon) = member * members.weights.shape[1], members.adam
    root = math.sqrt(1 - math.pow(beta2, step))
    size = lr * root / (1 - math.pow(beta1, step))
    rule = like(g, size), like(g, 1 - beta1), like(g, 1 - beta2), like(g, epsilon * root)
    for slot in range(len(shape.slots)):
        offset, count = shape.slots[slot, 0], shape.slots[slot, 1]
        w, mean = at(members.weights, start + offset), at(members.mean, start + offset)
        kept = like(g, 1 - lr * members.decay[member, slot])
        if len(members.momentum):
            a.sgd(w, at(g, offset), mean, count, kept, like(g, lr), members.momentum[member])
        else:
            a.adam(w, at(g, offset), mean, at(members.square, start + offset), count, kept, rule)


@compiled
def train_member(
    shape: Shape, table: Table, members: Members, member: int, steps: Steps, scratch: Scratch
) -> float:
    """Take the steps, and return the sum of the rows' losses."""
    layers, depth, room = shape.layers, len(shape.layers), scratch.h.shape[1]
    w, g = at(members.weights, member * members.weights.shape[1]), at(scratch.gradient, 0)
    h, transposed, outputs = at(scratch.h, 0), at(scratch.transposed, 0), layers[depth - 1, 1]
    shuffle, total = at(steps.shuffles, steps.shuffle_of[member] * steps.shuffles.shape[1]), 0.0
    for step in range(len(steps.lr)):
        rows, count = at(shuffle, steps.bounds[step]), steps.bounds[step + 1] - steps.bounds[step]
        first_features(shape, table, rows, count, w, h, scratch.embedding)
        for layer in range(depth):
            rate = members.dropout[member, layer]
            if rate:
                uniform = at(steps.uniform, steps.offsets[layer, step, member])
                a.drop(at(h, layer * room), uniform, rate, count * layers[layer, 0])
            _layer(layers, layer, w, at(h, layer * room), at(h, (layer + 1) * room), count)
        back, smoothing = at(h, depth * room), 1.0 * members.smoothing[member]
        for i in range(count):
            y = at(table.y, rows[i] * table.y.shape[1])
            total += a.loss_of_row(
                shape.loss, at(back, i * outputs), y, outputs, 1 / count, smoothing
            )
        for layer in range(depth - 1, -1, -1):
            inputs, units, weight = layers[layer, 0], layers[layer, 1], layers[layer, 2]
            seen, rate = at(h, layer * room), members.dropout[member, layer]
            a.multiply(seen, ONE, inputs, back, at(g, weight), inputs, count, units)
            of_bias = at(g, layers[layer, 3])
            a.multiply(at(scratch.ones, 0), ONE, ONE, back, of_bias, ONE, count, units)
            if layer or shape.scale >= 0:
                earlier = at(scratch.back, layer % 2 * room)
                a.transpose(at(w, weight), transposed, inputs, units)
                a.multiply(back, units, ONE, transposed, earlier, count, units, inputs)
                back = earlier
                if layer:
                    a.gate(back, seen, rate, count * inputs)
                    continue
                if rate:
                    uniform = at(steps.uniform, steps.offsets[0, step, member])
                    a.drop(back, uniform, rate, count * inputs)
                embedding_gradient(shape, count, w, back, g, scratch.embedding)
        lasso = members.lasso[member]
        if lasso:
            inputs, units, weight = layers[0, 0], layers[0, 1], layers[0, 2]
            a.add_group_lasso(at(w, weight), at(g, weight), lasso, inputs, units)
            if shape.scale >= 0:
                on_scale = like(w, lasso * shape.pace)
                a.add_group_lasso(at(w, shape.scale), at(g, shape.scale), on_scale, inputs, ONE)
        _update(shape, members, member, steps.lr[step, member], steps.first + step + 1, g)
    return total


@compiled
def evaluate_member(
    shape: Shape, table: Table, w: Pointer, first: int, count: int, scratch: Scratch
) -> float:
    """Return the mean loss on `count` rows from `first` on, weighted if the table has weights."""
    layers, depth, room = shape.layers, len(shape.layers), scratch.h.shape[1]
    h, outputs, total, counted = at(scratch.h, 0), layers[depth - 1, 1], 0.0, 0.0
    for start in range(0, count, len(scratch.rows)):
        own, size = at(scratch.rows, 0), min(len(scratch.rows), count - start)
        for i in range(size):
            own[i] = first + start + i
        first_features(shape, table, own, size, w, h, scratch.embedding)
        for layer in range(depth):
            _layer(layers, layer, w, at(h, layer * room), at(h, (layer + 1) * room), size)
        for i in range(size):
            z, y = at(h, depth * room + i * outputs), at(table.y, own[i] * table.y.shape[1])
            weight = table.weight[own[i]] if len(table.weight) else 1.0
            total += weight * a.loss_of_row(shape.loss, z, y, outputs, 0.0, 0.0)
            counted += weight
    return total / counted
