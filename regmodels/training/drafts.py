"""Models in the making: the members that each round of training has given them so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.architecture import Architecture
from regmodels.data import Data
from regmodels.ensemble import Ensemble, stage_prefix
from regmodels.models.layout import Layout, Tensors
from regmodels.models.network import Network
from regmodels.regularizers.hooks import switched_on
from regmodels.settings import Params, read
from regmodels.training.member import Trace
from regmodels.training.stopping import EarlyStopping


@dataclass(frozen=True)
class History:
    """One network's losses at each evaluation, up to its stop."""

    epochs: NDArray[np.float64]
    train_loss: NDArray[np.float64]  # the mean over the steps since the evaluation before
    validation_loss: NDArray[np.float64]
    kept: int  # the evaluation whose weights were kept


@dataclass(frozen=True)
class Part:
    """One member of a model: a flat row for each stage of boosting."""

    seed: int
    stages: tuple[Tensor, ...]
    state: Tensors
    steps: int  # after which its first stage was kept
    is_snapshot: bool = False


@dataclass
class Draft:
    """`parts` is empty once any member has diverged or been pruned."""

    params: Params
    parts: list[Part] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def patience(self) -> int | None:
        return read(EarlyStopping, self.params).patience

    def read_off(
        self, seeds: Sequence[int], traces: Sequence[Trace], patience: int | None
    ) -> list[Part]:
        """Note these trainings' histories, and return what they kept, each with its snapshots."""
        parts, diverged = [], False
        for seed, trace in zip(seeds, traces, strict=True):
            kept = trace.kept[patience]
            until = slice(kept.last + 1)
            losses = trace.train_loss[until], trace.validation_loss[until]
            self.histories.append(History(trace.epochs[until], *losses, kept.best))
            if kept.row is None:
                diverged = True
                continue
            steps = int(trace.steps[kept.best])
            parts.append(Part(seed, (kept.row,), trace.state, steps))
            earlier = ((at, row) for at, row in trace.snapshots.items() if at < steps)
            parts += [Part(seed, (row,), trace.state, at, is_snapshot=True) for at, row in earlier]
        return [] if diverged else parts


@dataclass(frozen=True)
class Workbench:
    """What all drafts of one shape share."""

    model: Architecture
    network: Network
    data: Data

    @property
    def layout(self) -> Layout:
        return Layout(self.network.slots(self.data.input_shape, self.data.outputs))

    def assemble(self, params: Params, parts: Sequence[Part]) -> Ensemble:
        tensors, layout = dict[str, Tensor](), self.layout
        for stage, rows in enumerate(zip(*(part.stages for part in parts), strict=True)):
            views = layout.views(torch.stack(rows))
            tensors |= {stage_prefix(stage) + name: view for name, view in views.items()}
        # A stack's state also covers methods that only other members have on.
        own = tuple(f"{method.__name__}/" for method in switched_on([params]))
        names = [name for name in parts[0].state if name.startswith(own)]
        tensors |= {name: torch.stack([part.state[name] for part in parts]) for name in names}
        return Ensemble(self.model, params, self.data.input_shape, self.data.classes, tensors)
