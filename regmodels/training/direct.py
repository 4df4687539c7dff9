"""A plain MLP's gradient, written out. It stands in for autograd in a stack that it suits.

It records no graph, and its products go straight into the stack's flat gradient.
"""

import torch
from torch import Tensor

from regmodels.models.layout import Tensors
from regmodels.models.mlp import Mlp
from regmodels.models.network import Network, Pass
from regmodels.models.products import multiply
from regmodels.regularizers.base import Batch
from regmodels.regularizers.hooks import Hooks
from regmodels.tasks import Task


def suits(network: Network, hooks: Hooks) -> bool:
    return (
        isinstance(network, Mlp)
        and network == Mlp(depth=network.depth, width=network.width)
        and hooks.only_scale_units()
    )


class DirectGradient:
    """`tensors` and `gradients` are views of the stack's rows, weight and bias for each layer."""

    def __init__(self, task: Task, tensors: Tensors, gradients: Tensors) -> None:
        self._task = task
        own, into = list(tensors.values()), list(gradients.values())
        self._weights, self._weight_gradients = own[::2], into[::2]
        self._biases, self._bias_gradients = [b.unsqueeze(1) for b in own[1::2]], into[1::2]

    def __call__(self, batch: Batch, run: Pass) -> Tensor:
        """Write the gradient of each member's mean loss, and return that loss [members]."""
        full = batch.x.dtype
        narrow = torch.Tensor.bfloat16 if run.uses_bfloat16 else _as_it_is
        weights = [narrow(w) for w in self._weights]
        inputs, gates = [narrow(run.inputs(batch.x).flatten(2))], []
        for layer, (w, bias) in enumerate(zip(weights[:-1], self._biases, strict=False)):
            z = multiply(inputs[-1], w).to(full).add_(bias)
            # The factor by which ReLU and the regularizers scale each unit, and its gradient.
            gates.append(run.hidden(f"hidden{layer}", torch.gt(z, 0, out=torch.empty_like(z))))
            inputs.append(narrow(z.mul_(gates[-1])))
        outputs = multiply(inputs[-1], weights[-1]).to(full).add_(self._biases[-1])

        loss, gradient = self._task.loss_and_gradient(outputs, batch.y)
        for layer in reversed(range(len(weights))):
            torch.sum(gradient, 1, out=self._bias_gradients[layer])
            gradient = narrow(gradient)
            multiply(inputs[layer].mT, gradient, out=self._weight_gradients[layer])
            if layer:
                gradient = multiply(gradient, weights[layer].mT).to(full).mul_(gates[layer - 1])
        return loss


def _as_it_is(x: Tensor) -> Tensor:
    return x
