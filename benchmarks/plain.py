"""One network at a time, as an expert writes it in PyTorch. Needs only torch.

It has no DataLoader, a fused AdamW, and one read of the device in each epoch.
"""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Rows = tuple[Tensor, Tensor]


def mlp(params: dict, shape: tuple[int, ...], classes: int) -> nn.Module:
    sizes = [math.prod(shape), *[params["width"]] * params["depth"]]
    layers = [nn.Flatten()] if len(shape) > 1 else []
    for inputs, units in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, units), nn.ReLU(), nn.Dropout(params["dropout"])]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], classes))


def cnn(params: dict, shape: tuple[int, ...], classes: int) -> nn.Module:
    """As `model: cnn`, for square images."""
    (inputs, side, _), layers = shape, []
    for _ in range(params["depth"]):
        layers += [nn.Conv2d(inputs, inputs := params["channels"], 3, padding=1), nn.ReLU()]
        if side >= 8:
            layers, side = [*layers, nn.MaxPool2d(2)], side // 2
        layers.append(nn.Dropout(params["dropout"]))
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(inputs * side**2, classes))
    return network.to(memory_format=torch.channels_last)


def train(params: dict, rows: Rows, held_out: Rows, classes: int) -> tuple[Tensor, int]:
    """The held-out log-probabilities at the best epoch, and the epochs that were run."""
    (x, y), build = rows, cnn if "channels" in params else mlp
    network = build(params, tuple(x.shape[1:]), classes).to(x.device)
    groups = [
        {
            "params": [p for p in network.parameters() if (p.ndim > 1) == decays],
            "weight_decay": params["weight_decay"] * decays,
        }
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, params["lr"], fused=True)
    lowest, best, waited = math.inf, None, 0
    for epoch in range(1, params["max_epochs"] + 1):  # noqa: B007
        network.train()
        for batch in torch.randperm(len(x), device=x.device).split(params["batch_size"]):
            optimizer.zero_grad()
            F.cross_entropy(network(x[batch]), y[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            outputs = torch.cat([*map(network.eval(), held_out[0].split(512))]).log_softmax(1)
        waited += 1
        if (loss := F.nll_loss(outputs, held_out[1]).item()) < lowest or best is None:
            lowest, best, waited = loss, outputs, 0
        if waited >= params["patience"]:
            break
    return best, epoch
