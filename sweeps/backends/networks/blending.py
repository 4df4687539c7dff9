"""Trains a blend's candidates over folds."""

from dataclasses import replace

import torch
from torch import Tensor

from regmodels import Data, Recipe
from regmodels.architecture import Architecture
from regmodels.blend import joined
from regmodels.ensemble import Ensemble
from regmodels.folds import Folds
from regmodels.learners.registry import Learned
from sweeps.backends.networks.outcomes import scores_at_best
from sweeps.data.sources.base import AnyPart, AnySplit, truth_of
from sweeps.records import Outcome
from sweeps.verdict.blending import OUT_OF_FOLD
from sweeps.verdict.scores import Predictions, Truth


def pooled_parts(split: AnySplit, pool: int) -> list[AnyPart]:
    """List the parts whose rows `split.blend_folds[pool]` numbers."""
    parts = [split.train, split.validation]
    if pool > 0:
        parts.append(split.test)
    return parts


def out_of_fold_truth(split: AnySplit, pool: int) -> Truth:
    """Gather the targets of the rows that get a prediction. In time, those are the last part's."""
    parts = pooled_parts(split, pool)
    if split.blend_folds[pool].min() < 0:
        parts = parts[-1:]
    return truth_of(split.task, *parts)


def train_over_folds(
    data: Data, fold_of: Tensor, truth: Truth, recipe: Recipe, model: Architecture
) -> tuple[Outcome, Ensemble | Learned | None]:
    """Train one network without each fold of the training rows, and let it predict that fold.

    If some rows have the fold -1, each network trains only on the rows before its fold.
    """
    held_out = fold_of[fold_of >= 0]
    is_forward = len(held_out) < len(fold_of)
    folds = Folds.forward(data, fold_of) if is_forward else Folds.rotating(data, fold_of)
    (fits,) = folds.fit([recipe], model, own_seeds=True)
    epochs = sum(history.epochs[-1] for fit in fits for history in fit.histories)
    models = [fit.model for fit in fits if isinstance(fit.model, Ensemble)]
    if len(models) < len(fits):
        return Outcome(state="diverged", epochs=epochs), None
    each = zip(models, folds.each, held_out.bincount().tolist(), strict=True)
    by_fold = [network.predict(fold.validation.x[:rows]) for network, fold, rows in each]
    predictions = torch.cat(by_fold)[held_out.argsort(stable=True).argsort()]
    return as_candidate(joined(models), predictions, truth, epochs)


def as_candidate(
    whole: Ensemble | Learned, predictions: Tensor, truth: Truth, epochs: float = 0.0
) -> tuple[Outcome, Ensemble | Learned | None]:
    """Score the out-of-fold predictions, and put them among the tensors of the folds' model."""
    scores = scores_at_best(Predictions(predictions.cpu().numpy()), truth)
    if not scores:
        return Outcome(state="diverged", epochs=epochs), None
    outcome = Outcome(
        state="complete", scores=scores, epochs=epochs, multiplications=whole.multiplications
    )
    return outcome, replace(whole, tensors={**whole.tensors, OUT_OF_FOLD: predictions})
