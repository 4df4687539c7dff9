"""Cross-validation, with the folds of a recipe stacked as members."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn import functional as F

from regmodels.architecture import Architecture, family_of
from regmodels.catalogue import SETTINGS
from regmodels.data import Data, FoldRanges, Rows
from regmodels.fitting import Fit, fit, fit_together
from regmodels.recipe import Recipe


class Folds:
    """Trains recipes on several folds.

    `each` holds the folds' data. Every fold has its own encoding, padded with zeros to the widest.
    """

    def __init__(self, folds: Sequence[Data]) -> None:
        width = max(fold.train.x.shape[-1] for fold in folds)
        self.each = [_padded(fold, width) for fold in folds]
        trains, validations = (
            [fold.train for fold in self.each],
            [fold.validation for fold in self.each],
        )
        self._joined = replace(
            self.each[0],
            train=trains[0].joined(*trains[1:]),
            validation=validations[0].joined(*validations[1:]),
            unlabelled=None,
            folds=(_ranges(trains), _ranges(validations)),
        )

    def fit(self, recipes: Sequence[Recipe], model: Architecture) -> list[list[Fit]]:
        """Return each recipe's fit on each fold."""
        if family_of(model).has_network and not any(map(_reads_rows, recipes)):
            pairs = list(itertools.product(recipes, range(len(self.each))))
            fits = iter(fit_together(self._joined, pairs, model))
            return [[next(fits) for _ in self.each] for _ in recipes]
        by_fold = [fit(fold, recipes, model, fold.train.x.device) for fold in self.each]
        return [list(fits) for fits in zip(*by_fold, strict=True)]


def _reads_rows(recipe: Recipe) -> bool:
    """Tell whether a method reads rows outside its batch, and so would see other folds' rows."""
    settings = ((SETTINGS[key], value) for key, value in recipe.params.items())
    return any(setting.reads_rows and value != setting.default for setting, value in settings)


def _padded(fold: Data, width: int) -> Data:
    def pad(x: torch.Tensor) -> torch.Tensor:
        return F.pad(x, (0, width - x.shape[-1]))

    return replace(
        fold,
        train=replace(fold.train, x=pad(fold.train.x)),
        validation=replace(fold.validation, x=pad(fold.validation.x)),
        unlabelled=None if fold.unlabelled is None else pad(fold.unlabelled),
    )


def _ranges(parts: Sequence[Rows]) -> FoldRanges:
    counts = torch.tensor([len(part) for part in parts], device=parts[0].x.device)
    return FoldRanges(counts.cumsum(0) - counts, counts)
