"""Patience and ensemble size are read off shared trainings."""

import pytest
import torch

from regmodels import Recipe, fit
from regmodels.training.stack import Stack
from tests.regmodels.problems import DEVICES, SMALL, assert_same, flat, problem, train

OVERFITS = {**SMALL, "width": 32, "lr": 0.02, "max_epochs": 40}


def nll(log_probabilities, y):
    return torch.nn.functional.nll_loss(log_probabilities.cpu(), y).item()


@pytest.fixture
def stack_sizes(monkeypatch):
    sizes, record = [], Stack.record

    def counting(self, loss, rows, steps=1):
        sizes.extend([len(loss)] * steps)
        return record(self, loss, rows, steps)

    monkeypatch.setattr(Stack, "record", counting)
    return sizes


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("eval_every", [None, 3])
def test_patience_read_off_a_longer_run_equals_its_own_run(device, eval_every):
    data, base = problem(), {**OVERFITS, "eval_every": eval_every, "dropout": 0.2}
    recipes = [Recipe({**base, "patience": p}) for p in (1, 3, 10, 1000, None)]
    together = fit(data, recipes, device=device)
    for recipe, shared in zip(recipes, together, strict=True):
        (alone,) = fit(data, [recipe], device=device)
        assert_same(flat(shared.model), flat(alone.model))
        assert_same(shared.histories[0].validation_loss, alone.histories[0].validation_loss)
    assert len({len(fitted.histories[0].epochs) for fitted in together}) == 4


@pytest.mark.parametrize("patience", [3, 1000])
def test_stopping_keeps_the_best_weights_and_not_the_last(patience):
    data = problem()
    fitted = train(data, **OVERFITS, patience=patience)
    (history,) = fitted.histories
    assert history.kept == history.validation_loss.argmin()
    assert len(history.epochs) == min(history.kept + 1 + patience, 40)
    kept = nll(fitted.model.predict(data.validation.x), data.validation.y)
    assert kept == pytest.approx(history.validation_loss.min(), abs=1e-12)
    assert kept < history.validation_loss[-1] - 0.01


def test_without_patience_the_last_weights_are_kept():
    data = problem()
    fitted = train(data, **OVERFITS)
    losses = fitted.histories[0].validation_loss
    kept = nll(fitted.model.predict(data.validation.x), data.validation.y)
    assert kept == pytest.approx(losses[-1], abs=1e-12)
    assert len(losses) == 40 and kept > losses.min() + 0.01


def test_evaluations_come_every_n_steps_and_after_the_last():
    fitted = train(problem(), patience=100, eval_every=5)
    assert (fitted.histories[0].epochs * 4).tolist() == [5, 10, 12]


def test_the_first_members_of_a_larger_ensemble_are_the_smaller_ensemble():
    data = problem()
    large = train(data, **OVERFITS, patience=3, dropout=0.2, ensemble_size=5).model
    small = train(data, **OVERFITS, patience=3, dropout=0.2, ensemble_size=2).model
    assert_same(flat(large)[:2], flat(small))
    assert len(flat(large).unique(dim=0)) == 5


def test_an_ensemble_averages_probabilities_and_beats_its_mean_member():
    data = problem()
    model = train(data, **OVERFITS, ensemble_size=4).model
    members, y = model.member_predictions(data.validation.x), data.validation.y
    assert_same(model.predict(data.validation.x).exp(), members.exp().mean(0))
    assert nll(model.predict(data.validation.x), y) < sum(nll(m, y) for m in members) / 4


def test_a_regression_ensemble_averages_outputs():
    data = problem(classes=0)
    model = train(data, ensemble_size=3).model
    members = model.member_predictions(data.validation.x)
    assert_same(model.predict(data.validation.x), members.sum(0) / 3)


def test_readouts_add_no_members_and_stopped_members_leave(stack_sizes):
    recipes = [
        Recipe({**OVERFITS, "patience": patience, "ensemble_size": size})
        for patience in (1, 4)
        for size in (1, 2, 6)
    ]
    longest = fit(problem(), recipes)[-1]
    assert stack_sizes[0] == 6 and stack_sizes[-1] < 6
    assert sum(stack_sizes) == 4 * sum(history.epochs[-1] for history in longest.histories)
