"""The members that are still training, and one step of them all."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from regmodels.data import Data
from regmodels.models.layout import Kind, Layout, Tensors
from regmodels.models.network import Mode, Network
from regmodels.models.precision import Precision
from regmodels.randomness import derive
from regmodels.regularizers.base import Batch, Step, Update
from regmodels.regularizers.hooks import HookedPass, Hooks, extra_slots
from regmodels.settings import read
from regmodels.training import direct
from regmodels.training.member import Member
from regmodels.training.optimizer import make_optimizer

_EVALUATION_ROWS = 256


class Stack:
    def __init__(self, network: Network, data: Data, members: Sequence[Member], steps: int) -> None:
        self._network, self._data, self._steps, self._step = network, data, steps, 0
        params, seeds = [member.params for member in members], [member.seed for member in members]
        self._folds = [member.fold for member in members]
        self._validation_rows = (
            int(data.folds[1].counts.max()) if data.folds else len(data.validation)
        )
        own = network.slots(data.input_shape, data.outputs)
        self._own, self._layout = Layout(own), Layout(own + extra_slots(data, own, params))

        # A later stage of boosting keeps its chain's seed for all but its first weights.
        fresh = [
            derive(m.seed, len(m.earlier_stages)) if m.earlier_stages else m.seed for m in members
        ]
        rows = self._layout.initial(fresh, data.train.x.dtype, data.train.x.device)
        network.start(self._layout.views(rows), fresh)
        for row, member in zip(rows, members, strict=True):
            if member.initial_weights is not None:
                row[: self._own.used] = member.initial_weights
        self._optimizer = make_optimizer(params, rows)
        self.hooks = Hooks(network, self._layout, params, seeds, rows)
        self.hooks.start(data, params[0], steps, rows, self._layout.views(rows))
        self._halved = read(Precision, params[0]).uses_bfloat16
        self._hold(
            rows,
            [
                torch.stack(stage)
                for stage in zip(*(m.earlier_stages for m in members), strict=True)
            ],
        )

    def _hold(self, rows: Tensor, earlier: list[Tensor]) -> None:
        self._rows, self._earlier = rows, earlier
        self._earlier_tensors = [self._own.views(stage) for stage in earlier]
        self._tensors = self._layout.views(rows)
        self._leaves = {name: x.detach() for name, x in self._tensors.items()}
        self._gradient = torch.zeros_like(rows)
        gradients = self._layout.views(self._gradient)
        trained = [slot.name for slot in self._layout.slots if slot.kind is not Kind.STATISTIC]
        self._trained = [self._leaves[name].requires_grad_() for name in trained]
        self._gradient_views = [gradients[name] for name in trained]
        is_plain = not earlier and direct.suits(self._network, self.hooks)
        self._direct = (
            direct.DirectGradient(self._data.task, self._tensors, gradients) if is_plain else None
        )

    def keep(self, members: list[int]) -> None:
        """Shrink the stack to the members at these places."""
        self._hold(self._rows[members], [stage[members] for stage in self._earlier])
        self._folds = [self._folds[member] for member in members]
        self._optimizer.keep(members)
        self.hooks.keep(members)

    def step(self, rows: Tensor, step: int) -> Tensor:
        """Train on `rows` [members, batch]. Returns the loss [members], without penalties."""
        self._step, train, flat = step, self._data.train, rows.flatten()
        x = train.x.index_select(0, flat).unflatten(0, rows.shape)
        y = self._data.targets(train.y.index_select(0, flat).view(rows.shape))
        batch = self.hooks.batch(Batch(x, y, rows), step)

        loss = (self._direct or self._autograd)(batch, self._pass(self._leaves, Mode.TRAIN))
        self._update(self._optimizer.rates(step, self._steps))
        return loss

    def _pass(self, tensors: Tensors, mode: Mode) -> HookedPass:
        run = HookedPass(tensors, mode, self.hooks, self._step)
        run.uses_bfloat16 = self._halved
        return run

    def _autograd(self, batch: Batch, run: HookedPass) -> Tensor:
        """Write the gradient and the running statistics, and return the loss [members]."""
        outputs = self._forward(batch.x, run)
        losses = self._data.task.losses(outputs, batch.y)
        loss = losses.mean(1)
        seen = Step(self._data, batch, outputs, losses, self._leaves, self, outputs)
        total = sum(self.hooks.penalties(seen, run), start=loss)
        # A sum over members, never a mean: each member's gradient is that of its own loss.
        gradients = torch.autograd.grad(total.sum(), self._trained, materialize_grads=True)
        for view, gradient in zip(self._gradient_views, gradients, strict=True):
            view.copy_(gradient)
        for name, statistic in run.statistics.items():
            self._tensors[name].copy_(statistic)
        return loss.detach()

    def _update(self, lr: Tensor) -> None:
        reaches = functools.cache(lambda: self._layout.views(self._optimizer.step_sizes(lr)))

        def update(place: str) -> Update:
            return Update(self._step, lr, lambda: reaches()[place])

        self.hooks.adjust("decay", self._rows, self._tensors, update)
        self._optimizer.apply(self._rows, self._gradient, lr)
        self.hooks.adjust("project", self._rows, self._tensors, update)

    def _forward(self, x: Tensor, run: HookedPass) -> Tensor:
        outputs = self._network.forward(x, run)
        for tensors in self._earlier_tensors:
            outputs = outputs + self._network.forward(
                x, HookedPass(tensors, Mode.EVALUATE, self.hooks)
            )
        return outputs

    def outputs(self, x: Tensor, mode: Mode = Mode.TRAIN) -> Tensor:
        return self._forward(x, self._pass(self._leaves, mode))

    def full_precision_outputs(self, x: Tensor) -> Tensor:
        with Precision().on(x.device):
            return self._forward(x, HookedPass(self._leaves, Mode.SEPARATE, self.hooks, self._step))

    def features(self, x: Tensor, tensors: Tensors | None = None) -> Tensor:
        return self._network.trunk(x, self._pass(tensors or self._leaves, Mode.TRAIN))

    def evaluated(self) -> Tensor:
        """[members, size]: the network's own weights, as they would be kept now."""
        return self.hooks.evaluated(self._rows, self._step)[:, : self._own.used]

    def validation_loss(self, weights: Tensor) -> Tensor:
        """[members]: the mean loss of `weights`, each on the rows of its own fold if it has one."""
        run, rows = (
            HookedPass(self._own.views(weights), Mode.EVALUATE, self.hooks),
            self._data.validation,
        )
        spans = self._data.folds[1] if self._data.folds else None
        counts = spans.counts[self._folds] if spans else rows.y.new_full((1,), len(rows))
        total = weights.new_zeros(len(weights))
        for places in torch.arange(self._validation_rows, device=total.device).split(
            _EVALUATION_ROWS
        ):
            own = spans.indices(self._folds, places) if spans else places.unsqueeze(0)
            x = rows.x[own].expand(len(weights), -1, *self._data.input_shape)
            losses = self._data.task.losses(self._forward(x, run), self._data.targets(rows.y[own]))
            total += (losses * (places < counts[:, None])).sum(1)
        return total / counts
