"""The stepper that trains any network with any regularizers, through autograd."""

import torch
from torch import Tensor

from regmodels.models.layout import Kind, Tensors
from regmodels.models.network import Mode
from regmodels.models.precision import Precision
from regmodels.regularizers.base import Batch, Step
from regmodels.training.stack import Stack
from regmodels.training.steppers.base import EagerStepper


class AutogradStepper(EagerStepper):
    """Differentiates the loss and the penalties. It also runs the penalties' further `Passes`."""

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self._leaves = {name: x.detach() for name, x in stack.tensors.items()}
        gradients = stack.layout.views(self.gradient)
        trained = [slot.name for slot in stack.layout.slots if slot.kind is not Kind.STATISTIC]
        self._trained = [self._leaves[name].requires_grad_() for name in trained]
        self._gradient_views = [gradients[name] for name in trained]

    @staticmethod
    def supports(stack: Stack) -> bool:
        return True

    def backward(self, batch: Batch) -> Tensor:
        stack, run = self.stack, self.stack.training_pass(self._leaves)
        outputs = stack.forward(batch.x, run)
        losses = stack.data.task.losses(outputs, batch.y)
        loss = losses.mean(1)
        step = Step(stack.data, batch, outputs, losses, self._leaves, self, outputs)
        total = sum(stack.hooks.penalties(step, run), start=loss)
        # A sum over members, never a mean: each member's gradient is that of its own loss.
        gradients = torch.autograd.grad(total.sum(), self._trained, materialize_grads=True)
        for view, gradient in zip(self._gradient_views, gradients, strict=True):
            view.copy_(gradient)
        for name, statistic in run.statistics.items():
            stack.tensors[name].copy_(statistic)
        return loss.detach()

    def outputs(self, x: Tensor, mode: Mode = Mode.TRAIN) -> Tensor:
        return self.stack.forward(x, self.stack.training_pass(self._leaves, mode))

    def full_precision_outputs(self, x: Tensor) -> Tensor:
        run = self.stack.training_pass(self._leaves, Mode.SEPARATE)
        run.uses_bfloat16 = False
        with Precision().on(x.device):
            return self.stack.forward(x, run)

    def features(self, x: Tensor, tensors: Tensors | None = None) -> Tensor:
        return self.stack.network.trunk(x, self.stack.training_pass(tensors or self._leaves))
