"""The state of the members that are still training. A stepper advances it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.data import Data
from regmodels.inputs import for_members
from regmodels.models.layout import Layout, Tensors
from regmodels.models.network import Mode, Network
from regmodels.models.precision import Precision
from regmodels.randomness import derive
from regmodels.regularizers.base import Batch, Update
from regmodels.regularizers.hooks import HookedPass, Hooks, extra_slots
from regmodels.settings import read
from regmodels.streams import StreamedRows
from regmodels.training.batches import Batches, Batching
from regmodels.training.member import Member
from regmodels.training.optimizer import make_optimizer


def stacks_by_seed(network: Network, data: Data) -> bool:
    """Tell whether the members of a stack have one seed, whichever others are in their pack."""
    return data.train.is_streamed or network.draws_noise or bool(network.stacking_error)


class Stack:
    """Holds the weights, the optimizer and the regularizers of members that train together.

    `weights` is [members, size], and `tensors` are named views of it. The network's own tensors
    come first, then those that regularizers add. Schedules span `horizon` steps.
    """

    def __init__(
        self, network: Network, data: Data, members: Sequence[Member], horizon: int
    ) -> None:
        self.network, self.data, self.horizon, self.steps_done = network, data, horizon, 0
        params, seeds = [member.params for member in members], [member.seed for member in members]
        self.uses_bfloat16 = read(Precision, params[0]).uses_bfloat16
        self.after_steps: Callable[[], None] = lambda: None
        self._folds = [member.fold for member in members]
        self.largest_batch = min(read(Batching, params[0]).batch_size + 1, len(data.train))
        slots = network.slots(data.input_shape, data.outputs)
        self._network_layout = Layout(slots)
        self.layout = Layout(slots + extra_slots(data, slots, params))

        weights = self._initial_weights(members)
        stages = zip(*(member.earlier_stages for member in members), strict=True)
        self._set_weights(weights, [torch.stack(stage) for stage in stages])
        self.optimizer = make_optimizer(params, weights)
        self.hooks = Hooks(network, self.layout, params, seeds, weights)
        if stacks_by_seed(network, data):
            self.hooks.shared_seed = seeds[0]
        self.hooks.start(data, params[0], horizon, weights, self.tensors)
        self._loss_sum, self._rows_seen = weights.new_zeros(len(weights)), 0

    def _initial_weights(self, members: Sequence[Member]) -> Tensor:
        # A later stage of boosting keeps its chain's seed for all but its initial weights.
        seeds = [
            derive(m.seed, len(m.earlier_stages)) if m.earlier_stages else m.seed for m in members
        ]
        weights = self.layout.initial(seeds, self.data.train.x.dtype, self.data.train.x.device)
        self.network.start(self.layout.views(weights), seeds)
        for number, member in enumerate(members):
            if member.initial_weights is not None:
                weights[number, : self._network_layout.used] = member.initial_weights
        return weights

    def _set_weights(self, weights: Tensor, earlier_stages: list[Tensor]) -> None:
        self.weights, self.tensors = weights, self.layout.views(weights)
        self.earlier_stages = earlier_stages
        self._earlier_tensors = [self._network_layout.views(stage) for stage in earlier_stages]

    def keep(self, members: list[int]) -> None:
        """Shrink the stack to the members at these positions. It then needs a new stepper."""
        self._set_weights(self.weights[members], [stage[members] for stage in self.earlier_stages])
        self._folds = [self._folds[member] for member in members]
        self._loss_sum = self._loss_sum[members]
        self.optimizer.keep(members)
        self.hooks.keep(members)

    def load(self, batches: Batches) -> Iterator[Batch]:
        """Yield the training rows of each step. Members on a stream all see the same ones."""
        train, targets = self.data.train, self.data.targets
        if isinstance(train, StreamedRows):
            loaded = train.load(batches.seed, batches.shuffles[0].cpu(), batches.bounds)
            for indices, (x, y) in zip(batches, loaded, strict=True):
                yield Batch(
                    for_members(x, self.weights), targets(y.expand(len(indices), *y.shape)), indices
                )
            return
        yield from map(self.batch_at, batches)

    def batch_at(self, indices: Tensor) -> Batch:
        """Return the training rows at `indices` [members, batch], from data that is in memory."""
        train = self.data.train
        x, y = (
            own.index_select(0, indices.flatten()).unflatten(0, indices.shape)
            for own in (train.x, train.y)
        )
        return Batch(x, self.data.targets(y), indices)

    def next_rates(self, steps: int) -> Tensor:
        """Return the learning rates [steps, members] of the next steps."""
        first = self.steps_done
        return self.optimizer.rates_over(range(first, first + steps), self.horizon)

    def training_pass(self, tensors: Tensors, mode: Mode = Mode.TRAIN) -> HookedPass:
        """Start a forward pass with the current step's random draws, in training's precision."""
        run = HookedPass(tensors, mode, self.hooks, self.steps_done)
        run.uses_bfloat16 = self.uses_bfloat16
        return run

    def forward(self, x: Tensor, run: HookedPass) -> Tensor:
        """Return the network's outputs plus those of any earlier boosting stages."""
        outputs = self.network.forward(x, run)
        for tensors in self._earlier_tensors:
            frozen = HookedPass(tensors, Mode.EVALUATE, self.hooks)
            outputs = outputs + self.network.forward(x, frozen)
        return outputs

    def update(self, gradient: Tensor, lr: Tensor, step: int | Tensor) -> None:
        """Apply the `decay` hooks, the optimizer and the `project` hooks. Overwrites `gradient`."""
        step_sizes = functools.cache(lambda: self.layout.views(self.optimizer.step_sizes(lr)))

        def update_at(place: str) -> Update:
            return Update(step, lr, lambda: step_sizes()[place])

        self.hooks.adjust("decay", self.weights, self.tensors, update_at)
        self.optimizer.apply(self.weights, self.hooks.gradient(gradient), lr)
        self.hooks.adjust("project", self.weights, self.tensors, update_at)

    def record(self, loss: Tensor, rows: int, steps: int = 1) -> None:
        """Count finished steps, which had the mean `loss` [members] over `rows` rows in all."""
        self._loss_sum.add_(loss, alpha=rows)
        self._rows_seen += rows
        self.steps_done += steps
        self.after_steps()

    def state(self) -> list[Any]:
        """Return all that training has changed."""
        counts = self.steps_done, self._loss_sum, self._rows_seen
        return [self.weights, vars(self.optimizer), [b.state for b in self.hooks.bound], counts]

    def restore(self, state: list[Any]) -> None:
        weights, optimizer, regularizers, (self.steps_done, self._loss_sum, self._rows_seen) = state
        self.weights.copy_(weights)
        vars(self.optimizer).update(optimizer)
        for bound, own in zip(self.hooks.bound, regularizers, strict=True):
            bound.regularizer = dataclasses.replace(bound.regularizer, **own)

    def pop_train_loss(self) -> NDArray[np.floating]:
        """Return each member's mean training loss since the last call, without penalties."""
        mean = self._loss_sum.cpu().numpy() / self._rows_seen
        self._loss_sum, self._rows_seen = self._loss_sum.zero_(), 0
        return mean

    def evaluated(self) -> Tensor:
        """Return the network's own flat weights, as they would be kept if training ended now."""
        weights = self.hooks.evaluated(self.weights, self.steps_done - 1)
        return weights[:, : self._network_layout.used]

    def validation_ranges(self) -> list[tuple[int, int]]:
        """Return the first validation row of each member, and how many it has."""
        if not self.data.folds:
            return [(0, len(self.data.validation))] * len(self._folds)
        starts, counts = self.data.folds[1].starts.tolist(), self.data.folds[1].counts.tolist()
        return [(starts[fold], counts[fold]) for fold in self._folds]

    def validation_loss(self) -> Tensor:
        """Return the mean loss [members] of the evaluated weights, each on its own fold."""
        data, rows, weights = self.data, self.data.validation, self.evaluated()
        run = HookedPass(self._network_layout.views(weights), Mode.EVALUATE, self.hooks)
        at_once = self.network.rows_at_once(data.input_shape)
        if isinstance(rows, StreamedRows):
            each = (
                (for_members(x, weights), data.targets(y[None])) for x, y in rows.parts(at_once)
            )
            sums = [data.task.losses(self.forward(x, run), y).sum(1) for x, y in each]
            return torch.stack(sums).sum(0) / len(rows)
        folds = data.folds[1] if data.folds else None
        counts = folds.counts[self._folds] if folds else rows.y.new_full((1,), len(rows))
        longest = int(folds.counts.max()) if folds else len(rows)
        total, counted = weights.new_zeros(len(weights)), weights.new_zeros(len(counts))
        for positions in torch.arange(longest, device=total.device).split(at_once):
            indices = folds.indices(self._folds, positions) if folds else positions.unsqueeze(0)
            x = rows.x[indices].expand(len(weights), -1, *data.input_shape)
            losses = data.task.losses(self.forward(x, run), data.targets(rows.y[indices]))
            shares = positions < counts[:, None]
            shares = shares if rows.weight is None else shares * rows.weight[indices].to(total)
            total += (losses * shares).sum(1)
            counted += shares.sum(1)
        return total / counted
