"""Measurements of what the methods did to a trained model."""

import torch
from torch import Tensor

from regmodels.blend import Blend
from regmodels.data import Rows
from regmodels.ensemble import Ensemble
from regmodels.inputs import for_members
from regmodels.models.mlp import Mlp
from regmodels.models.network import Mode
from regmodels.regularizers.hooks import HookedPass

_CHUNK_ROWS = 256


def zero_weights(model: Ensemble) -> float:
    """Return the share of the weights that are exactly 0."""
    weights = [
        stage[slot.name].flatten() for stage in model.stages for slot in model.layout.weights
    ]
    return (torch.cat(weights) == 0).double().mean().item()


def unused_inputs(model: Ensemble) -> list[int]:
    """List the inputs of an MLP whose weights are 0 in every member."""
    first = torch.cat([stage["layer0.weight"] for stage in model.stages])
    unused, network = (first == 0).all(2).all(0).tolist(), model.network
    embedded = network.embedded if isinstance(network, Mlp) else None
    sources = embedded.sources if embedded else range(len(unused))
    used = {source for source, idle in zip(sources, unused, strict=False) if not idle}
    return sorted(set(sources) - used)


class _CountingPass(HookedPass):
    active = total = 0

    def uses_hook(self, hook: str, place: str) -> bool:
        return hook == "hidden"

    def hidden(self, place: str, h: Tensor) -> Tensor:
        h = super().hidden(place, h)
        if place.startswith("hidden"):
            self.active, self.total = self.active + int(h.count_nonzero()), self.total + h.numel()
        return h


def active_units(model: Ensemble, x: Tensor) -> float:
    """Return the share of the hidden activations that are not 0, on the first rows of `x`."""
    model = model.stacks[0]
    run, x = (
        _CountingPass(model.stages[0], Mode.EVALUATE, model.hooks),
        next(iter(x.split(_CHUNK_ROWS))),
    )
    model.network.forward(for_members(x, next(iter(run.tensors.values()))), run)
    return run.active / max(run.total, 1)


def error_correlation(model: Ensemble, rows: Rows) -> float:
    """Return the mean correlation between the errors of two members.

    It is c/v in an ensemble's error of v/k + (k − 1)·c/k.
    """
    errors = model.task.errors(model.member_predictions(rows.x).double(), rows.y)
    products, count = errors @ errors.T, len(errors)
    shared = (products.sum() - products.trace()) / (count * (count - 1))
    return (shared / (products.trace() / count)).nan_to_num(1).item()


def attacked_predictions(model: Ensemble | Blend, rows: Rows, radius: float) -> Tensor:
    """Predict classes after the fast gradient sign attack on the whole model."""
    parts, start = [], 0
    for inputs in rows.x.split(_CHUNK_ROWS):
        y = rows.y[start : start + len(inputs)]
        start += len(inputs)
        x = inputs.clone().requires_grad_()
        outputs = model.predict(x)
        # The odds against the true class rise with the loss, and their gradient never saturates.
        others = outputs.scatter(1, y[:, None], -torch.inf).logsumexp(1)
        (gradient,) = torch.autograd.grad((others - outputs.gather(1, y[:, None])[:, 0]).sum(), x)
        parts.append(model.predict(inputs + radius * gradient.sign()))
    return torch.cat(parts)
