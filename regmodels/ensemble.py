"""A trained model: one or more members and the rule that combines them."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from regmodels.architecture import Architecture, family_of, network_of
from regmodels.input_kinds import InputKinds
from regmodels.inputs import OneBatch, for_members
from regmodels.models.layout import Layout, Tensors
from regmodels.models.neighbours import Neighbours
from regmodels.models.network import Mode, Network
from regmodels.models.precision import Precision
from regmodels.randomness import RowSharedRng
from regmodels.regularizers.dropout import DropoutInference
from regmodels.regularizers.hooks import HookedPass, Hooks
from regmodels.settings import Params, read
from regmodels.tasks import Task, resolve_task


def stage_prefix(stage: int) -> str:
    """Return the prefix of the tensor names of a boosting stage."""
    return f"stage{stage}." if stage else ""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Predicts with one or more trained networks.

    It holds only plain values and `tensors` [members, ...], so it can be stored without a pickle.
    """

    model: Architecture
    params: Params
    input_shape: tuple[int, ...]
    task: Task
    tensors: Tensors

    @property
    def classes(self) -> int:
        return self.task.classes

    @functools.cached_property
    def network(self) -> Network:
        kinds = functools.partial(InputKinds.restored, self.tensors)
        network = network_of(self.model, self.params, self.input_shape, self.task.outputs, kinds)
        network.check_saved(self.tensors)
        return network

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(self.network.slots(self.input_shape, self.task.outputs))

    @functools.cached_property
    def stages(self) -> list[Tensors]:
        """The tensors of each boosting stage. Without boosting there is one stage."""
        names = [slot.name for slot in self.layout.slots]
        stages: list[Tensors] = []
        while stage_prefix(len(stages)) + names[0] in self.tensors:
            prefix = stage_prefix(len(stages))
            stages.append({name: self.tensors[prefix + name] for name in names})
        return stages

    @property
    def stacks(self) -> "list[Ensemble]":
        """The whole ensemble, or each member alone if they cannot run as one stack."""
        return self._members if len(self) > 1 and not self.network.stacks else [self]

    @functools.cached_property
    def _members(self) -> "list[Ensemble]":
        return [
            replace(self, tensors={name: x[n : n + 1] for name, x in self.tensors.items()})
            for n in range(len(self))
        ]

    @property
    def _like(self) -> Tensor:
        return self.tensors[self.layout.slots[0].name]

    @functools.cached_property
    def hooks(self) -> Hooks:
        seeds = range(len(self))
        hooks = Hooks(
            self.network, self.layout, [self.params] * len(self), seeds, self._like, RowSharedRng
        )
        hooks.restore(self.tensors)
        return hooks

    def __len__(self) -> int:
        return len(self._like)

    @property
    def multiplications(self) -> int:
        """The number of multiply-adds to predict one row."""
        passes = len(self) * len(self.stages) * (read(DropoutInference, self.params).samples or 1)
        return passes * self.network.multiplications(self.input_shape, self.task.outputs)

    def stage_outputs(self, x: Tensor, mode: Mode = Mode.EVALUATE, draw: int = 0) -> Tensor:
        """Return the outputs [stages, members, rows, outputs]. A member's are their sum."""
        if tuple(x.shape[1:]) != self.input_shape:
            raise ValueError(f"expected rows of shape {self.input_shape}, got {tuple(x.shape[1:])}")
        if len(self.stacks) > 1:
            return torch.cat([stack.stage_outputs(x, mode, draw) for stack in self.stacks], 1)
        # An exported graph takes any number of rows, so it cannot cut them into chunks.
        at_once = self.network.rows_at_once(self.input_shape)
        chunks = [x] if torch.compiler.is_exporting() else x.split(at_once)
        runs = [HookedPass(tensors, mode, self.hooks, draw) for tensors in self.stages]
        with Precision().on(self._like.device):
            parts = (for_members(chunk, self._like) for chunk in chunks)
            each = [torch.stack([self.network.forward(p, run) for run in runs]) for p in parts]
        return torch.cat(each, 2)

    def member_predictions(self, x: Tensor) -> Tensor:
        """Return each member's predictions [members, rows, outputs]."""
        rule = read(DropoutInference, self.params)
        if not rule.samples:
            return self.task.link(self.stage_outputs(x).sum(0))
        drawn = [self.stage_outputs(x, Mode.SAMPLE, draw).sum(0) for draw in range(rule.samples)]
        if rule.dropout_inference == "mc_geometric":
            return self.task.link(torch.stack(drawn).mean(0))
        return self.task.average(torch.stack([self.task.link(outputs) for outputs in drawn]))

    def batch_predictions(self, x: Any) -> Tensor:
        """Return each member's predictions [members, rows, ...] for one batch of a stream."""
        batch: Any = OneBatch(x, self.input_shape)
        return self.member_predictions(batch)

    def predict(self, x: Tensor) -> Tensor:
        """Return the averaged predictions [rows, outputs]: log-probabilities, or values."""
        return self.task.average(self.member_predictions(x))


Model = Ensemble | Neighbours


def restore(
    model: Architecture,
    params: Params,
    input_shape: tuple[int, ...],
    classes: int,
    tensors: Tensors,
    task: Task | None = None,
) -> Model:
    """Rebuild a trained model from its attributes. `task` defaults to that of `classes`."""
    task = resolve_task(classes, task)
    if family_of(model).has_network:
        return Ensemble(model, params, input_shape, task, tensors)
    return Neighbours(params, input_shape, task, tensors)
