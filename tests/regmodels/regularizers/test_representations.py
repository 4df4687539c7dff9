"""Sparse representations, input encodings, and further tasks for the trunk."""

import dataclasses

import pytest
import torch

from regmodels import Data, Recipe, Rows, fit, inspection
from regmodels.models.network import Mode
from regmodels.regularizers.hooks import HookedPass
from tests.regmodels.problems import (
    SMALL,
    assert_same,
    assert_trains_as,
    flat,
    log_loss,
    pictures,
    plain_loss,
    problem,
    train,
)


def as_seen(model, x):
    """The inputs as the first member's first layer gets them."""
    run = HookedPass(model.tensors, Mode.EVALUATE, model.hooks)
    return run.inputs(x.expand(len(model), *x.shape))[0]


def first_hidden(model, x):
    return (x @ model.tensors["layer0.weight"][0] + model.tensors["layer0.bias"][0]).relu()


@pytest.mark.parametrize(
    ("key", "each"),
    [("activation_l1", torch.abs), ("activation_student_t", lambda h: (1 + h**2).log())],
)
def test_activation_penalties_have_the_gradient_of_their_formula(key, each):
    def loss(network, x, y, step):
        penalty = sum(each(network[:end](x)).sum(1).mean() for end in (2, 4))
        return plain_loss(network(x), y) + 0.1 * penalty

    assert_trains_as(problem(), {key: 0.1}, loss)


def test_the_share_of_active_units_falls_with_the_l1_penalty():
    data, long = problem(), {**SMALL, "width": 32, "max_epochs": 30}
    fits = fit(data, [Recipe({**long, "activation_l1": a}) for a in (0, 0.003, 0.03)])
    shares = [inspection.active_units(fitted.model, data.validation.x) for fitted in fits]
    assert shares[0] > shares[1] > shares[2] > 0


@pytest.mark.parametrize("target", [0.05, 0.6])
def test_the_mean_activation_approaches_its_target(target):
    data = problem()
    model = train(
        data,
        depth=1,
        batch_size=50,
        max_epochs=300,
        lr=0.05,
        activation_kl=3,
        activation_target=target,
    ).model
    assert first_hidden(model, data.train.x).tanh().mean(0).tolist() == pytest.approx(
        [target] * 8, abs=0.02
    )


def test_a_k_sparse_layer_keeps_the_k_largest_in_training_and_prediction():
    def largest(h):
        return h * (h >= h.topk(3).values[:, -1:])

    def loss(network, x, y, step):
        return plain_loss(network[2](largest(network[:2](x))), y)

    data = problem()
    assert_trains_as(data, {"depth": 1, "k_sparse": 3}, loss)
    assert 0.3 < inspection.active_units(train(data, k_sparse=3).model, data.validation.x) <= 3 / 8


@pytest.mark.parametrize("k", [1, 3, 6])
def test_pursuit_codes_match_scikit_learn(k):
    orthogonal_mp = pytest.importorskip("sklearn.linear_model").orthogonal_mp
    data = problem(inputs=10)
    model = train(data, omp_k=k).model
    atoms, x = model.tensors["Omp//atoms"][0], data.validation.x
    expected = orthogonal_mp(atoms.T.numpy(), x.T.numpy(), n_nonzero_coefs=k).T
    assert_same(as_seen(model, x).numpy(), expected, 1e-8)


def test_pursuit_stops_once_a_row_is_explained():
    data = problem(inputs=4)
    model = train(data, omp_k=99).model
    atoms = model.tensors["Omp//atoms"][0]
    x = torch.cat([2 * atoms[:1], 0 * atoms[:1], data.validation.x])
    assert_same(as_seen(model, x) @ atoms, x, 1e-7)
    assert as_seen(model, x)[:2].count_nonzero(1).tolist() == [1, 0]


def test_pca_projects_on_components_of_the_training_and_unlabelled_rows():
    data = problem()
    data = dataclasses.replace(
        data, unlabelled=problem(seed=1).train.x * torch.tensor([5, 1, 1, 3, 1])
    )
    rows = torch.cat([data.train.x, data.unlabelled])
    mean, axes = rows.mean(0), torch.linalg.svd(rows - rows.mean(0)).Vh[:2]
    x = data.validation.x
    assert_same(as_seen(train(data, pca=2).model, x), mean + (x - mean) @ axes.T @ axes)


@pytest.mark.parametrize("key", ["reconstruction", "vat"])
def test_unlabelled_rows_change_the_trunk_and_enter_no_supervised_loss(steps, key):
    data = problem()
    first, second = (dataclasses.replace(data, unlabelled=problem(seed=s).train.x) for s in (1, 2))
    assert torch.equal(flat(train(first).model), flat(train(data).model))
    fits = [train(each, **{key: 1}) for each in (first, second)]
    assert not torch.allclose(*(fitted.model.tensors["layer0.weight"] for fitted in fits))
    assert all(torch.equal(step.batch.x, data.train.x[step.batch.indices]) for step in steps)
    assert fits[0].histories[0].validation_loss[-1] == pytest.approx(
        log_loss(fits[0].model, data.validation)
    )


def test_auxiliary_heads_of_either_kind_learn_their_columns_despite_gaps(steps):
    rows = problem(rows=200).train
    other = torch.stack([(rows.x[:, 0] > 0).double(), rows.x[:, 1]], 1)
    gappy = other.masked_fill(torch.arange(400).view(200, 2) % 3 == 0, torch.nan)
    data = Data(
        Rows(rows.x, rows.y, gappy), Rows(rows.x, rows.y, gappy), 3, auxiliary_classes=(2, 0)
    )
    model = train(data, depth=1, width=32, auxiliary_weight=1, max_epochs=30).model
    head = steps[-1].tensors
    outputs = first_hidden(model, rows.x) @ head["auxiliary.weight"][0] + head["auxiliary.bias"][0]
    assert (outputs[:, :2].argmax(1) == other[:, 0]).double().mean() > 0.95
    assert (outputs[:, 2] - other[:, 1]).square().mean() < 0.02
    assert not any("auxiliary" in name for name in model.tensors)


def test_an_auxiliary_weight_of_zero_gives_the_single_task_result():
    data = pictures()
    single = Data(*(Rows(rows.x, rows.y) for rows in (data.train, data.validation)), 3)
    zero, _ = fit(data, [Recipe({**SMALL, "auxiliary_weight": weight}) for weight in (0, 1)])
    assert_same(flat(zero.model), flat(train(single).model))


def test_a_members_hidden_columns_have_no_effect_on_it():
    data = problem(inputs=10)
    model = train(data, feature_fraction=0.3, ensemble_size=4).model
    x = data.validation.x
    moves = [
        model.member_predictions(x + torch.eye(10)[column]) != model.member_predictions(x)
        for column in range(10)
    ]
    seen = torch.stack([moved.flatten(1).any(1) for moved in moves], 1)
    assert seen.sum(1).tolist() == [3] * 4 and len(seen.unique(dim=0)) > 1
