"""The stepper for linear layers with ReLU between them, whose gradient is written out by hand."""

import torch
from torch import Tensor

from regmodels.models.embedding import WrittenOutEmbedding
from regmodels.models.products import multiply
from regmodels.regularizers.base import Batch
from regmodels.training.stack import Stack
from regmodels.training.steppers.base import EagerStepper


class ManualStepper(EagerStepper):
    """Saves autograd's overhead: it records no graph, and writes straight into the gradient."""

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        chain = stack.network.chain
        assert chain
        self._embedding, self._places = chain.embedding, chain.rectified_places or []
        self._gradients = stack.layout.views(self.gradient)
        names = [f"{layer}.{part}" for layer in chain.linears for part in ("weight", "bias")]
        tensors, gradients = ([own[x] for x in names] for own in (stack.tensors, self._gradients))
        self._weights, self._biases = tensors[::2], [bias.unsqueeze(1) for bias in tensors[1::2]]
        self._weight_gradients, self._bias_gradients = gradients[::2], gradients[1::2]

    @staticmethod
    def supports(stack: Stack) -> bool:
        return (
            (chain := stack.network.chain) is not None
            and chain.rectified_places is not None
            and not (chain.embedding and chain.embedding.kinds.rare_levels)
            and not stack.earlier_stages
            and stack.hooks.only_scale_units()
        )

    def backward(self, batch: Batch) -> Tensor:
        run, dtype = self.stack.training_pass(self.stack.tensors), batch.x.dtype
        cast = torch.Tensor.bfloat16 if run.uses_bfloat16 else _identity
        weights = [cast(w) for w in self._weights]
        x = run.inputs(batch.x)
        embedded = self._embedding and WrittenOutEmbedding(self._embedding, x, run.tensors)
        inputs, gates = [cast(run.features(embedded.features if embedded else x).flatten(2))], []
        for place, w, bias in zip(self._places, weights, self._biases, strict=False):
            z = multiply(inputs[-1], w).to(dtype).add_(bias)
            # The factor by which ReLU and the regularizers scale each unit, and its gradient.
            gates.append(run.hidden(place, torch.gt(z, 0, out=torch.empty_like(z))))
            inputs.append(cast(z.mul_(gates[-1])))
        outputs = multiply(inputs[-1], weights[-1]).to(dtype).add_(self._biases[-1])

        loss, gradient = self.stack.data.task.loss_and_gradient(outputs, batch.y)
        for layer in reversed(range(len(weights))):
            torch.sum(gradient, 1, out=self._bias_gradients[layer])
            gradient = cast(gradient)
            multiply(inputs[layer].mT, gradient, out=self._weight_gradients[layer])
            if layer:
                gradient = multiply(gradient, weights[layer].mT).to(dtype).mul_(gates[layer - 1])
        if embedded:
            # The regularizers scale the gradient as they scaled the features.
            gradient = run.features(multiply(gradient, weights[0].mT).to(dtype))
            embedded.backward(gradient, self._gradients)
        return loss


def _identity(x: Tensor) -> Tensor:
    return x
