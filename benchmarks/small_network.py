"""A small network in NumPy, which `calibration_of_scripts.py` sweeps as a user's function."""

from collections.abc import Iterator

import numpy as np

WIDTH = 48
EPOCHS = 30
BATCH = 64


def outputs(weights: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    """Return [networks, rows, outputs]."""
    first, first_bias, second, second_bias = weights
    return np.maximum(x @ first + first_bias, 0) @ second + second_bias


def probabilities(logits: np.ndarray) -> np.ndarray:
    exps = np.exp(logits - logits.max(-1, keepdims=True))
    return exps / exps.sum(-1, keepdims=True)


def epochs(
    rows: dict, lr: float, weight_decay: float, dropout: float, seed: int, networks: int = 1
) -> Iterator[list[np.ndarray]]:
    """Train independent networks with AdamW, and yield their weights after each epoch."""
    source = np.random.default_rng(seed)
    x, y, classes = rows["train_x"], rows["train_y"], int(rows["classes"])
    targets = np.eye(classes, dtype="f")[y] if classes else y[:, None]
    weights = []
    for inputs, units in ((x.shape[1], WIDTH), (WIDTH, targets.shape[1])):
        weights.append(source.standard_normal((networks, inputs, units), "f") / inputs**0.5)
        weights.append(np.zeros((networks, 1, units), "f"))
    means = [np.zeros_like(w) for w in weights]
    squares = [np.zeros_like(w) for w in weights]
    step = 0
    for _ in range(EPOCHS):
        orders = source.random((networks, len(x))).argsort(1)
        for batch in np.array_split(orders, len(x) // BATCH, 1):
            step += 1
            gradients = _gradients(weights, x[batch], targets[batch], classes, dropout, source)
            for w, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                size = np.sqrt(square / (1 - 0.999**step)) + 1e-8
                w -= lr * (mean / (1 - 0.9**step) / size + weight_decay * w)
        yield weights


def _gradients(weights, x, targets, classes, dropout, source) -> list[np.ndarray]:
    first, first_bias, second, second_bias = weights
    before = x @ first + first_bias
    gate = (before > 0) * (source.random(before.shape, "f") >= dropout) / np.float32(1 - dropout)
    hidden = before * gate
    found = hidden @ second + second_bias
    errors = ((probabilities(found) if classes else found) - targets) / x.shape[1]
    back = errors @ second.swapaxes(1, 2) * gate
    return [
        x.swapaxes(1, 2) @ back,
        back.sum(1, keepdims=True),
        hidden.swapaxes(1, 2) @ errors,
        errors.sum(1, keepdims=True),
    ]


def train(params: dict, seed: int) -> dict:
    rows = dict(np.load("rows.npz"))
    found = {"validation": [], "test": []}
    for weights in epochs(rows, params["lr"], params["weight_decay"], params["dropout"], seed):
        for part, history in found.items():
            history.append(outputs(weights, rows[f"{part}_x"])[0])
    kind = "logits" if rows["classes"] else "values"
    arrays = {f"{part}_{kind}": np.stack(history) for part, history in found.items()}
    return arrays | {f"{part}_targets": rows[f"{part}_y"] for part in found}
