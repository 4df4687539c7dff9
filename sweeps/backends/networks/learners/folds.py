"""Fits a learner over a blend's folds or to all rows, on a worker's CPU."""

import warnings

import numpy as np
import torch
from torch import Tensor

from regmodels.learners.registry import Learned
from regmodels.randomness import derive
from sweeps.backends.networks.blending import pooled_parts
from sweeps.backends.networks.learners.registry import LEARNERS
from sweeps.data.sources.base import AnySplit, inputs_on, truth_of
from sweeps.verdict.tuning import Sample


def fit_over_folds(name: str, split: AnySplit, pool: int, seed: int) -> tuple[Learned, Tensor]:
    """Fit one model without each fold. Return their mean, and the out-of-fold predictions.

    The rows are divided as they are for a network: if some have the fold -1, each model trains on
    the rows before its fold, and validates on all others.
    """
    learner = LEARNERS[name]
    rows = _pooled_rows(split, pool)
    x = torch.from_numpy(rows.x)
    fold_of = split.blend_folds[pool]
    is_forward = fold_of.min() < 0
    predictions = torch.zeros(len(x), split.task.outputs)
    models = []
    for fold in np.unique(fold_of[fold_of >= 0]).tolist():
        is_in_fold = fold_of == fold
        validates = fold_of >= fold if is_forward else is_in_fold
        fold_seed = derive(seed, "fold", fold) % 2**32
        # A penalty that is too weak to converge is not chosen, or does well enough as it is.
        with warnings.catch_warnings(action="ignore"):
            model = learner.fit(rows.take(~validates), rows.take(validates), fold_seed)
        places = torch.from_numpy(np.flatnonzero(is_in_fold))
        predictions[places] = model.predict(x[places])
        models.append(model)
    return learner.mean_of(models), predictions[torch.from_numpy(fold_of >= 0)]


def fit_on_all_rows(name: str, split: AnySplit, pool: int, seed: int) -> Learned:
    """Fit as many models as there are folds, to every row. The learner must need no validation."""
    learner = LEARNERS[name]
    rows = _pooled_rows(split, pool)
    count = int(split.blend_folds[pool].max()) + 1
    seeds = [derive(seed, "model", number) % 2**32 for number in range(count)]
    return learner.mean_of([learner.fit(rows, rows, model_seed) for model_seed in seeds])


def _pooled_rows(split: AnySplit, pool: int) -> Sample:
    parts = pooled_parts(split, pool)
    x = torch.cat([inputs_on("cpu", part) for part in parts])
    return Sample(x.numpy(), truth_of(split.task, *parts))
