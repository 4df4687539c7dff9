import pytest
import torch

from regmodels import Data, Recipe, Rows, fit
from regmodels.blend import greedy_picks
from regmodels.folds import Folds
from regmodels.randomness import derive
from regmodels.tasks import Classification, Regression
from tests.regmodels.problems import SMALL, assert_same, flat, problem


def test_the_greedy_choice_cancels_opposite_errors_and_leaves_out_a_useless_model():
    predictions = [torch.full((4, 1), x) for x in (1.0, -2.0, 30.0)]
    assert greedy_picks(Regression(), predictions, lambda p: p.abs().mean().item()) == [2, 1, 0]


def test_calibration_allows_no_more_confidence_than_the_rows_vouch_for():
    sure = Classification(2).calibrated(torch.tensor([[0.0, -500.0]]), 1.0, rows=99)
    assert sure.exp()[0].tolist() == pytest.approx([0.995, 0.005])


@pytest.mark.parametrize("more", [{}, {"label_corruption": 0.1}], ids=["stacked", "in turn"])
def test_each_rotating_fold_trains_as_if_it_had_only_the_other_rows(more):
    data, fold_of = problem(rows=60), torch.arange(60) % 3
    params = SMALL | {"patience": 1} | more
    (fits,) = Folds.rotating(data, fold_of).fit([Recipe(params)], "mlp", own_seeds=True)
    for fold, fitted in enumerate(fits):
        others = torch.cat([torch.arange((fold + n) % 3, 60, 3) for n in (1, 2)])
        alone = Data(data.train.take(others), data.train.take(fold_of == fold), 3)
        (expected,) = fit(alone, [Recipe(params, derive(0, "fold", fold))])
        assert_same(flat(fitted.model), flat(expected.model))
        assert fitted.histories[0].validation_loss == pytest.approx(
            expected.histories[0].validation_loss
        )


def test_row_weights_give_the_weighted_mean_and_a_weightless_row_no_say():
    y, weight = torch.tensor([0.0, 1, 1e6] * 20).double(), torch.tensor([1.0, 3, 0] * 20)
    rows = Rows(torch.zeros(60, 1).double(), y, weight=weight)
    params = {"depth": 0, "lr": 0.05, "schedule": "cosine", "batch_size": 60, "max_epochs": 300}
    (fitted,) = fit(Data(rows, rows, 0), [Recipe(params | {"mixup": 0.2})])
    assert fitted.model.predict(rows.x[:1]).item() == pytest.approx(0.75, abs=0.02)
    assert fitted.histories[0].validation_loss[-1] == pytest.approx(0.75 * 0.25 / 2, abs=1e-3)
