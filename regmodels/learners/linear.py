"""A fitted linear model."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.models.layout import Tensors
from regmodels.tasks import Task


@dataclass(frozen=True, eq=False)
class Linear:
    """Its `tensors` are `weight` [inputs, outputs] and `bias` [outputs]."""

    task: Task
    tensors: Tensors

    @classmethod
    def mean_of(cls, models: Sequence["Linear"]) -> "Linear":
        """Make the model whose outputs are the mean of these models' outputs."""
        tensors = {}
        for name in ("weight", "bias"):
            tensors[name] = torch.stack([model.tensors[name] for model in models]).mean(0)
        return cls(models[0].task, tensors)

    @property
    def multiplications(self) -> int:
        return self.tensors["weight"].numel()

    def predict(self, x: Tensor) -> Tensor:
        outputs = x @ self.tensors["weight"] + self.tensors["bias"]
        return self.task.link(outputs[None])[0]
