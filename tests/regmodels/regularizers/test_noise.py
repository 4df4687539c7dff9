"""Noise, augmentation and changed labels."""

import pytest
import torch
from torch.nn import functional as F

from regmodels import Data, Rows
from tests.regmodels.problems import (
    FROZEN,
    assert_same,
    assert_trains_as,
    centred,
    flat,
    linear_weights,
    log_loss,
    pictures,
    problem,
    ridge,
    train,
)

SETTLING = {"schedule": "cosine", "lr": 0.03, "max_epochs": 1500}


def test_input_noise_on_a_linear_model_is_ridge():
    data = centred(rows=200)
    assert_same(linear_weights(data, input_noise=0.7, **SETTLING), ridge(data, 0.49), 0.01)


def test_hidden_noise_adds_its_variance_through_the_output_weights(steps):
    model = train(
        problem(0), **FROZEN, depth=1, hidden_noise=0.3, batch_size=50, max_epochs=200
    ).model
    x = steps[0].data.train.x
    errors = torch.cat(
        [step.outputs[0] - model.predict(x[step.batch.indices[0]]) for step in steps]
    )
    assert errors.var().item() == pytest.approx(
        0.09 * model.tensors["layer1.weight"].square().sum().item(), rel=0.05
    )


def test_weight_noise_adds_the_squared_gradient_and_leaves_the_stored_weights(steps):
    data, still = problem(0), {**FROZEN, "depth": 1, "batch_size": 50, "eval_every": 9999}
    plain = train(data, **still).model
    weights = [x.requires_grad_() for name, x in plain.tensors.items() if "weight" in name]
    rows = plain.predict(data.train.x)[:, 0]
    squared = [
        sum(g.square().sum() for g in torch.autograd.grad(y, weights, retain_graph=True))
        for y in rows
    ]

    # With the network's own outputs as targets, the error is all due to the noise.
    data.train.y[:] = rows.detach()
    steps.clear()
    noisy = train(data, **still, weight_noise=0.003, max_epochs=1000).model
    error = 2 * torch.cat([step.losses for step in steps]).mean().item()
    assert error == pytest.approx(0.003**2 * torch.stack(squared).mean().item(), rel=0.08)
    assert torch.equal(flat(noisy), flat(plain))


def test_label_smoothing_is_pytorchs():
    def loss(network, x, y, step):
        return F.cross_entropy(network(x), y, label_smoothing=0.2)

    assert_trains_as(problem(), {"label_smoothing": 0.2}, loss)


def test_smoothed_logits_stay_finite_on_separable_rows():
    data = problem(classes=2, noise=0)
    sizes = [
        linear_weights(data, label_smoothing=0.1, max_epochs=n).norm().item() for n in (400, 800)
    ]
    assert sizes[1] == pytest.approx(sizes[0], rel=1e-4)


def test_a_large_network_memorizes_random_labels_and_tests_at_chance(steps):
    data = problem(rows=100, inputs=20, noise=0)
    whole = {"width": 128, "batch_size": 100, "max_epochs": 150}
    corrupt = train(data, **whole, label_corruption=1.0).model
    first, last = (
        s.batch.y[0, s.batch.indices[0].argsort()].argmax(1) for s in (steps[0], steps[-1])
    )
    assert torch.equal(first, last) and torch.equal(corrupt.predict(data.train.x).argmax(1), last)
    assert 0.2 < (last == data.train.y).double().mean() < 0.45
    clean, random = (
        (model.predict(data.validation.x).argmax(1) == data.validation.y).double().mean()
        for model in (train(data, **whole).model, corrupt)
    )
    assert random < 0.5 < 0.7 < clean


def dots(row=8, column=14):
    """300 equal images of 21 × 25 with one bright spot. Their centre is at (10, 12)."""
    x = torch.zeros(300, 1, 21, 25, dtype=torch.float64)
    x[:, :, row - 1 : row + 2, column - 1 : column + 2] = 1
    return Data(Rows(x, torch.arange(300) % 2), Rows(x[:4], torch.arange(4) % 2), 2)


def spots(steps, **params):
    """Where the spot lands in each row, from the image's centre."""
    train(dots(4, 20), batch_size=300, max_epochs=1, **params)
    x = steps[-1].batch.x[0, :, 0]
    down, across = (
        (x.sum(2) * (torch.arange(21) - 10)).sum(1),
        (x.sum(1) * (torch.arange(25) - 12)).sum(1),
    )
    return torch.complex(across, down) / x.sum((1, 2))


def assert_spans(values, low, high):
    margin = 0.04 * (high - low)
    assert [values.min().item(), values.max().item()] == pytest.approx([low, high], abs=margin)


def test_each_row_is_shifted_turned_scaled_or_mirrored_on_its_own(steps):
    start = complex(8, -6)
    shifts = spots(steps, translate=2) - start
    assert_spans(shifts.real, -2, 2)
    assert_spans(shifts.imag, -2, 2)
    turns = spots(steps, rotate=15) / start
    assert_spans(turns.angle().rad2deg(), -15, 15)
    assert (turns.abs() - 1).abs().max() < 0.02
    assert_spans((spots(steps, scale=0.2) / start).abs(), 0.8, 1.2)
    assert (spots(steps, flip=0.3).real < 0).double().mean() == pytest.approx(0.3, abs=0.07)


def test_validation_rows_are_not_augmented_and_members_of_one_seed_share_their_augmentation(steps):
    data, shaken = (
        pictures(),
        {"translate": 2, "rotate": 20, "flip": 0.5, "cutout": 0.4, "mixup": 1},
    )
    fitted = train(data, **shaken)
    assert fitted.histories[0].validation_loss[-1] == pytest.approx(
        log_loss(fitted.model, data.validation)
    )
    count = len(steps)
    train(data, **shaken, dropout=0.5, lr=0.1)
    assert all(
        torch.equal(a.batch.x, b.batch.x) for a, b in zip(steps[:count], steps[count:], strict=True)
    )


def test_cutout_blanks_one_box_of_its_size(steps):
    data = pictures(200, (12, 12))
    train(data, cutout=0.5, batch_size=200, max_epochs=1)
    blank = steps[0].batch.x[0, :, 0] == 0
    heights, widths = blank.any(2).sum(1), blank.any(1).sum(1)
    assert torch.equal(blank.sum((1, 2)), heights * widths)
    assert (heights.min(), heights.max(), widths.max()) == (3, 6, 6)


@pytest.mark.parametrize("key", ["mixup", "cutmix"])
def test_labels_are_blended_as_much_as_the_images(steps, key):
    y = torch.arange(2000) % 2
    rows = Rows(y.double().view(-1, 1, 1, 1).expand(-1, 1, 10, 10), y)
    train(Data(rows, rows, 2), batch_size=2000, max_epochs=1, **{key: 0.5})
    x, share = steps[0].batch.x[0], steps[0].batch.y[0, :, 1]
    assert_same(x.mean((1, 2, 3)), share)
    blended = share[(share > 0) & (share < 1)]
    assert len(blended) > 700 and (len(x.unique()) == 2) == (key == "cutmix")
    if key == "mixup":
        assert blended.var().item() == pytest.approx(1 / (4 * (2 * 0.5 + 1)), rel=0.1)


def test_class_weights_are_pytorchs_with_the_mean_over_rows():
    data = problem()
    weights = 50 / (3 * data.train.y.bincount().double())

    def loss(network, x, y, step):
        return F.cross_entropy(network(x), y, weights, reduction="sum") / len(y)

    assert_trains_as(data, {"class_weight": "balanced"}, loss)
