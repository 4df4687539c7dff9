"""Penalties and constraints on weights."""

import dataclasses

import pytest
import torch

from regmodels import Data, Recipe, Rows, fit, inspection
from tests.regmodels.problems import (
    PLAIN_SGD,
    SMALL,
    assert_same,
    centred,
    flat,
    initial_tensors,
    linear_weights,
    pictures,
    problem,
    ridge,
    train,
)

SCALES = [0.5, 1.0, 1.5, 0.8]
CURVATURES = torch.tensor(SCALES, dtype=torch.float64) ** 2


def test_l2_converges_to_ridge_where_the_weights_balance_the_gradient():
    data = centred()
    w, (x, y) = linear_weights(data, l2=0.3), (data.train.x, data.train.y)
    assert_same(w, ridge(data, 0.3), 1e-8)
    assert_same(w, -(x.T @ (x @ w - y) / len(x)) / 0.3, 1e-8)


def test_l2_shrinks_each_eigendirection_by_its_curvature():
    data = centred(scales=SCALES)
    assert_same(linear_weights(data, l2=0.3) / ridge(data), CURVATURES / (CURVATURES + 0.3), 1e-8)


def test_l2_is_weight_decay_under_plain_sgd_and_not_under_adam():
    data = problem()
    assert_same(
        *(flat(train(data, **PLAIN_SGD, **{key: 0.5}).model) for key in ("l2", "weight_decay"))
    )
    assert (
        flat(train(data, l2=0.5).model) - flat(train(data, weight_decay=0.5).model)
    ).abs().max() > 0.01


@pytest.mark.parametrize(
    ("key", "value"), [("l2", 1), ("l1", 1), ("weight_decay", 1), ("max_norm", 0.1)]
)
def test_a_strength_for_one_layer_changes_only_that_layers_weights(key, value):
    one_step = {**SMALL, **PLAIN_SGD, "batch_size": 50, "max_epochs": 1}
    changes = [
        {},
        {f"{key}.layer1": value},
        {key: value},
        {key: value, f"{key}.layer1": None if key == "max_norm" else 0},
    ]
    plain, *others = (
        f.model.tensors for f in fit(problem(), [Recipe(one_step | c) for c in changes])
    )
    changed = [
        {name[:6] for name in plain if not torch.equal(plain[name], other[name])}
        for other in others
    ]
    assert changed == [{"layer1"}, {"layer0", "layer1", "layer2"}, {"layer0", "layer2"}]
    assert all(torch.equal(plain[name], others[1][name]) for name in plain if "bias" in name)


def test_a_large_pull_towards_the_start_leaves_the_weights_there():
    data = centred()
    start = initial_tensors(data, Recipe({"depth": 0}))["layer0.weight"][0, :, 0]
    assert_same(linear_weights(data, l2_init=1e4, lr=1e-4), start, 1e-3)
    assert (linear_weights(data) - start).abs().max() > 0.3


@pytest.mark.parametrize(
    "descent",
    [
        PLAIN_SGD,
        {"momentum": 0.8},
        {"optimizer": "adamw", "lr": 0.05, "schedule": "cosine", "max_epochs": 600},
    ],
)
def test_l1_soft_thresholds_and_its_zeros_are_exact(descent):
    data = centred(scales=SCALES)
    best = ridge(data)
    strength = (best.abs() * CURVATURES).sort().values[1:3].mean().item()
    expected = best.sign() * (best.abs() - strength / CURVATURES).clamp_min(0)
    w = linear_weights(data, l1=strength, **descent)
    assert_same(w, expected, 1e-4)
    assert (w == 0).tolist() == (expected == 0).tolist() and (w == 0).sum() == 2


def test_l1_matches_the_lasso():
    lasso = pytest.importorskip("sklearn.linear_model").Lasso(alpha=0.4, tol=1e-12)
    data = centred(inputs=8)
    assert_same(
        linear_weights(data, l1=0.4).numpy(), lasso.fit(data.train.x, data.train.y).coef_, 1e-7
    )


def test_zero_weights_and_unused_inputs_are_measured():
    data = centred()
    data.train.y[:] = 2 * data.train.x[:, 1]
    model = train(data, depth=0, l1=0.2, lr=0.1, max_epochs=100, **PLAIN_SGD).model
    assert (inspection.zero_weights(model), inspection.unused_inputs(model)) == (0.75, [0, 2, 3])


@pytest.mark.parametrize(("model", "size"), [("mlp", {"width": 12}), ("cnn", {"channels": 12})])
def test_max_norm_caps_each_unit_and_leaves_those_inside_untouched(model, size):
    one_step = {**size, "batch_size": 99, "max_epochs": 1}
    free, capped = (
        f.model.tensors
        for f in fit(pictures(), [Recipe(one_step), Recipe(one_step | {"max_norm": 0.58})], model)
    )
    before, after = (tensors["layer1.weight"][0].flatten(0, -2) for tensors in (free, capped))
    inside = before.norm(dim=0) <= 0.58
    assert 0 < inside.sum() < 12 and torch.equal(before[:, inside], after[:, inside])
    assert_same(after[:, ~inside], (0.58 * before / before.norm(dim=0))[:, ~inside])


def test_with_more_columns_than_rows_a_vanishing_penalty_gives_the_pseudoinverse():
    data = centred(rows=6, inputs=15)
    exact = torch.linalg.pinv(data.train.x) @ data.train.y
    errors = [
        (linear_weights(data, l2=a, momentum=0.98, max_epochs=1500) - exact).norm()
        for a in (0.1, 1e-3)
    ]
    assert errors[1] < 2e-3 * exact.norm() < errors[0]


def test_on_separable_rows_the_weights_grow_without_decay_and_settle_with_it():
    rows = problem(classes=2, noise=0).train
    data = Data(rows, Rows(rows.x, rows.y), 2)
    free, decayed = (
        [linear_weights(data, weight_decay=decay, max_epochs=n).norm().item() for n in (300, 600)]
        for decay in (0, 0.1)
    )
    assert free[1] > 1.1 * free[0] and decayed[1] == pytest.approx(decayed[0], rel=1e-3)


def test_tying_pulls_towards_the_other_model_by_its_formula():
    other = torch.tensor([3.0, -2, 1, 0], dtype=torch.float64)
    data = dataclasses.replace(
        centred(scales=SCALES), references={"b": {"layer0.weight": other.view(1, 4, 1)}}
    )
    found = {
        strength: linear_weights(data, tie=strength, tie_to="b") for strength in (0.01, 0.1, 1.0)
    }
    distances = [(w - other).norm() for w in found.values()]
    assert distances == sorted(distances, reverse=True)
    assert_same(found[1.0], (CURVATURES * ridge(data) + 2 * other) / (CURVATURES + 2), 1e-8)


def test_tying_to_the_other_tasks_tower_brings_the_two_together(steps):
    distances = []
    for strength in (1e-4, 1e-2, 1.0):
        train(pictures(), auxiliary_weight=1, tie=strength, tie_to="auxiliary", max_epochs=20)
        last = steps[-1].tensors
        distances.append((last["layer0.weight"] - last["tower.layer0.weight"]).norm())
    assert distances[0] > distances[1] > distances[2]
