"""Trains a blend's candidates over folds, and chooses by their out-of-fold predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import safetensors.torch
import torch
from torch import Tensor

from regmodels import Data, Recipe
from regmodels.architecture import Architecture
from regmodels.blend import greedy_picks, joined
from regmodels.ensemble import Ensemble
from regmodels.folds import Folds
from sweeps.backends.networks.outcomes import scores_at_best, truth_of
from sweeps.data.arrays import Part, Split
from sweeps.records import BlendPlan, Confirmation, Outcome
from sweeps.verdict.scores import Predictions, Truth

# A candidate's payload has these predictions [rows, outputs] among its tensors.
OUT_OF_FOLD = "out_of_fold"


def pooled_parts(split: Split, pool: int) -> list[Part]:
    """List the parts whose rows `split.blend_folds[pool]` numbers."""
    parts = [split.train, split.validation]
    if pool > 0:
        parts.append(split.test)
    return parts


def out_of_fold_truth(split: Split, pool: int) -> Truth:
    """Gather the targets of the rows that get a prediction. In time, those are the last part's."""
    parts = pooled_parts(split, pool)
    if split.blend_folds[pool].min() < 0:
        parts = parts[-1:]
    return truth_of(split.task, *parts)


def train_over_folds(
    data: Data, fold_of: Tensor, truth: Truth, recipe: Recipe, model: Architecture
) -> tuple[Outcome, Ensemble | None]:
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
    if not (scores := scores_at_best(Predictions(predictions.cpu().numpy()), truth)):
        return Outcome(state="diverged", epochs=epochs), None
    whole = joined(models)
    outcome = Outcome(
        state="complete", scores=scores, epochs=epochs, multiplications=whole.multiplications
    )
    return outcome, replace(whole, tensors={**whole.tensors, OUT_OF_FOLD: predictions})


@dataclass(frozen=True)
class NetworksBlender:
    plan: BlendPlan
    truth: Truth  # of the rows that the candidates predict

    def picks(self, runs: Sequence[Confirmation], payload: Callable[[int], bytes]) -> list[int]:
        each = [safetensors.torch.load(payload(run.number))[OUT_OF_FOLD].double() for run in runs]
        return greedy_picks(self.truth.task, each, lambda mean: self.truth.loss(mean.numpy()))
