"""Train one network at a time, as an expert writes it in PyTorch. Needs only torch.

It has no DataLoader, a fused AdamW, and one read of the device in each epoch.
"""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Rows = tuple[Tensor, Tensor]  # inputs [rows, features] and class numbers [rows]


def mlp(params: dict, features: int, classes: int) -> nn.Module:
    sizes = [features] + [params["width"]] * params["depth"]
    layers = []
    for inputs, units in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, units), nn.ReLU(), nn.Dropout(params["dropout"])]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], classes))


def train(params: dict, rows: Rows, held_out: Rows, classes: int) -> Tensor:
    """Train with early stopping, and return the held-out log-probabilities at the best epoch."""
    x, y = rows
    held_out_x, held_out_y = held_out
    network = mlp(params, x.shape[1], classes).to(x.device)
    weights = [tensor for tensor in network.parameters() if tensor.ndim > 1]
    biases = [tensor for tensor in network.parameters() if tensor.ndim == 1]
    groups = [
        {"params": weights, "weight_decay": params["weight_decay"]},
        {"params": biases, "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, params["lr"], fused=True)

    best_loss = math.inf
    best_outputs = None
    best_epoch = 0
    for epoch in range(params["max_epochs"]):
        network.train()
        for batch in torch.randperm(len(x), device=x.device).split(params["batch_size"]):
            optimizer.zero_grad()
            F.cross_entropy(network(x[batch]), y[batch]).backward()
            optimizer.step()

        network.eval()
        with torch.no_grad():
            outputs = network(held_out_x).log_softmax(1)
        loss = F.nll_loss(outputs, held_out_y).item()
        if best_outputs is None or loss < best_loss:
            best_loss, best_outputs, best_epoch = loss, outputs, epoch
        if epoch - best_epoch >= params["patience"]:
            break
    return best_outputs
