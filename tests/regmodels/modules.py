"""Modules such as users write. It needs no pytest."""

import random

import numpy as np
import torch
from torch import nn

from regmodels import UserModel


class Awkward(nn.Module):
    """Buffers of each kind, tied, frozen and unused weights, and one activation used twice."""

    def __init__(self, params, input_shape, outputs):
        super().__init__()
        self.frozen = nn.Linear(input_shape[0], 6).requires_grad_(False)
        self.norm, self.act, self.unused = nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(2, 2)
        self.first, self.second, self.out = nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, outputs)
        self.second.weight = self.first.weight
        self.register_buffer("order", torch.randperm(6))
        self.register_buffer("seen", torch.zeros(()))
        self.register_buffer("ceiling", torch.full((6,), torch.inf))

    def forward(self, x):
        if self.training:
            self.seen = self.seen + len(x)
        h = self.act(self.norm(self.frozen(x)).index_select(1, self.order))
        return self.out(self.second(self.act(self.first(h))).minimum(self.ceiling))


class Branching(Awkward):
    def forward(self, x):
        return super().forward(x if x.sum().item() < 1e9 else -x)


class Attention(nn.Module):
    def __init__(self, params, input_shape, outputs):
        super().__init__()
        self.embed, self.out = nn.Linear(8, 8), nn.LazyLinear(outputs)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.2, activation=nn.GELU())

    def forward(self, x):
        return self.out(self.block(self.embed(x[:, 0]).transpose(0, 1)).mean(0))


class Recurrent(nn.Module):
    def __init__(self, params, input_shape, outputs):
        super().__init__()
        self.lstm, self.out = nn.LSTM(8, 5, batch_first=True), nn.Linear(5, outputs)

    def forward(self, x):
        return self.out(self.lstm(x[:, 0])[0][:, -1])


def convolutional(params, input_shape, outputs):
    layers = [nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Conv2d(4, 4, 3)]
    return nn.Sequential(*layers, nn.Dropout(0.2), nn.Flatten(), nn.Linear(64, outputs))


NOISES = {
    "none": lambda module, h: h,
    "torch": lambda module, h: h + torch.randn_like(h),
    "transposed dropout": lambda module, h: nn.functional.dropout(h.T, 0.5).T,
    "python": lambda module, h: h * random.random(),
    "numpy": lambda module, h: h * np.random.rand(),
    "own torch": lambda module, h: h * torch.rand((), generator=module.torch_source),
    "own numpy": lambda module, h: h * module.numpy_source.random(),
    "unstackable": lambda module, h: h + torch.bernoulli(h.detach().sigmoid()),
    "rare choice": lambda module, h: -h if random.random() < 0.3 else h,
}


class Drawing(nn.Module):
    """Draws noise of its own. Every seed starts it from the same weights."""

    def __init__(self, noise, in_evaluation, input_shape, outputs):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.out = nn.Linear(input_shape[0], 6), nn.Linear(6, outputs)
        self.noise, self.in_evaluation = noise, in_evaluation
        self.torch_source, self.numpy_source = torch.Generator(), np.random.default_rng()

    def forward(self, x):
        h = self.first(x).relu()
        if self.training or self.in_evaluation:
            h = NOISES[self.noise](self, h)
        return self.out(h)


def drawing(noise, in_evaluation=False):
    return UserModel(lambda params, *shapes: Drawing(noise, in_evaluation, *shapes))
