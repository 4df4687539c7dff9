"""Noise that a user's module draws for itself follows the member's seed, and not its pack."""

import random

import numpy as np
import pytest
import torch
from torch import nn

from regmodels import Recipe, UserModel, fit, restore
from regmodels.fitting import fit_together
from regmodels.training import loop
from regmodels.training.halving import Halving
from tests.regmodels.modules import NOISES, Awkward, drawing
from tests.regmodels.problems import DEVICES, FROZEN, assert_same, flat, problem
from tests.regmodels.test_streams import streamed

# With one batch of all rows, only the module's noise can set seeds apart.
WHOLE = {"batch_size": 50, "max_epochs": 8, "optimizer": "sgd", "lr": 0.1}
PAIR = WHOLE | {"ensemble_size": 2}


def differ(a, b):
    return (a - b).abs().max() > 1e-6


@pytest.mark.parametrize("rows", [lambda data: data, streamed], ids=["memory", "stream"])
@pytest.mark.parametrize("noise", NOISES)
def test_noise_differs_between_seeds_and_is_the_same_in_any_pack(noise, rows):
    data, model = rows(problem()), drawing(noise)
    twin = Recipe(WHOLE | {"weight_decay": 1e-30})
    recipes = [Recipe(WHOLE, 1), twin, Recipe(PAIR)]
    other_seed, same_seed, pair = (flat(each.model) for each in fit(data, recipes, model))
    assert differ(pair[0], pair[1]) == (noise != "none")
    assert differ(pair[0], other_seed[0]) == (noise != "none")
    assert_same(pair[:1], same_seed)
    assert_same(pair[:1], flat(fit(data, [Recipe(WHOLE)], model)[0].model))


def test_each_step_draws_anew_and_the_callers_generators_are_left_alone():
    def next_draws():
        return random.random(), np.random.rand(), torch.rand(()).item()

    def start():
        random.seed(1)
        np.random.seed(1)
        torch.manual_seed(1)

    start()
    expected = next_draws()
    start()
    history = fit(problem(), [Recipe(WHOLE | FROZEN)], drawing("numpy"))[0].histories[0]
    assert len(set(history.train_loss.round(9))) == 8
    assert next_draws() == expected


def with_dropout(params, input_shape, outputs):
    return nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Dropout(0.5), nn.Linear(6, outputs))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (UserModel(Awkward), [4]),
        (UserModel(with_dropout, drives_dropout=True), [4]),
        (UserModel(with_dropout), [2, 2]),
    ],
)
def test_only_a_module_that_draws_gets_a_stack_for_each_seed(model, expected, monkeypatch):
    sizes, stack = [], loop.Stack

    def counted(network, data, members, horizon):
        sizes.append(len(members))
        return stack(network, data, members, horizon)

    monkeypatch.setattr(loop, "Stack", counted)
    fit(problem(), [Recipe(PAIR | {"dropout": rate}) for rate in (0.1, 0.2)], model)
    assert sizes == expected


@pytest.mark.parametrize("later", [{"refit": "epochs", "patience": 2}, {"boosting": 1}])
def test_later_rounds_draw_by_seed_too(later):
    data, model = problem(), drawing("torch")
    recipe = Recipe(WHOLE | later | {"batch_size": 90})
    other, together = fit(data, [Recipe(recipe.params, 1), recipe], model)
    assert differ(
        other.histories[1].train_loss[0], torch.tensor(together.histories[1].train_loss[0])
    )
    assert_same(flat(together.model), flat(fit(data, [recipe], model)[0].model))


def test_pruning_still_ranks_all_trials_of_a_seed_and_leaves_the_survivors_as_they_are():
    data, model, halving = problem(), drawing("torch"), Halving(2, 2, ["all"] * 2)
    recipes = [Recipe(PAIR | {"lr": lr}) for lr in (1e-6, 0.1)]
    slow, fast = fit_together(data, [(recipe, 0) for recipe in recipes], model, halving)
    assert halving.pruned == {0} and slow.model is None
    assert_same(flat(fast.model), flat(fit(data, recipes[1:], model)[0].model))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("noise", ["transposed dropout", "numpy"])
def test_noise_in_evaluation_follows_the_seed_also_in_a_restored_model(noise, device):
    data, x = problem(), problem().validation.x
    recipes = [Recipe(PAIR | FROZEN), Recipe(WHOLE | FROZEN | {"momentum": 0.5})]
    pair, single = fit(data, recipes, drawing(noise, in_evaluation=True), device)
    each = pair.model.member_predictions(x).cpu()
    assert differ(each[0], each[1])
    assert_same(each[0], single.model.predict(x).cpu())
    for history, predictions in zip(pair.histories, each, strict=True):
        loss = nn.functional.nll_loss(predictions, data.validation.y).item()
        assert history.validation_loss[-1] == pytest.approx(loss)
    again = restore(drawing(noise, True), pair.model.params, (5,), 3, pair.model.tensors)
    assert_same(again.member_predictions(x).cpu(), each)
