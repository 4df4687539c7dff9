"""What a worker does with a pack. It touches neither the ledger nor MLflow."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels import Data, Recipe, Rows, fit
from regmodels.ensemble import Model
from sweeps.analysis.metrics import METRICS, Truth
from sweeps.execution.judging import Predicted, judge, predict
from sweeps.records import Outcome, rank

Array = NDArray[Any]


@dataclass(frozen=True)
class Workload:
    """What every pack of a sweep shares. It travels once, through Ray's object store."""

    model: str
    metric: str
    attack: float | None
    classes: int
    auxiliary_classes: tuple[int, ...]
    train: tuple[Array, ...]  # as the fields of `Rows`
    validation: tuple[Array, ...]
    truth: Truth  # of the validation rows
    unlabelled: Array | None
    references: Mapping[str, bytes]  # safetensors
    test_x: Array
    test_y: Array | None  # stays with the driver, unless an attack needs it
    threads: int
    device: str


@dataclass(frozen=True)
class Pack:
    number: int
    recipes: list[Recipe]
    returns: Literal["weights", "test outputs"] = "weights"


@dataclass(frozen=True)
class PackResult:
    outcomes: list[Outcome]
    weights: bytes | None = None  # of the best recipe, as safetensors
    test_outputs: Sequence[Predicted | None] = ()


class Worker:
    """Lives as long as its process, and keeps the data on its device."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._data = Data(
            Rows(*map(self._tensor, workload.train)),
            Rows(*map(self._tensor, workload.validation)),
            workload.classes,
            None if workload.unlabelled is None else self._tensor(workload.unlabelled),
            workload.auxiliary_classes,
            {name: safetensors.torch.load(saved) for name, saved in workload.references.items()},
        )

    def _tensor(self, array: Array) -> torch.Tensor:
        # The object store's arrays are read-only, and training never writes to them.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.from_numpy(array).to(self._workload.device)

    def run(self, pack: Pack) -> PackResult:
        work, trained = self._workload, self._train(pack.recipes)
        outcomes = [outcome for outcome, _ in trained]
        if pack.returns == "test outputs":
            x, y = (
                self._tensor(work.test_x),
                None if work.test_y is None else self._tensor(work.test_y),
            )
            outputs = [
                None if model is None else predict(model, x, y, work.attack) for _, model in trained
            ]
            return PackResult(outcomes, test_outputs=outputs)
        direction = METRICS[work.truth.task][work.metric].direction
        ranked = [
            (rank(outcome.scores, work.metric, direction), index, model)
            for index, (outcome, model) in enumerate(trained)
            if model is not None
        ]
        return PackResult(outcomes, _serialize(min(ranked)[2]) if ranked else None)

    def _train(self, recipes: list[Recipe]) -> list[tuple[Outcome, Model | None]]:
        """A pack that raises is halved until the guilty recipe fails alone."""
        work = self._workload
        try:
            fits = fit(self._data, recipes, work.model, work.device)
            outcomes = [
                judge(each, self._data.validation, work.truth, work.attack) for each in fits
            ]
            return [
                (outcome, each.model if outcome.state == "complete" else None)
                for outcome, each in zip(outcomes, fits, strict=True)
            ]
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
        if len(recipes) == 1:
            return [(Outcome(state="failed", error=reason), None)]
        half = len(recipes) // 2
        return self._train(recipes[:half]) + self._train(recipes[half:])


def _serialize(model: Model) -> bytes:
    return safetensors.torch.save(
        {name: x.to("cpu", copy=True).contiguous() for name, x in model.tensors.items()}
    )
