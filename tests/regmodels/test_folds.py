"""Folds train as members of one stack, each on its own rows."""

import pytest
import torch

from regmodels import Data, Recipe, Rows, fit
from regmodels.folds import Folds
from tests.regmodels.problems import DEVICES, SMALL, assert_same, flat, log_loss, problem

RECIPES = [
    Recipe({**SMALL, "dropout": 0.2, "patience": 1, "max_epochs": 9, "ensemble_size": 2}),
    Recipe({**SMALL, "bagging": True, "max_epochs": 9}),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("recipes", [RECIPES, [Recipe({**SMALL, "pca": 2, "vat": 1})]])
def test_each_fold_equals_that_fold_alone(device, recipes):
    folds = [problem(seed=seed).to(torch.device(device)) for seed in range(3)]
    for recipe, fits in zip(recipes, Folds.of(folds).fit(recipes, "mlp"), strict=True):
        for fold, fitted in zip(folds, fits, strict=True):
            assert_same(flat(fitted.model), flat(fit(fold, [recipe], device=device)[0].model), 1e-8)


def test_unequal_folds_share_a_stack_and_see_only_their_own_rows(steps):
    long, other = problem(), problem(rows=47, inputs=4, seed=1)
    short = Data(other.train, Rows(other.validation.x[:33], other.validation.y[:33]), 3)
    folds = Folds.of([long, short])
    (fits,) = folds.fit([Recipe(SMALL)], "mlp")
    seen = torch.cat([step.batch.x for step in steps], 1)
    for fold, fitted, rows in zip(folds.each, fits, seen, strict=True):
        assert torch.equal(rows.unique(dim=0), fold.train.x.unique(dim=0))
        assert fitted.histories[0].validation_loss[-1] == pytest.approx(
            log_loss(fitted.model, fold.validation)
        )


def test_forward_folds_train_only_on_the_rows_before_them(steps):
    data = problem()
    fold_of = torch.tensor([1] * 5 + [-1] * 35 + [0] * 10)
    (fits,) = Folds.forward(data, fold_of).fit([Recipe(SMALL)], "mlp")
    seen = torch.cat([step.batch.x for step in steps], 1)
    for fold, (fitted, rows) in enumerate(zip(fits, seen, strict=True)):
        assert torch.equal(rows.unique(dim=0), data.train.x[fold_of < fold].unique(dim=0))
        later = data.train.take(fold_of >= fold)
        assert fitted.histories[0].validation_loss[-1] == pytest.approx(
            log_loss(fitted.model, later)
        )
