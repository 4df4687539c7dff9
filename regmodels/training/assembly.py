"""Collecting trained members over the rounds of training, and assembling them into models."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from regmodels.architecture import Architecture
from regmodels.data import Data
from regmodels.ensemble import Ensemble, stage_prefix
from regmodels.models.layout import Layout, Tensors
from regmodels.models.network import NOISE_SEEDS, Network
from regmodels.regularizers.hooks import enabled_regularizers
from regmodels.settings import Params, values_of
from regmodels.training.ensembles import Ensembling
from regmodels.training.member import TrainingResult
from regmodels.training.stopping import EarlyStopping


@dataclass(frozen=True)
class History:
    """Holds one network's losses at each evaluation, up to its stop."""

    epochs: NDArray[np.float64]
    train_loss: NDArray[np.float64]  # the mean over the steps since the evaluation before
    validation_loss: NDArray[np.float64]
    kept: int  # the evaluation whose weights were kept


@dataclass(frozen=True)
class TrainedMember:
    """Holds one member of a model, with flat weights for each boosting stage."""

    seed: int
    stages: tuple[Tensor, ...]
    state: Tensors
    steps: int  # after which its first stage was kept
    is_snapshot: bool = False


@dataclass
class FitState:
    """Tracks one recipe through training, refitting and boosting.

    `members` is empty once any of them has diverged or been pruned.
    """

    params: Params
    members: list[TrainedMember] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def patience(self) -> int | None:
        return values_of(EarlyStopping, "patience", [self.params])[0]

    @property
    def boosting(self) -> int:
        return values_of(Ensembling, "boosting", [self.params])[0]

    def collect(
        self, seeds: Sequence[int], results: Sequence[TrainingResult], patience: int | None
    ) -> list[TrainedMember]:
        """Record the histories, and return the members and snapshots, or none if one diverged."""
        members, diverged = [], False
        for seed, result in zip(seeds, results, strict=True):
            kept = result.checkpoints[patience]
            until = slice(kept.last + 1)
            losses = result.train_loss[until], result.validation_loss[until]
            self.histories.append(History(result.epochs[until], *losses, kept.best))
            if kept.weights is None:
                diverged = True
                continue
            steps = int(result.steps[kept.best])
            members.append(TrainedMember(seed, (kept.weights,), result.state, steps))
            earlier = ((at, flat) for at, flat in result.snapshots.items() if at < steps)
            members += [
                TrainedMember(seed, (flat,), result.state, at, is_snapshot=True)
                for at, flat in earlier
            ]
        return [] if diverged else members


@dataclass(frozen=True)
class ModelBuilder:
    """Assembles the models of recipes that share one network and one dataset."""

    model: Architecture
    network: Network
    data: Data

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout(self.network.slots(self.data.input_shape, self.data.outputs))

    def assemble(self, params: Params, members: Sequence[TrainedMember]) -> Ensemble:
        return self.assemble_all([FitState(params, [*members])])[0]

    def assemble_all(self, states: Sequence[FitState]) -> list[Ensemble]:
        """Assemble the model of each state. Their tensors are views of one copy of all weights."""
        tensors: list[dict[str, Tensor]] = [{} for _ in states]
        for stage in range(max((len(state.members[0].stages) for state in states), default=0)):
            places = [n for n, state in enumerate(states) if len(state.members[0].stages) > stage]
            flat = torch.stack([m.stages[stage] for n in places for m in states[n].members])
            # Padding gives every member the same alignment, on which a product's rounding depends.
            padded = F.pad(flat, (0, self.layout.size - flat.shape[1]))
            sizes = [len(states[n].members) for n in places]
            for name, view in self.layout.views(padded).items():
                key = stage_prefix(stage) + name
                for n, own in zip(places, view.split(sizes), strict=True):
                    tensors[n][key] = own
        shared = functools.cache(self.network.saved)
        return [
            self._model(state.params, state.members, own | shared(len(state.members)))
            for state, own in zip(states, tensors, strict=True)
        ]

    def _model(
        self, params: Params, members: Sequence[TrainedMember], tensors: dict[str, Tensor]
    ) -> Ensemble:
        # A stack's state also covers methods that only other members have on.
        methods = enabled_regularizers([params]) if members[0].state else ()
        own = tuple(f"{method.__name__}/" for method in methods)
        names = [name for name in members[0].state if name.startswith(own)]
        tensors |= {name: torch.stack([member.state[name] for member in members]) for name in names}
        if self.network.draws_in_evaluation:
            tensors[NOISE_SEEDS] = torch.tensor([member.seed for member in members])
        return Ensemble(self.model, params, self.data.input_shape, self.data.task, tensors)
