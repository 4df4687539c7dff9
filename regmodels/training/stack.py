"""The members that are still training, and one step of them all."""

from collections.abc import Sequence

import torch
from torch import Tensor

from regmodels.data import Data, row_losses
from regmodels.models.layout import Layout
from regmodels.models.network import Network, Pass
from regmodels.regularizers.base import Batch, Step, Update
from regmodels.regularizers.hooks import HookedPass, Hooks
from regmodels.settings import Params, read
from regmodels.training.optimizer import OPTIMIZERS, Descent

_EVALUATION_ROWS = 256


class Stack:
    def __init__(
        self,
        network: Network,
        layout: Layout,
        data: Data,
        params: Sequence[Params],
        seeds: Sequence[int],
    ) -> None:
        self._network, self._layout, self._data = network, layout, data
        self._hold(layout.initial(seeds, data.train.x.dtype, data.train.x.device))
        descents = [read(Descent, p) for p in params]
        self._optimizer = OPTIMIZERS[descents[0].optimizer](descents, self.rows)
        self._hooks = Hooks(network, layout, params, seeds, self.rows)

    def _hold(self, rows: Tensor) -> None:
        self.rows = rows
        self._tensors = self._layout.views(rows)
        self._leaves = {name: x.detach().requires_grad_() for name, x in self._tensors.items()}
        self._gradient = torch.zeros_like(rows)
        self._gradient_views = list(self._layout.views(self._gradient).values())

    def keep(self, members: list[int]) -> None:
        """Shrink the stack to the members at these places."""
        self._hold(self.rows[members])
        self._optimizer.keep(members)
        self._hooks.keep(members)

    def step(self, rows: Tensor, step: int, steps: int) -> Tensor:
        """Train on `rows` [members, batch]. Returns the loss [members], without penalties."""
        train, flat = self._data.train, rows.flatten()
        x = train.x.index_select(0, flat).unflatten(0, rows.shape)
        y = self._data.targets(train.y.index_select(0, flat).view(rows.shape))
        batch = self._hooks.batch(Batch(x, y), step)

        outputs = self._network.forward(batch.x, HookedPass(self._leaves, self._hooks, step))
        losses = row_losses(outputs, batch.y)
        loss = losses.mean(1)
        total = sum(self._hooks.penalties(Step(batch, outputs, losses), step), start=loss)
        # A sum over members, never a mean: each member's gradient is that of its own loss.
        gradients = torch.autograd.grad(total.sum(), list(self._leaves.values()))

        for view, gradient in zip(self._gradient_views, gradients, strict=True):
            view.copy_(gradient)
        update = Update(self._optimizer.rates(step / steps))
        self._hooks.adjust("decay", self._tensors, update)
        self._optimizer.apply(self.rows, self._gradient, update.lr)
        self._hooks.adjust("project", self._tensors, update)
        return loss.detach()

    def validation_loss(self) -> Tensor:
        """[members]."""
        rows, run = self._data.validation, Pass(self._tensors)
        total = self.rows.new_zeros(len(self.rows))
        for x, y in zip(
            rows.x.split(_EVALUATION_ROWS), rows.y.split(_EVALUATION_ROWS), strict=True
        ):
            outputs = self._network.forward(x.expand(len(self.rows), *x.shape), run)
            total += row_losses(outputs, self._data.targets(y).unsqueeze(0)).sum(1)
        return total / len(rows)
