"""Small float64 problems, and short plain PyTorch to compare the stack with."""

import torch
from torch import nn

from regmodels import Data, Recipe, Rows, fit
from regmodels.models.layout import Layout
from regmodels.models.mlp import Mlp
from regmodels.recipe import members_of
from regmodels.settings import read
from regmodels.training.batches import BatchOrder
from regmodels.training.member import Member

CPU = torch.device("cpu")
DEVICES = ["cpu", "cuda"]  # Without a GPU, conftest.py simulates one.
SMALL = {"width": 8, "depth": 2, "batch_size": 16, "max_epochs": 3, "lr": 0.01}
PLAIN_SGD = {"optimizer": "sgd", "momentum": 0}
# The weights stay where they started, so that every step samples the same network.
FROZEN = {**PLAIN_SGD, "lr": 1e-300}


def problem(classes=3, rows=50, inputs=5, noise=1.0, seed=0):
    """Noisy linear targets. `classes` 0 is a regression."""
    source = torch.Generator().manual_seed(seed)
    x = torch.randn(rows + 40, inputs, generator=source, dtype=torch.float64)
    scores = x @ torch.randn(inputs, classes or 1, generator=source, dtype=torch.float64)
    scores += noise * torch.randn(scores.shape, generator=source, dtype=torch.float64)
    y = scores.argmax(1) if classes else scores[:, 0]
    return Data(Rows(x[:rows], y[:rows]), Rows(x[rows:], y[rows:]), classes)


def train(data, seed=0, model="mlp", **params):
    return fit(data, [Recipe({**SMALL, **params}, seed)], model)[0]


def flat(model):
    """[members, weights]."""
    return torch.cat(
        [x.reshape(len(x), -1).cpu() for stage in model.stages for x in stage.values()], dim=1
    )


def assert_same(a, b, tolerance=1e-10):
    torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance)


def member_seed(recipe):
    return members_of(recipe)[0][1]


def initial_tensors(data, recipe):
    layout = Layout(read(Mlp, recipe.params).slots(data.input_shape, data.outputs))
    return layout.views(layout.initial([member_seed(recipe)], torch.float64, CPU))


def plain_network(data, recipe):
    """An `nn.Sequential` with the starting weights of the recipe's first member."""
    tensors = list(initial_tensors(data, recipe).values())
    layers = []
    for weight, bias in zip(tensors[::2], tensors[1::2], strict=True):
        linear = nn.Linear(*weight.shape[1:], dtype=torch.float64)
        linear.load_state_dict({"weight": weight[0].T, "bias": bias[0]})
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def plain_batches(data, recipe):
    order = BatchOrder([Member(recipe.params, member_seed(recipe))], len(data.train), CPU)
    each = (rows[0] for batches in order.between(0, order.steps) for rows in batches)
    return [(data.train.x[rows], data.train.y[rows]) for rows in each]


def plain_loss(outputs, y):
    if y.is_floating_point():
        return nn.functional.mse_loss(outputs[:, 0], y) / 2
    return nn.functional.cross_entropy(outputs, y)


def plain_flat(network):
    linears = [layer for layer in network if isinstance(layer, nn.Linear)]
    return torch.cat([x for f in linears for x in (f.weight.T.flatten(), f.bias)]).detach()[None]


def plain_training(data, recipe, loss):
    """The weights after Adam or plain SGD on `loss(network, x, y, step)`, flattened."""
    network = plain_network(data, recipe)
    plain = torch.optim.SGD if recipe.params.get("optimizer") == "sgd" else torch.optim.Adam
    optimizer = plain(network.parameters(), recipe.params["lr"])
    for step, (x, y) in enumerate(plain_batches(data, recipe)):
        optimizer.zero_grad()
        loss(network, x, y, step).backward()
        optimizer.step()
    return plain_flat(network)


def pictures(rows=24, size=(8, 8), channels=1, classes=3):
    """Random images, with a second target that has gaps, and some unlabelled ones."""
    source = torch.Generator().manual_seed(0)
    x = torch.rand(rows + 26, channels, *size, generator=source, dtype=torch.float64)
    scores = x.flatten(1)[:, : classes or 1]
    y = scores.argmax(1) if classes else scores[:, 0]
    other = x.flatten(1)[:, 5:6].masked_fill(torch.arange(len(x))[:, None] % 5 == 0, torch.nan)
    train, validation = (Rows(x[p], y[p], other[p]) for p in (slice(rows), slice(rows, -10)))
    return Data(train, validation, classes, unlabelled=x[-10:], auxiliary_classes=(0,))


def regression(x, y):
    return Data(Rows(x, y), Rows(x, y), 0)


def centred(rows=40, inputs=4, scales=None):
    """A regression whose best bias is 0. With `scales`, its Hessian is diag(scales²)."""
    data = problem(classes=0, rows=rows, inputs=inputs, noise=0.3)
    x, y = data.train.x - data.train.x.mean(0), data.train.y - data.train.y.mean()
    if scales is not None:
        x = torch.linalg.qr(x).Q * rows**0.5 * torch.tensor(scales, dtype=x.dtype)
    return regression(x, y)


def ridge(data, penalty=0.0):
    """The minimum of J + Σ penalty·w²/2."""
    x, y = data.train.x, data.train.y
    return torch.linalg.solve(
        x.T @ x / len(x) + penalty * torch.eye(x.shape[1]).to(x), x.T @ y / len(x)
    )


def linear_weights(data, **params):
    """Of a linear model, after full-batch descent that runs to rest."""
    descent = {"optimizer": "sgd", "momentum": 0.8, "lr": 0.2, "max_epochs": 250}
    whole = {"depth": 0, "batch_size": len(data.train), "eval_every": 10**6}
    return train(data, **{**descent, **whole, **params}).model.tensors["layer0.weight"][0, :, 0]


def assert_trains_as(data, params, loss, tolerance=1e-10):
    recipe = Recipe({**SMALL, **params})
    assert_same(flat(fit(data, [recipe])[0].model), plain_training(data, recipe, loss), tolerance)


def log_loss(model, rows):
    return nn.functional.nll_loss(model.predict(rows.x).cpu(), rows.y).item()
