"""Turns a trained model into its outcome: scores, thinned curves, and what its methods did."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from regmodels import Fit, History, Rows, inspection
from regmodels.blend import Blend
from regmodels.ensemble import Ensemble, Model
from regmodels.tasks import Task
from sweeps.backends.networks.predicting import predictor_for
from sweeps.backends.packs import CURVE_POINTS
from sweeps.data.sources.base import AnySplit, inputs_on, tensor_on
from sweeps.records import SPARSE_UNITS, Curves, Measures, Outcome, Scores
from sweeps.verdict.scores import Predictions, Truth, mean_scores


def _predict(
    model: Model | Blend,
    task: Task,
    x: torch.Tensor,
    y: torch.Tensor,
    attack: float | None,
    is_resampled: bool,
) -> Predictions:
    """Predict the rows `x`, and again under attack if there is one. Only that needs `y`."""
    attacked = None
    if attack is not None and isinstance(model, Ensemble | Blend):
        attacked = inspection.attacked_predictions(model, Rows(x, y), attack).cpu().numpy()
    return Predictions(predictor_for(task).predict(model, x, is_resampled), attacked)


def predict_test_rows(
    model: Model | Blend, split: AnySplit, device: str, attack: float | None
) -> Predictions:
    x = inputs_on(device, split.test)
    y = tensor_on(device, split.test.y)
    return _predict(model, split.task, x, y, attack, is_resampled=True)


def with_each_left_out(fitted: Fit, split: AnySplit, device: str) -> Predictions:
    """Predict the test rows with an ensemble, and again without the networks of each seed."""
    assert isinstance(fitted.model, Ensemble)
    subsets = [list(range(len(fitted.seeds)))]
    for seed in dict.fromkeys(fitted.seeds):
        subsets.append([place for place, own in enumerate(fitted.seeds) if own != seed])
    x = inputs_on(device, split.test)
    plain, *left_out = predictor_for(split.task).of_subsets(fitted.model, x, subsets)
    return Predictions(plain, left_out=np.stack(left_out))


def outcome_of(fitted: Fit, validation: Rows, truth: Truth, attack: float | None) -> Outcome:
    curves = _thin(fitted.histories[0]) if fitted.histories else None
    epochs = sum(history.epochs[-1] for history in fitted.histories)
    model = fitted.model
    scores = None
    if model is not None:
        predictions = _predict(
            model, truth.task, validation.x, validation.y, attack, is_resampled=False
        )
        scores = scores_at_best(predictions, truth)
    if model is None or not scores:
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


def so_far(history: History) -> Outcome:
    """Describe a training that is still running."""
    curves = _thin(history)
    return Outcome(state="pending", curves=curves, epochs=max(curves.epochs, default=0))


def scores_at_best(predictions: Predictions, truth: Truth) -> Scores | None:
    """Score validation rows at the thresholds that suit them best."""
    return replace(predictions, thresholds=truth.thresholds(predictions.plain)).scores(truth)


def mean_outcome(folds: Sequence[Outcome]) -> Outcome:
    """Average the folds' scores, and keep the first one's curves. If one diverged, all have."""
    first = next((fold for fold in folds if fold.state != "complete"), folds[0])
    scores = mean_scores([fold.scores for fold in folds]) if first.state == "complete" else {}
    # Each fold has its own inputs.
    measures = first.measures.model_copy(update={"unused_inputs": []})
    epochs = sum(fold.epochs for fold in folds)
    return first.model_copy(update={"scores": scores, "epochs": epochs, "measures": measures})


def _measure(model: Ensemble, rows: Rows) -> Measures:
    """Measure what the named methods aim at, even where they are off, for the baseline's sake."""
    named = {key.partition(".")[0] for key in model.params}
    l1 = "l1" in named
    return Measures(
        zero_weights=inspection.zero_weights(model) if l1 else None,
        unused_inputs=inspection.unused_inputs(model) if l1 and model.model == "mlp" else [],
        active_units=inspection.active_units(model, rows.x) if named & {*SPARSE_UNITS} else None,
        error_correlation=predictor_for(model.task).error_correlation(model, rows),
    )


def _thin(history: History) -> Curves:
    """Keep evenly spaced evaluations and the best one, without those that are not finite."""
    spaced = np.linspace(0, len(history.epochs) - 1, CURVE_POINTS - 1).round().astype(int)
    places = np.union1d(spaced, [history.kept])
    places = places[np.isfinite(history.train_loss + history.validation_loss)[places]]
    return Curves(
        epochs=history.epochs[places].tolist(),
        train_loss=[float(f"{x:.5g}") for x in history.train_loss[places]],
        validation_loss=[float(f"{x:.5g}") for x in history.validation_loss[places]],
        kept_epoch=history.epochs[history.kept],
    )
