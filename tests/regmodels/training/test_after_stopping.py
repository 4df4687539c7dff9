"""Refitting, early stopping as a penalty, bagging and boosting."""

import dataclasses
import itertools
import math

import pytest
import torch

from regmodels import Recipe, fit, inspection
from regmodels.models.mlp import Mlp
from regmodels.recipe import members_of
from regmodels.training.loop import train_stack
from regmodels.training.member import Member
from tests.regmodels.problems import (
    PLAIN_SGD,
    SMALL,
    assert_same,
    centred,
    flat,
    log_loss,
    problem,
    ridge,
    train,
)

# 5 steps an epoch on the training rows, and 9 with the validation rows.
STOPS = {"batch_size": 10, "max_epochs": 30, "patience": 3}


@pytest.mark.parametrize("way", ["steps", "epochs"])
def test_retraining_starts_again_on_all_rows_for_the_best_length(way):
    data = problem()
    epochs = train(data, **STOPS).histories[0].kept + 1
    steps = epochs * (5 if way == "steps" else 9)
    joined = dataclasses.replace(data, train=data.train.joined(data.validation))
    recipe = Recipe({**SMALL, **STOPS, "patience": None})
    seed = members_of(recipe)[0][1]
    (result,) = train_stack(Mlp(width=8), joined, [Member(recipe.params, seed, last_step=steps)])
    refitted = train(data, **STOPS, refit=way)
    assert epochs > 2 and refitted.histories[1].epochs[-1] == pytest.approx(steps / 9)
    kept = refitted.model.layout.views(result.checkpoints[None].weights[None])
    assert_same(refitted.model.stages[0], kept)
    if way == "epochs":
        assert_same(
            flat(refitted.model), flat(train(joined, batch_size=10, max_epochs=epochs).model)
        )


def test_continuing_stops_once_the_validation_loss_is_below_the_training_loss_at_the_stop():
    data, params = problem(), {**STOPS, "width": 32}
    stopped, continued = train(data, **params), train(data, **params, refit="continue")
    target, losses = log_loss(stopped.model, data.train), continued.histories[1].validation_loss
    assert losses[-1] < target <= losses[:-1].min() and continued.notes == []
    assert losses[0] < stopped.histories[0].validation_loss[0]


def test_continuing_is_bounded_and_says_so():
    data = problem(classes=0)
    data.validation.y.add_(5 * torch.randn(40, generator=torch.Generator().manual_seed(0)))
    fitted = train(data, **STOPS, depth=0, refit="continue")
    assert fitted.histories[1].epochs[-1] == 30 and "reached max_epochs" in fitted.notes[0]


def test_stopping_early_on_a_quadratic_is_about_an_l2_penalty():
    scales = torch.tensor([0.05, 0.1, 1.0, 2.0], dtype=torch.float64)
    data, params = (
        centred(scales=scales.tolist()),
        {**PLAIN_SGD, "lr": 0.1, "batch_size": 40, "max_epochs": 20},
    )
    (result,) = train_stack(Mlp(depth=0), data, [Member(params, 0, initial_weights=torch.zeros(5))])
    w = result.checkpoints[None].weights[:4]
    assert_same(w / ridge(data), 1 - (1 - 0.1 * scales**2) ** 20)
    assert (w / ridge(data, 1 / (20 * 0.1)))[:2].tolist() == pytest.approx([1, 1], abs=0.02)


def test_each_bagged_member_keeps_its_own_sample_which_misses_a_share_of_one_over_e(steps):
    train(problem(rows=2000), bagging=True, ensemble_size=3, batch_size=2000, max_epochs=2)
    first, second = (step.batch.indices.sort().values for step in steps)
    assert torch.equal(first, second) and len(first.unique(dim=0)) == 3
    assert [1 - len(own.unique()) / 2000 for own in first] == pytest.approx(
        [1 / math.e] * 3, abs=0.025
    )


def test_an_ensembles_error_follows_from_its_members_variance_and_correlation():
    data = problem(classes=0)
    rows, correlations = data.validation, []
    for bagging in (False, True):
        model = train(data, bagging=bagging, ensemble_size=5, max_epochs=40).model
        variance = (model.member_predictions(rows.x)[..., 0] - rows.y).square().mean().item()
        correlations.append(inspection.error_correlation(model, rows))
        error = (model.predict(rows.x)[:, 0] - rows.y).square().mean().item()
        assert error == pytest.approx(variance / 5 + 4 * correlations[-1] * variance / 5)
    assert correlations[1] < correlations[0] < 1


@pytest.mark.parametrize("lr", [0.01, 3.0])
@pytest.mark.parametrize("normalized", [False, True])
def test_the_training_loss_does_not_rise_with_boosting_even_if_a_stage_is_bad(lr, normalized):
    data, params = problem(), {**SMALL, "lr": lr, "output_batch_norm": normalized}
    fits = fit(data, [Recipe({**params, "boosting": k}) for k in range(5)])
    losses = [log_loss(fitted.model, data.train) for fitted in fits]
    assert all(later <= earlier + 1e-12 for earlier, later in itertools.pairwise(losses))
    assert losses[-1] < losses[0]


def test_a_boosting_stage_trains_on_top_of_the_earlier_ones():
    data = problem()
    first, second = train(data, max_epochs=20, boosting=1).histories
    assert second.train_loss[0] < 1.2 * first.train_loss[-1] < 0.6 * first.train_loss[0]


def test_a_refit_for_the_best_steps_keeps_the_first_trainings_schedule():
    data, slow = problem(), {"lr": 0.001, "max_epochs": 8, "patience": 99}
    assert len(train(data, **slow, snapshots=4, refit="steps").model) == 4
    assert len(train(data, **slow, snapshots=4, refit="continue").model) == 4
    plain, averaged = (
        train(data, **slow, refit="steps", weight_averaging=share) for share in (0, 0.2)
    )
    assert not torch.allclose(flat(plain.model), flat(averaged.model))


@pytest.mark.parametrize(("key", "state"), [("omp_k", "Omp//atoms"), ("pca", "Pca//basis")])
def test_a_refit_keeps_the_encoding_that_the_weights_were_trained_on(key, state):
    before, after = (
        train(problem(), **STOPS, **{key: 3}, refit=way).model for way in (None, "continue")
    )
    assert torch.equal(before.tensors[state], after.tensors[state])
