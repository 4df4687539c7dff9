"""A weighted average of different models, and the greedy choice of its weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from regmodels.ensemble import Ensemble
from regmodels.learners.registry import Learned
from regmodels.tasks import Task

_PICKS = 20
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Blend:
    """Averages `models` in the ratio of their `picks`, and calibrates the result.

    The `temperature` was fitted to so many `rows`.
    """

    models: Sequence[Ensemble | Learned]
    picks: Sequence[int]
    temperature: float = 1.0
    rows: int = 1

    @property
    def task(self) -> Task:
        return self.models[0].task

    @property
    def multiplications(self) -> int:
        return sum(model.multiplications for model in self.models)

    def predict(self, x: Tensor) -> Tensor:
        chunks = [x] if torch.compiler.is_exporting() else x.split(_CHUNK_ROWS)
        return torch.cat([self.combine([m.predict(rows) for m in self.models]) for rows in chunks])

    def combine(self, predictions: Sequence[Tensor]) -> Tensor:
        """Turn each model's predictions [rows, outputs] into the blend's."""
        mean = average(self.task, predictions, self.picks)
        return self.task.calibrated(mean, self.temperature, self.rows)


def average(task: Task, predictions: Sequence[Tensor], picks: Sequence[int]) -> Tensor:
    repeated = [own for own, count in zip(predictions, picks, strict=True) for _ in range(count)]
    return task.average(torch.stack(repeated))


def greedy_picks(
    task: Task, predictions: Sequence[Tensor], loss: Callable[[Tensor], float]
) -> list[int]:
    """Add the model that lowers the average's loss most, with repeats (Caruana et al., 2004).

    Return how often each was picked, at the step with the least loss.
    """
    picks, steps = [0] * len(predictions), []
    for _ in range(_PICKS):
        trials = [[*picks[:n], picks[n] + 1, *picks[n + 1 :]] for n in range(len(picks))]
        steps.append(min((loss(average(task, predictions, own)), own) for own in trials))
        picks = steps[-1][1]
    return min(steps, key=lambda step: (round(step[0], 9), sum(step[1])))[1]


def joined(models: Sequence[Ensemble]) -> Ensemble:
    """Make one ensemble of the members of models that have the same params."""
    tensors = {name: torch.cat([m.tensors[name] for m in models]) for name in models[0].tensors}
    return replace(models[0], tensors=tensors)
