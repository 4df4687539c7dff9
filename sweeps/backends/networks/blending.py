"""Trains a blend's candidates over folds, and the chosen ones again on all rows."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from regmodels import Data, Fit, Recipe
from regmodels.architecture import Architecture
from regmodels.blend import joined
from regmodels.ensemble import Ensemble
from regmodels.fitting import fit_together
from regmodels.folds import Folds
from regmodels.learners.registry import Learned
from regmodels.randomness import derive
from regmodels.settings import read
from regmodels.training.batches import Batching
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
    epochs = _epochs_trained(fits)
    models = [fit.model for fit in fits if isinstance(fit.model, Ensemble)]
    if len(models) < len(fits):
        return Outcome(state="diverged", epochs=epochs), None
    each = zip(models, folds.each, held_out.bincount().tolist(), strict=True)
    by_fold = [network.predict(fold.validation.x[:rows]) for network, fold, rows in each]
    predictions = torch.cat(by_fold)[held_out.argsort(stable=True).argsort()]
    outcome, whole = as_candidate(joined(models), predictions, truth, epochs)
    return outcome.model_copy(update={"kept_epochs": _kept_epochs(fits)}), whole


def train_on_all_rows(
    data: Data, recipe: Recipe, model: Architecture, networks: int, epochs: float
) -> tuple[Outcome, Ensemble | None]:
    """Train so many networks on every training row, each for so many epochs.

    The validation rows are among the training rows. A patience then keeps nearly the last weights,
    but passes over those of an epoch in which the loss has jumped.
    """
    steps_per_epoch = len(read(Batching, recipe.params).spans(len(data.train)))
    last_step = max(round(epochs * steps_per_epoch), 1)
    jobs = [(replace(recipe, seed=derive(recipe.seed, "network", n)), 0) for n in range(networks)]
    fits = fit_together(data, jobs, model, last_step=last_step)
    models = [fit.model for fit in fits if isinstance(fit.model, Ensemble)]
    if len(models) < len(fits):
        return Outcome(state="diverged", epochs=_epochs_trained(fits)), None
    whole = joined(models)
    return as_retrained(whole, _epochs_trained(fits)), whole


def as_retrained(whole: Ensemble | Learned, epochs: float = 0.0) -> Outcome:
    """Describe a model that has trained on all rows, so that none is left to score it."""
    return Outcome(state="complete", epochs=epochs, multiplications=whole.multiplications)


def _epochs_trained(fits: Sequence[Fit]) -> float:
    return sum(history.epochs[-1] for fit in fits for history in fit.histories)


def _kept_epochs(fits: Sequence[Fit]) -> list[float]:
    """List the epoch that each fold kept. With boosting there is none, since each stage stops."""
    if any(len(fit.histories) > 1 for fit in fits):
        return []
    return [float(history.epochs[history.kept]) for fit in fits for history in fit.histories]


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
