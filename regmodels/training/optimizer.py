"""AdamW and SGD over flat rows, with a learning rate for each member."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam

from regmodels.settings import Need, Role, Span, setting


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

    def __init__(self, members: Sequence[Descent], rows: Tensor) -> None:
        self._lr = rows.new_tensor([member.lr for member in members])
        self._cosine = members[0].schedule == "cosine"

    def rates(self, progress: float) -> Tensor:
        """[members]: the learning rates once this share of the steps is done."""
        return self._lr * ((1 + math.cos(math.pi * progress)) / 2) if self._cosine else self._lr

    def keep(self, members: list[int]) -> None:
        state = {name: x[members] for name, x in vars(self).items() if torch.is_tensor(x)}
        vars(self).update(state)

    @abstractmethod
    def apply(self, rows: Tensor, gradient: Tensor, lr: Tensor) -> None:
        """Update `rows` in place."""


class Sgd(Optimizer):
    def __init__(self, members: Sequence[Descent], rows: Tensor) -> None:
        super().__init__(members, rows)
        self._momentum = rows.new_tensor([[member.momentum] for member in members])
        self._velocity = torch.zeros_like(rows)

    def apply(self, rows: Tensor, gradient: Tensor, lr: Tensor) -> None:
        torch.addcmul(gradient, self._velocity, self._momentum, out=self._velocity)
        rows.addcmul_(self._velocity, lr.unsqueeze(1), value=-1)


class Adam(Optimizer):
    """Adam's step. The decay that makes it AdamW is the `weight_decay` regularizer."""

    BETAS = (0.9, 0.999)
    EPSILON = 1e-8

    def __init__(self, members: Sequence[Descent], rows: Tensor) -> None:
        super().__init__(members, rows)
        self._mean = torch.zeros_like(rows)
        self._square = torch.zeros_like(rows)
        self._direction = torch.zeros_like(rows)
        self._steps = [torch.zeros((), dtype=torch.float32, device=rows.device)]

    def apply(self, rows: Tensor, gradient: Tensor, lr: Tensor) -> None:
        # PyTorch's fused kernel takes one rate, so it steps from zero at rate 1 and we scale that.
        adam(
            [self._direction.zero_()],
            [gradient],
            [self._mean],
            [self._square],
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=self.BETAS[0],
            beta2=self.BETAS[1],
            lr=1.0,
            weight_decay=0.0,
            eps=self.EPSILON,
            maximize=False,
        )
        rows.addcmul_(self._direction, lr.unsqueeze(1))


OPTIMIZERS: dict[str, type[Optimizer]] = {"adamw": Adam, "sgd": Sgd}
