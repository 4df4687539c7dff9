"""AdamW and SGD on flat weights, with a learning rate for each member."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.settings import Cost, Need, Params, Role, Span, read, setting, values_of
from regmodels.torch_internals import adam_direction
from regmodels.training.ensembles import Ensembling


@dataclass(frozen=True)
class OptimizerSettings:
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
    adam_beta2: float = setting(
        "Decay of Adam's mean of the squared gradients",
        default=0.999,
        role=Role.SHAPE,
        above=0.0,
        below=1.0,
        search=(0.95, 0.999),
        needs=(Need("optimizer", lambda name: name == "adamw", "optimizer is adamw"),),
        listed=False,
    )
    schedule: str = setting(
        "Learning rate over time; cosine falls to 0 at max_epochs",
        default="constant",
        role=Role.SHAPE,
        choices=("constant", "cosine"),
        search=("constant", "cosine"),
    )


@dataclass(frozen=True)
class Warmup:
    warmup: float = setting(
        "Share of `max_epochs` over which the learning rate rises from 0",
        off=0.0,
        at_least=0.0,
        at_most=1.0,
        search=Span(0.0, 0.5),
        formula="the scheduled rate times min(1, t/T), in step t of T that warm up",
        advice="In transformers, and in fine-tuning with a new output layer.",
        cost=Cost.SLIGHT,
        source="Goyal et al., 2017",
        by_name_only=True,
    )


class Optimizer(ABC):
    """Updates `weights` [members, size]. Every tensor attribute leads with the member axis."""

    def __init__(self, params: Sequence[Params], weights: Tensor) -> None:
        self._lr = weights.new_tensor(values_of(OptimizerSettings, "lr", params))
        self._cosine = read(OptimizerSettings, params[0]).schedule == "cosine"
        cycles = values_of(Ensembling, "snapshots", params)
        self._cycles = torch.tensor(cycles, device=weights.device) if max(cycles) > 1 else None
        warmups = values_of(Warmup, "warmup", params)
        self._warmup = weights.new_tensor(warmups) if any(warmups) else None

    def rates_over(self, steps: range, horizon: int) -> Tensor:
        """Return the learning rates [steps, members], for schedules that span `horizon` steps."""
        shares = [(1 + math.cos(math.pi * n / horizon)) / 2 if self._cosine else 1 for n in steps]
        lr = self._lr.new_tensor(shares)[:, None] * self._lr
        numbers = torch.arange(steps.start, steps.stop, device=lr.device)[:, None]
        if self._cycles is not None:
            progress = (numbers * self._cycles % horizon).to(lr) / horizon
            lr = torch.where(self._cycles > 1, self._lr * (1 + (math.pi * progress).cos()) / 2, lr)
        if self._warmup is not None:
            lr = lr * ((numbers + 1) / (self._warmup * horizon)).clamp_(max=1)
        return lr

    def count(self, steps: int) -> None:  # noqa: B027
        """Note that the weights have been updated so many more times."""

    def keep(self, members: list[int]) -> None:
        state = {name: x[members] for name, x in vars(self).items() if torch.is_tensor(x)}
        vars(self).update(state)

    @abstractmethod
    def apply(self, weights: Tensor, gradient: Tensor, lr: Tensor) -> None:
        """Update `weights` in place. It may overwrite `gradient`."""

    @abstractmethod
    def step_sizes(self, lr: Tensor) -> Tensor:
        """Return how far a steady gradient of 1 moves each weight in one step, [members, size]."""


class Sgd(Optimizer):
    def __init__(self, params: Sequence[Params], weights: Tensor) -> None:
        super().__init__(params, weights)
        momentum = values_of(OptimizerSettings, "momentum", params)
        self.momentum = weights.new_tensor(momentum).unsqueeze(1)
        self.velocity = torch.zeros_like(weights)

    def apply(self, weights: Tensor, gradient: Tensor, lr: Tensor) -> None:
        torch.addcmul(gradient, self.velocity, self.momentum, out=self.velocity)
        weights.addcmul_(self.velocity, lr.unsqueeze(1), value=-1)

    def step_sizes(self, lr: Tensor) -> Tensor:
        return (lr.unsqueeze(1) / (1 - self.momentum)).expand_as(self.velocity)


class Adam(Optimizer):
    """Takes Adam's step. The decay that makes it AdamW is the `weight_decay` regularizer."""

    EPSILON = 1e-8

    def __init__(self, params: Sequence[Params], weights: Tensor) -> None:
        super().__init__(params, weights)
        self.betas = 0.9, read(OptimizerSettings, params[0]).adam_beta2
        self.mean = torch.zeros_like(weights)
        self.square = torch.zeros_like(weights)
        self._steps = [torch.zeros((), dtype=torch.float32, device=weights.device)]

    def count(self, steps: int) -> None:
        self._steps[0] += steps

    def apply(self, weights: Tensor, gradient: Tensor, lr: Tensor) -> None:
        self.count(1)
        adam_direction(gradient, self.mean, self.square, self._steps, self.betas, self.EPSILON)
        weights.addcmul_(gradient, lr.unsqueeze(1))

    def step_sizes(self, lr: Tensor) -> Tensor:
        correction = 1 - self.betas[1] ** self._steps[0].to(lr)
        return lr.unsqueeze(1) / (self.square / correction).sqrt_().add_(self.EPSILON)


def make_optimizer(params: Sequence[Params], weights: Tensor) -> Optimizer:
    return {"adamw": Adam, "sgd": Sgd}[read(OptimizerSettings, params[0]).optimizer](
        params, weights
    )
