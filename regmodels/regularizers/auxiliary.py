"""Auxiliary losses on the same trunk: reconstructing the inputs, and predicting other columns."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from regmodels.data import Data
from regmodels.models.layered import HIDDEN_UNITS
from regmodels.models.layers import affine
from regmodels.models.layout import Kind, Slot, affine_slots
from regmodels.models.network import Pass
from regmodels.randomness import Rng
from regmodels.regularizers.base import Regularizer, Step
from regmodels.settings import IN_MEMORY, Cost, Params, Requirement, Span, setting
from regmodels.tasks import task_of

AUXILIARY = Requirement(lambda problem: problem.auxiliary, "data.auxiliary")
# With this as `tie_to`, the auxiliary heads get a trunk of their own, whose names start with TOWER.
TOWERS = "auxiliary"
TOWER = "tower."


def sample_inputs(step: Step, rng: Rng) -> Tensor:
    """Draw a batch from all training inputs, labelled or not. A stream has only its batch."""
    if step.data.train.is_streamed:
        return step.batch.x
    x = step.data.all_inputs
    return x[rng.integers(len(x), step.batch.indices)]


def _head(name: str, own: list[Slot], outputs: int) -> list[Slot]:
    """Describe a second output layer, modelled on the network's own in the last two slots."""
    return affine_slots(name, (own[-2].shape[0], outputs), own[-2].layer, Kind.PLAIN)


@dataclass(frozen=True, eq=False)
class Reconstruction(Regularizer):
    reconstruction: Tensor = setting(
        "Weight of reconstructing the inputs from the last hidden layer",
        off=0.0,
        at_least=0.0,
        search=Span(0.03, 30.0, log=True),
        needs=(HIDDEN_UNITS,),
        formula="J + β·mean((decoder(h) − x)²), over training rows with a target or without",
        advice="With few labels and many unlabelled rows.",
        cost=Cost.HIGH,
        source="Goodfellow et al., 2016, 7.6",
        reads_rows=True,
        passes=1,
        requires=(IN_MEMORY,),
    )

    @classmethod
    def slots(cls, data: Data, own: list[Slot], params: Params) -> list[Slot]:
        return _head("decoder", own, math.prod(data.input_shape))

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        x = sample_inputs(step, rng)
        decoded = affine("decoder", step.passes.features(x), Pass(step.tensors))
        return self.reconstruction * (decoded - x.flatten(2)).square().mean((1, 2))


@dataclass(frozen=True, eq=False)
class Auxiliary(Regularizer):
    auxiliary_weight: Tensor = setting(
        "Weight of predicting the columns in `data.auxiliary`",
        off=0.0,
        at_least=0.0,
        search=Span(0.03, 3.0, log=True),
        needs=(HIDDEN_UNITS,),
        requires=(AUXILIARY,),
        formula="J + β·Σ Jₜ, with a head for each column; gaps add nothing",
        advice="With related outcomes that will not be known when predicting.",
        cost=Cost.HIGH,
        source="Caruana, 1997",
        passes=1,
    )

    @classmethod
    def slots(cls, data: Data, own: list[Slot], params: Params) -> list[Slot]:
        head = _head("auxiliary", own, sum(task_of(c).outputs for c in data.auxiliary_classes))
        if params.get("tie_to") != TOWERS:
            return head
        kinds = {Kind.WEIGHT: Kind.PLAIN}
        return head + [
            replace(s, name=TOWER + s.name, kind=kinds.get(s.kind, s.kind)) for s in own[:-2]
        ]

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        train, tasks = step.data.train, [task_of(c) for c in step.data.auxiliary_classes]
        assert train.auxiliary is not None
        tower = {n.removeprefix(TOWER): x for n, x in step.tensors.items() if n.startswith(TOWER)}
        # The batch's own inputs may be blends of rows, which these targets would not match.
        features = step.passes.features(train.x[step.batch.indices], tower or None)
        heads = affine("auxiliary", features, Pass(step.tensors))
        heads_by_task = heads.split([task.outputs for task in tasks], -1)
        columns = train.auxiliary[step.batch.indices].unbind(-1)
        total = torch.zeros_like(step.losses)
        for task, outputs, y in zip(tasks, heads_by_task, columns, strict=True):
            targets = task.targets(y.nan_to_num(), outputs.dtype)
            total = total + ~y.isnan() * task.losses(outputs, targets)
        return self.auxiliary_weight * total.mean(1)
