import pytest
import safetensors.torch
import torch

from regmodels import Recipe, restore
from sweeps.backends.networks.stacking import members_that_fit
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from sweeps.verdict.scores import Predictions, Truth

BASE = {"max_epochs": 4, "width": 8, "optimizer": "sgd"}


@pytest.fixture(scope="module")
def diabetes():
    plan = make_plan(read_request({"data": "diabetes", "search": {"metric": "r2"}, "keep": "best"}))
    return plan.hand_over()


def run(workload, pack):
    with workload.worker("cpu") as train:
        return train(pack)


def test_nan_is_diverged_an_error_fails_alone_and_the_best_weights_come_back(diabetes):
    changes = [{"lr": 1e9}, {"lr": 1e-4}, {"dropout": 7}, {"lr": 0.02, "patience": 2}]
    recipes = [Recipe({**BASE, **change}) for change in changes]
    result = run(diabetes, Pack([0, 1, 2, 3], recipes))

    wild, slow, broken, good = result.outcomes
    assert [o.state for o in result.outcomes] == ["diverged", "complete", "failed", "complete"]
    assert wild.scores == broken.scores == {} and "dropout must be" in broken.error
    assert good.scores["r2"] > slow.scores["r2"]
    model = restore("mlp", recipes[3].params, (10,), 0, safetensors.torch.load(result.weights))
    (split,) = diabetes.feed.splits
    predictions = Predictions(model.predict(torch.from_numpy(split.validation.x)).numpy())
    assert predictions.scores(Truth(split.task, split.validation.y)) == pytest.approx(good.scores)


def test_workers_get_the_test_rows_without_their_targets(diabetes):
    (split,) = diabetes.feed.splits
    assert (len(split.test.x), len(split.test.y)) == (89, 0)


def test_a_pack_holds_a_power_of_two_and_at_least_one_member():
    assert [members_that_fit(1000, each) for each in (20, 250, 5000)] == [32, 4, 1]


def test_long_curves_are_thinned_and_keep_their_stopping_point(diabetes):
    recipe = Recipe({**BASE, "max_epochs": 150, "lr": 0.02, "patience": 500})
    (outcome,) = run(diabetes, Pack([0], [recipe])).outcomes
    curves = outcome.curves
    assert len(curves.epochs) <= 40 and (curves.epochs[0], curves.epochs[-1]) == (1, 150)
    at_stop = curves.validation_loss[curves.epochs.index(curves.kept_epoch)]
    assert at_stop == pytest.approx(outcome.scores["loss"], rel=1e-3)


def test_running_out_of_memory_affects_one_trial_and_says_what_to_lower(diabetes):
    recipes = [Recipe(BASE), Recipe({**BASE, "width": 10**7, "depth": 3}), Recipe(BASE, seed=1)]
    outcomes = run(diabetes, Pack([0, 1, 2], recipes, "confirm")).outcomes
    assert [outcome.state for outcome in outcomes] == ["complete", "failed", "complete"]
    assert outcomes[1].error.startswith("out of memory; lower batch_size")
