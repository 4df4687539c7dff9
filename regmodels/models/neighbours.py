"""Nearest neighbours by the distance between tangent planes (Simard et al., 1993)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from regmodels.data import Data
from regmodels.features.tangents import Encoder, TangentSource, learned_encoder, transform_tangents
from regmodels.models.layout import Tensors
from regmodels.settings import Params, Role, read, setting
from regmodels.tasks import Task

# Tangent distances are computed only to this many rows, the nearest by Euclid.
_CANDIDATES = 100
_CHUNK_ROWS = 32


@dataclass(frozen=True)
class Voting:
    neighbours: int = setting(
        "Training rows that vote, in `model: tangent_knn`",
        default=3,
        role=Role.READOUT,
        at_least=1,
        search=(1, 3, 5, 9),
    )


def tangent_distances(a: Tensor, along_a: Tensor, b: Tensor, along_b: Tensor) -> Tensor:
    """Return the least distances [...] between the tangent planes at `a` and at `b`.

    Points are [..., inputs], and their tangents [..., tangents, inputs].
    """
    gap, moves = (a - b).unsqueeze(-1), torch.cat([along_a, along_b], dim=-2)
    gram = moves @ moves.mT
    # A slight ridge, since two planes can be parallel.
    ridge = 1e-4 * gram.diagonal(dim1=-2, dim2=-1) + 1e-12
    slide = torch.linalg.solve(gram + ridge.diag_embed(), moves @ gap)
    return (gap - moves.mT @ slide).squeeze(-1).norm(dim=-1)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Predicts from the nearest of its stored training rows, with `Ensemble`'s interface."""

    model: ClassVar[str] = "tangent_knn"
    params: Params
    input_shape: tuple[int, ...]
    task: Task
    tensors: Tensors

    @classmethod
    def of(cls, data: Data, params: Params) -> "Neighbours":
        tensors, source = {"x": data.train.x, "y": data.train.y}, read(TangentSource, params)
        if source.tangents == "learned":
            encoder = learned_encoder(data)
            tensors |= {**vars(encoder), "mixes": encoder.mixes(data.train.x, source.tangent_count)}
        return cls(params, data.input_shape, data.task, tensors)

    @property
    def classes(self) -> int:
        return self.task.classes

    @property
    def multiplications(self) -> int:
        return self.tensors["x"].numel()

    def predict(self, x: Tensor) -> Tensor:
        """Return the predictions [rows, outputs] that the neighbours vote for."""
        stored = self.tensors["x"]
        count = min(read(Voting, self.params).neighbours, len(stored))
        nearest = torch.cat(
            [self._nearest(part.to(stored), count) for part in x.split(_CHUNK_ROWS)]
        )
        return self.task.vote(self.task.targets(self.tensors["y"][nearest], stored.dtype))

    def _nearest(self, x: Tensor, count: int) -> Tensor:
        stored, source = self.tensors["x"], read(TangentSource, self.params)
        plain = torch.cdist(x.flatten(1), stored.flatten(1))
        near = plain.topk(min(max(_CANDIDATES, count), len(stored)), largest=False).indices
        if source.tangents == "learned":
            encoder = Encoder(self.tensors["weight"], self.tensors["bias"])
            own, theirs = (
                encoder.tangents(x, source.tangent_count),
                self.tensors["mixes"][near] @ encoder.weight.T,
            )
        else:
            own, theirs = transform_tangents(x), transform_tangents(stored[near])
        distances = tangent_distances(
            x.flatten(1)[:, None], own[:, None].expand_as(theirs), stored[near].flatten(2), theirs
        )
        return near.gather(1, distances.topk(count, largest=False).indices)
