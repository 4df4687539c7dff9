"""A small transformer that reads an image of 8 × 8 as a sequence of its rows."""

import torch
from torch import nn


class RowTransformer(nn.Module):
    def __init__(self, units, heads, outputs):
        super().__init__()
        self.embed = nn.Linear(8, units)
        self.position = nn.Parameter(0.1 * torch.randn(8, units))
        self.block = nn.TransformerEncoderLayer(
            units, heads, 2 * units, dropout=0, activation=nn.GELU(), batch_first=True
        )
        self.out = nn.Linear(units, outputs)

    def forward(self, x):
        return self.out(self.block(self.embed(x.view(-1, 8, 8)) + self.position).mean(1))


def build(params, input_shape, outputs):
    return RowTransformer(params["units"], params["heads"], outputs)
