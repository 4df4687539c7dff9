"""What a worker does with a pack. It touches neither the ledger nor MLflow."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels import Data, Ensemble, Fit, History, Recipe, Rows, fit
from sweeps.analysis.metrics import METRICS, Truth, score
from sweeps.records import Curves, Outcome, rank

CURVE_POINTS = 40


@dataclass(frozen=True)
class Workload:
    """What every pack of a sweep shares. It travels once, through Ray's object store."""

    model: str
    metric: str
    classes: int
    train_x: NDArray[np.float32]
    train_y: NDArray[np.int64] | NDArray[np.float64]
    validation_x: NDArray[np.float32]
    validation: Truth
    test_x: NDArray[np.float32]  # its targets stay with the driver
    threads: int
    device: str


@dataclass(frozen=True)
class Pack:
    number: int
    recipes: list[Recipe]
    confirms: bool = False


@dataclass(frozen=True)
class PackResult:
    outcomes: list[Outcome]
    best_weights: bytes | None = None  # from a search: of the best recipe, as safetensors
    test_outputs: Sequence[NDArray[np.float32] | None] = ()  # from a confirmation: for each recipe


class Worker:
    """Lives as long as its process, and keeps the data on its device."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        # The object store's arrays are read-only, and training never writes to them.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            train = Rows(torch.from_numpy(workload.train_x), torch.from_numpy(workload.train_y))
            validation = Rows(
                torch.from_numpy(workload.validation_x), torch.from_numpy(workload.validation.y)
            )
            self._test_x = torch.from_numpy(workload.test_x)
        self._data = Data(train, validation, workload.classes).to(torch.device(workload.device))

    def run(self, pack: Pack) -> PackResult:
        outcomes, models = zip(*self._train(pack.recipes), strict=True)
        if pack.confirms:
            outputs = [model and model.predict(self._test_x).cpu().numpy() for model in models]
            return PackResult(list(outcomes), test_outputs=outputs)
        metric = self._workload.metric
        direction = METRICS[self._workload.validation.task][metric].direction
        ranked = [
            (rank(outcome.scores, metric, direction), index, model)
            for index, (outcome, model) in enumerate(zip(outcomes, models, strict=True))
            if model is not None
        ]
        return PackResult(list(outcomes), _serialize(min(ranked)[2]) if ranked else None)

    def _train(self, recipes: list[Recipe]) -> list[tuple[Outcome, Ensemble | None]]:
        """A pack that raises is halved until the guilty recipe fails alone."""
        try:
            fits = fit(self._data, recipes, self._workload.model, self._workload.device)
            return [self._judge(fitted) for fitted in fits]
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
        if len(recipes) == 1:
            return [(Outcome(state="failed", error=reason), None)]
        half = len(recipes) // 2
        return self._train(recipes[:half]) + self._train(recipes[half:])

    def _judge(self, fitted: Fit) -> tuple[Outcome, Ensemble | None]:
        curves = _thin(fitted.histories[0])
        epochs = sum(history.epochs[-1] for history in fitted.histories)
        if (model := fitted.model) is not None:
            outputs = model.predict(self._data.validation.x).cpu().numpy()
            scores = score(outputs, self._workload.validation)
            if all(map(math.isfinite, scores.values())):
                return Outcome(
                    state="complete",
                    scores=scores,
                    curves=curves,
                    epochs=epochs,
                    multiplications=model.multiplications,
                ), model
        return Outcome(state="diverged", curves=curves, epochs=epochs), None


def _thin(history: History) -> Curves:
    """Evenly spaced evaluations and the kept one, without those that are not finite."""
    spaced = np.linspace(0, len(history.epochs) - 1, CURVE_POINTS - 1).round().astype(int)
    places = np.union1d(spaced, [history.kept])
    places = places[np.isfinite(history.train_loss + history.validation_loss)[places]]
    return Curves(
        epochs=history.epochs[places].tolist(),
        train_loss=[float(f"{x:.5g}") for x in history.train_loss[places]],
        validation_loss=[float(f"{x:.5g}") for x in history.validation_loss[places]],
        kept_epoch=history.epochs[history.kept],
    )


def _serialize(model: Ensemble) -> bytes:
    return safetensors.torch.save(
        {name: x.to("cpu", copy=True).contiguous() for name, x in model.tensors.items()}
    )
