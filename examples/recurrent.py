"""An LSTM over the rows of an image. torch.func cannot stack it, so it trains one at a time."""

from torch import nn


class RowReader(nn.Module):
    def __init__(self, columns, units, outputs):
        super().__init__()
        self.lstm = nn.LSTM(columns, units, batch_first=True)
        self.out = nn.Linear(units, outputs)

    def forward(self, x):
        states, _ = self.lstm(x.flatten(1, 2))
        return self.out(states[:, -1])


def build(params, input_shape, outputs):
    return RowReader(input_shape[-1], params["units"], outputs)
