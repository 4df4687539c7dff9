"""AdamW and SGD over flat rows, with a learning rate for each member."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.settings import Need, Params, Role, Span, read, setting
from regmodels.training.ensembles import Ensembling


@dataclass(frozen=True)
class Descent:
    optimizer: str = setting(
        "Update rule",
        default="adamw",
        role=Role.SHAPE,
        choices=("adamw", "sgd"),
        search=("adamw", "sgd"),
    )
    lr: float = setting("Learning rate", default=1e-3, above=0.0, search=Span(3e-4, 3e-2, log=True))
    momentum: float = setting(
        "Momentum of SGD",
        default=0.9,
        at_least=0.0,
        below=1.0,
        search=Span(0.5, 0.99),
        needs=(Need("optimizer", lambda name: name == "sgd", "optimizer is sgd"),),
    )
    schedule: str = setting(
        "Learning rate over time; cosine falls to 0 at max_epochs",
        default="constant",
        role=Role.SHAPE,
        choices=("constant", "cosine"),
        search=("constant", "cosine"),
    )


class Optimizer(ABC):
    """Updates `rows` [members, size]. Every tensor attribute leads with the member axis."""

    def __init__(self, params: Sequence[Params], rows: Tensor) -> None:
        self._lr = rows.new_tensor([read(Descent, each).lr for each in params])
        self._cosine = read(Descent, params[0]).schedule == "cosine"
        cycles = [read(Ensembling, each).snapshots for each in params]
        self._cycles = torch.tensor(cycles, device=rows.device) if max(cycles) > 1 else None

    def rates(self, step: int, steps: int) -> Tensor:
        """[members]."""
        lr = self._lr * ((1 + math.cos(math.pi * step / steps)) / 2) if self._cosine else self._lr
        if self._cycles is None:
            return lr
        progress = (step * self._cycles % steps).to(lr) / steps
        return torch.where(self._cycles > 1, self._lr * (1 + (math.pi * progress).cos()) / 2, lr)

    def keep(self, members: list[int]) -> None:
        state = {name: x[members] for name, x in vars(self).items() if torch.is_tensor(x)}
        vars(self).update(state)

    @abstractmethod
    def apply(self, rows: Tensor, gradient: Tensor, lr: Tensor) -> None:
        """Update `rows` in place. It may overwrite `gradient`."""

    @abstractmethod
    def reach(self, lr: Tensor) -> Tensor:
        """[members, size]: how far a steady gradient of 1 moves each weight in one step."""


class Sgd(Optimizer):
    def __init__(self, params: Sequence[Params], rows: Tensor) -> None:
        super().__init__(params, rows)
        self._momentum = rows.new_tensor([[read(Descent, each).momentum] for each in params])
        self._velocity = torch.zeros_like(rows)

    def apply(self, rows: Tensor, gradient: Tensor, lr: Tensor) -> None:
        torch.addcmul(gradient, self._velocity, self._momentum, out=self._velocity)
        rows.addcmul_(self._velocity, lr.unsqueeze(1), value=-1)

    def reach(self, lr: Tensor) -> Tensor:
        return (lr.unsqueeze(1) / (1 - self._momentum)).expand_as(self._velocity)


class Adam(Optimizer):
    """Adam's step. The decay that makes it AdamW is the `weight_decay` regularizer."""

    BETAS = (0.9, 0.999)
    EPSILON = 1e-8

    def __init__(self, params: Sequence[Params], rows: Tensor) -> None:
        super().__init__(params, rows)
        self._mean = torch.zeros_like(rows)
        self._square = torch.zeros_like(rows)
        self._steps = [torch.zeros((), dtype=torch.float32, device=rows.device)]

    def apply(self, rows: Tensor, gradient: Tensor, lr: Tensor) -> None:
        # PyTorch's fused kernel takes one rate. With a rate and a decay of 1 it forgets the tensor
        # that it updates, and leaves the bare step there: in the gradient's place, to save memory.
        self._steps[0] += 1
        torch._fused_adamw_(
            [gradient],
            [gradient],
            [self._mean],
            [self._square],
            [],
            self._steps,
            lr=1.0,
            beta1=self.BETAS[0],
            beta2=self.BETAS[1],
            weight_decay=1.0,
            eps=self.EPSILON,
            amsgrad=False,
            maximize=False,
        )
        rows.addcmul_(gradient, lr.unsqueeze(1))

    def reach(self, lr: Tensor) -> Tensor:
        correction = 1 - self.BETAS[1] ** self._steps[0].to(lr)
        return lr.unsqueeze(1) / (self._square / correction).sqrt_().add_(self.EPSILON)


def make_optimizer(params: Sequence[Params], rows: Tensor) -> Optimizer:
    return {"adamw": Adam, "sgd": Sgd}[read(Descent, params[0]).optimizer](params, rows)
