"""Cross-validation, with the folds of a recipe stacked as members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch.nn import functional as F

from regmodels.architecture import Architecture, family_of
from regmodels.catalogue import SETTINGS
from regmodels.data import Data, FoldRanges, Rows
from regmodels.fitting import Fit, fit, fit_together
from regmodels.randomness import derive
from regmodels.recipe import Recipe


@dataclass(frozen=True)
class Folds:
    """Trains recipes on several folds. `each` holds the folds' data, and `joined` all of it."""

    each: Sequence[Data]
    joined: Data

    @classmethod
    def of(cls, folds: Sequence[Data]) -> "Folds":
        """Join folds that each have their own encoding, padded with zeros to the widest."""
        width = max(fold.train.x.shape[-1] for fold in folds)
        each = [_padded(fold, width) for fold in folds]
        trains, validations = [fold.train for fold in each], [fold.validation for fold in each]
        joined = replace(
            each[0],
            train=trains[0].joined(*trains[1:]),
            validation=validations[0].joined(*validations[1:]),
            unlabelled=None,
            folds=(_ranges(trains), _ranges(validations)),
        )
        return cls(each, joined)

    @classmethod
    def rotating(cls, data: Data, fold_of: torch.Tensor) -> "Folds":
        """Let each fold of the training rows validate in turn, in the order of its rows.

        The rows are sorted by fold and stored twice, so that all folds but one lie side by side.
        """
        order, counts, rows = fold_of.argsort(stable=True), fold_of.bincount(), len(data.train)
        twice, ends = data.train.take(order.repeat(2)), counts.cumsum(0)
        each = [
            replace(
                data,
                train=twice.take(slice(end, end + rows - count)),
                validation=twice.take(slice(end - count, end)),
                origin=data,
            )
            for end, count in zip(ends.tolist(), counts.tolist(), strict=True)
        ]
        ranges = FoldRanges(ends, rows - counts), FoldRanges(ends - counts, counts)
        return cls(each, replace(data, train=twice, validation=twice, origin=data, folds=ranges))

    @classmethod
    def forward(cls, data: Data, fold_of: torch.Tensor) -> "Folds":
        """Train on the rows before each fold, and validate on that fold and the later ones.

        Rows of fold -1 come before all folds, so they are always trained on.
        """
        rows = data.train.take(fold_of.argsort(stable=True))
        starts = (fold_of + 1).bincount().cumsum(0)[:-1]
        each = [
            replace(
                data,
                train=rows.take(slice(start)),
                validation=rows.take(slice(start, None)),
                origin=data,
            )
            for start in starts.tolist()
        ]
        ranges = (
            FoldRanges(torch.zeros_like(starts), starts),
            FoldRanges(starts, len(rows) - starts),
        )
        return cls(each, replace(data, train=rows, validation=rows, origin=data, folds=ranges))

    def fit(
        self, recipes: Sequence[Recipe], model: Architecture, own_seeds: bool = False
    ) -> list[list[Fit]]:
        """Return each recipe's fit on each fold. With `own_seeds`, the folds differ in seed."""

        def on_fold(recipe: Recipe, fold: int) -> Recipe:
            return replace(recipe, seed=derive(recipe.seed, "fold", fold)) if own_seeds else recipe

        if family_of(model).has_network and not any(map(_reads_rows, recipes)):
            jobs = [(on_fold(recipe, n), n) for recipe in recipes for n in range(len(self.each))]
            fits = iter(fit_together(self.joined, jobs, model))
            return [[next(fits) for _ in self.each] for _ in recipes]
        by_fold = [
            fit(fold, [on_fold(recipe, n) for recipe in recipes], model, fold.train.x.device)
            for n, fold in enumerate(self.each)
        ]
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
