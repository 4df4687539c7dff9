"""A trained model: one or more members and the rule that combines them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.catalogue import NETWORKS
from regmodels.data import log_probabilities
from regmodels.models.layout import Tensors
from regmodels.models.network import Network, Pass
from regmodels.settings import Params, read

_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Plain values and `tensors` [members, ...], so that it can be stored without a pickle."""

    model: str
    params: Params
    input_shape: tuple[int, ...]
    classes: int
    tensors: Tensors

    @property
    def _network(self) -> Network:
        return read(NETWORKS[self.model], self.params)

    @property
    def _like(self) -> Tensor:
        return next(iter(self.tensors.values()))

    def __len__(self) -> int:
        return len(self._like)

    @property
    def multiplications(self) -> int:
        """Multiply-adds to predict one row."""
        return len(self) * self._network.multiplications(self.input_shape, self.classes or 1)

    def member_predictions(self, x: Tensor) -> Tensor:
        """[members, rows, outputs]: log-probabilities, or the predicted value."""
        if tuple(x.shape[1:]) != self.input_shape:
            raise ValueError(f"expected rows of shape {self.input_shape}, got {tuple(x.shape[1:])}")
        network, run = self._network, Pass(self.tensors)
        parts = [
            network.forward(part.to(self._like).expand(len(self), *part.shape), run)
            for part in x.split(_ROWS_AT_ONCE)
        ]
        outputs = torch.cat(parts, dim=1)
        return log_probabilities(outputs) if self.classes else outputs

    def predict(self, x: Tensor) -> Tensor:
        """[rows, outputs]: the log of the members' mean probabilities, or their mean value."""
        members = self.member_predictions(x)
        return members.logsumexp(0) - math.log(len(self)) if self.classes else members.mean(0)
