"""From a trained model to its outcome: scores, thinned curves, and what its methods did."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels import Fit, History, Rows, inspection
from regmodels.ensemble import Ensemble, Model
from regmodels.training.halving import Halving
from sweeps.analysis.metrics import Truth, mean_scores, score
from sweeps.records import SPARSE_UNITS, Curves, Measures, Outcome, Scores

CURVE_POINTS = 40


@dataclass(frozen=True)
class Predicted:
    """Outputs [rows, outputs], as they are and under attack."""

    plain: NDArray[np.float32]
    attacked: NDArray[np.float32] | None

    def scores(self, truth: Truth) -> Scores | None:
        """None if any is not finite."""
        if not np.isfinite(self.plain).all():
            return None
        scores = score(self.plain, truth, self.attacked)
        return scores if all(map(math.isfinite, scores.values())) else None


def predict(
    model: Model, x: torch.Tensor, y: torch.Tensor | None, attack: float | None
) -> Predicted:
    """Only an attack needs the targets `y`."""
    attacked = None
    if attack is not None and y is not None and isinstance(model, Ensemble):
        attacked = inspection.attacked_predictions(model, Rows(x, y), attack).cpu().numpy()
    return Predicted(model.predict(x).cpu().numpy(), attacked)


def judge(fitted: Fit, validation: Rows, truth: Truth, attack: float | None) -> Outcome:
    curves = _thin(fitted.histories[0]) if fitted.histories else None
    epochs, model = sum(history.epochs[-1] for history in fitted.histories), fitted.model
    if model is None or not (
        scores := predict(model, validation.x, validation.y, attack).scores(truth)
    ):
        return Outcome(state="diverged", curves=curves, epochs=epochs)
    return Outcome(
        state="complete",
        scores=scores,
        curves=curves,
        epochs=epochs,
        multiplications=model.multiplications,
        measures=_measure(model, validation) if isinstance(model, Ensemble) else Measures(),
        notes=fitted.notes,
    )


def with_rungs(outcome: Outcome, halving: Halving, recipe: int) -> Outcome:
    pruned = {"state": "pruned", "scores": {}} if recipe in halving.pruned else {}
    return outcome.model_copy(update={"rungs": halving.scores.get(recipe, []), **pruned})


def mean_outcome(folds: Sequence[Outcome]) -> Outcome:
    """Mean scores, with the first fold's curves. One fold that diverged spoils the trial."""
    first = next((fold for fold in folds if fold.state != "complete"), folds[0])
    scores = mean_scores([fold.scores for fold in folds]) if first.state == "complete" else {}
    measures = first.measures.model_copy(
        update={"unused_inputs": []}
    )  # each fold has its own inputs
    epochs = sum(fold.epochs for fold in folds)
    return first.model_copy(update={"scores": scores, "epochs": epochs, "measures": measures})


def _measure(model: Ensemble, rows: Rows) -> Measures:
    """For the methods that the sweep names, on or off, so that the baseline has figures too."""
    named = {key.partition(".")[0] for key in model.params}
    l1 = "l1" in named
    return Measures(
        zero_weights=inspection.zero_weights(model) if l1 else None,
        unused_inputs=inspection.unused_inputs(model) if l1 and model.model == "mlp" else [],
        active_units=inspection.active_units(model, rows.x) if named & {*SPARSE_UNITS} else None,
        error_correlation=inspection.error_correlation(model, rows) if len(model) > 1 else None,
    )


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
