"""Small float64 problems, and short plain PyTorch to compare the stack with."""

import pytest
import torch
from torch import nn

from regmodels import Data, Recipe, Rows, fit
from regmodels.models.layout import Layout
from regmodels.models.mlp import Mlp
from regmodels.settings import read
from regmodels.training.batches import Batching, BatchOrder

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
SMALL = {"width": 8, "depth": 2, "batch_size": 16, "max_epochs": 3, "lr": 0.01}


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
    return torch.cat([x.flatten(1).cpu() for x in model.tensors.values()], dim=1)


def assert_same(a, b, tolerance=1e-10):
    torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance)


def member_seed(recipe):
    return recipe.members[0][1]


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
    order = BatchOrder(read(Batching, recipe.params), len(data.train), [member_seed(recipe)], CPU)
    return [(data.train.x[rows[0]], data.train.y[rows[0]]) for rows in order]


def plain_loss(outputs, y):
    if y.is_floating_point():
        return nn.functional.mse_loss(outputs[:, 0], y) / 2
    return nn.functional.cross_entropy(outputs, y)


def plain_flat(network):
    linears = [layer for layer in network if isinstance(layer, nn.Linear)]
    return torch.cat([x for f in linears for x in (f.weight.T.flatten(), f.bias)]).detach()[None]


def plain_training(data, recipe, loss):
    """The weights after Adam on `loss(network, x, y, step)`, to compare with `flat`."""
    network = plain_network(data, recipe)
    optimizer = torch.optim.Adam(network.parameters(), recipe.params["lr"])
    for step, (x, y) in enumerate(plain_batches(data, recipe)):
        optimizer.zero_grad()
        loss(network, x, y, step).backward()
        optimizer.step()
    return plain_flat(network)
