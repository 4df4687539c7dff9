"""The dropout family."""

import itertools

import pytest
import torch

from regmodels import Recipe, fit
from regmodels.randomness import RowSharedRng
from tests.regmodels.problems import (
    FROZEN,
    SMALL,
    assert_same,
    centred,
    flat,
    linear_weights,
    log_loss,
    problem,
    ridge,
    train,
)


def test_the_geometric_mean_over_all_masks_is_weight_scaling_for_softmax_regression(monkeypatch):
    # At p = 1/3, three equally likely draws for each input give each mask its probability.
    draws = torch.tensor(list(itertools.product([1 / 6, 1 / 2, 5 / 6], repeat=4)))
    monkeypatch.setattr(
        RowSharedRng, "uniform", lambda rng, x: draws[rng._step].to(x).expand_as(x).clone()
    )
    data, base = (
        problem(inputs=4),
        {**SMALL, "depth": 0, "lr": 0.2, "input_dropout": 1 / 3, "patience": 2},
    )
    rules = ("scaling", "mc_geometric", "mc_arithmetic")
    fits = fit(
        data, [Recipe({**base, "dropout_inference": rule, "mc_samples": 81}) for rule in rules]
    )
    scaling, geometric, arithmetic = (f.model.predict(data.validation.x) for f in fits)
    assert_same(geometric, scaling)
    assert (arithmetic - scaling).abs().max() > 0.1
    assert_same(arithmetic.exp().sum(1), torch.ones(40).double())
    assert all(torch.equal(flat(f.model), flat(fits[0].model)) for f in fits)


def test_input_dropout_on_least_squares_is_ridge_by_each_inputs_mean_square():
    """E(y − Σ wⱼxⱼmⱼ/(1 − p))² = (y − w·x)² + Σ wⱼ²xⱼ²·Var(m)/(1 − p)², and Var(m) = p(1 − p)."""
    data = centred(rows=200, scales=[0.5, 1.0, 2.0, 1.5])
    w = linear_weights(data, input_dropout=0.3, schedule="cosine", lr=0.03, max_epochs=1500)
    assert_same(w, ridge(data, 0.3 / 0.7 * data.train.x.square().mean(0)), 0.015)


def sampled(steps, **params):
    """The output for one row under 20,000 draws, and without noise."""
    data = problem(0, rows=1000)
    data.train.x[:] = data.train.x[1].clone()
    steps.clear()
    model = train(
        data, **{**FROZEN, "depth": 1, "batch_size": 1000, "max_epochs": 20, **params}
    ).model
    return torch.cat([step.outputs.flatten() for step in steps]).detach(), model.predict(
        data.train.x[:1]
    ).item()


@pytest.mark.parametrize(
    "params", [{"gaussian_dropout": (0.3 / 0.7) ** 0.5}, {"fast_dropout": 0.3}]
)
def test_gaussian_and_fast_dropout_have_the_moments_of_dropout_and_no_scaling(steps, params):
    (masked, plain), (smooth, evaluated) = sampled(steps, dropout=0.3), sampled(steps, **params)
    assert evaluated == plain and len(smooth.unique()) > 50 * len(masked.unique())
    assert [masked.mean().item(), smooth.mean().item()] == pytest.approx(
        [plain] * 2, abs=0.03 * masked.std().item()
    )
    assert smooth.var().item() == pytest.approx(masked.var().item(), rel=0.05)


def test_dropconnect_keeps_the_expected_preactivation(steps):
    outputs, plain = sampled(steps, dropconnect=0.4, depth=0, batch_size=2, max_epochs=4)
    assert outputs.mean().item() == pytest.approx(plain, abs=0.08 * outputs.std().item())
    assert len(outputs.round(decimals=9).unique()) == 2**5


def test_stochastic_depth_skips_a_layer_for_some_rows_and_keeps_the_mean(steps):
    outputs, plain = sampled(steps, stochastic_depth=0.3, depth=2, skip="residual")
    _, counts = outputs.round(decimals=9).unique(return_counts=True)
    assert sorted((counts / len(outputs)).tolist()) == pytest.approx([0.3, 0.7], abs=0.02)
    assert outputs.mean().item() == pytest.approx(plain, abs=0.03 * outputs.std().item())


def test_dropout_boosting_has_dropouts_masks(steps):
    assert torch.equal(sampled(steps, dropout_boosting=0.3)[0], sampled(steps, dropout=0.3)[0])


def test_dropout_boosting_regularizes_about_as_little_as_no_dropout():
    data, long = problem(rows=100, noise=2), {"width": 32, "batch_size": 100, "max_epochs": 300}
    changes = [{}, {"dropout_boosting": 0.5}, {"dropout": 0.5}]
    models = [
        fitted.model for fitted in fit(data, [Recipe({**SMALL, **long, **c}) for c in changes])
    ]
    plain, boosted, dropped = (log_loss(model, data.train) for model in models)
    assert max(plain, boosted) < 0.3 * dropped
    plain, boosted, dropped = (log_loss(model, data.validation) for model in models)
    assert dropped < 0.7 * min(plain, boosted)
