"""Adversarial and tangent methods."""

import pytest
import torch
from torch.nn import functional as F

from regmodels import Data, Recipe, Rows, fit, inspection
from regmodels.features.tangents import learned_encoder, transform_tangents
from regmodels.models.neighbours import tangent_distances
from regmodels.training.steppers.autograd import AutogradStepper
from tests.regmodels.problems import (
    FROZEN,
    PLAIN_SGD,
    assert_same,
    assert_trains_as,
    pictures,
    plain_loss,
    problem,
    train,
)

STEP = 1e-5


@pytest.fixture
def extra_inputs(monkeypatch):
    """The first member's inputs in each further forward pass."""
    seen = []

    def recording(outputs):
        def record(self, x, *mode):
            seen.append(x[0].detach())
            return outputs(self, x, *mode)

        return record

    for name in ("outputs", "full_precision_outputs"):
        monkeypatch.setattr(AutogradStepper, name, recording(getattr(AutogradStepper, name)))
    return seen


def test_adversarial_training_is_half_the_clean_loss_and_half_the_attacked():
    def loss(network, x, y, step):
        (gradient,) = torch.autograd.grad(plain_loss(network(x := x.requires_grad_()), y), x)
        return (plain_loss(network(x), y) + plain_loss(network(x + 0.2 * gradient.sign()), y)) / 2

    assert_trains_as(problem(), {"adversarial": 0.2}, loss)


def test_the_attack_lowers_a_logistic_margin_by_the_l1_norm_of_the_weights(steps, extra_inputs):
    data = problem(classes=2)
    model = train(data, **FROZEN, depth=0, adversarial=0.3).model
    norm = model.tensors["layer0.weight"].diff().abs().sum()

    def margins(outputs, y):
        return outputs.diff()[:, 0] * (2 * y - 1)

    x, y = steps[0].batch.x[0], data.train.y[steps[0].batch.indices[0]]
    lowered = margins(model.predict(x), y) - 0.3 * norm
    assert_same(margins(model.predict(extra_inputs[1]), y), lowered)
    assert_same(margins(inspection.attacked_predictions(model, Rows(x, y), 0.3), y), lowered)


def test_further_passes_leave_batch_norms_statistics_alone():
    one_step = {"batch_norm": True, "batch_size": 99, "max_epochs": 1}
    extra = dict.fromkeys(
        ["adversarial", "vat", "double_backprop", "tangent_prop", "reconstruction"], 1
    )
    plain, busy = (train(pictures(), **one_step, **more).model.tensors for more in ({}, extra))
    assert all(torch.equal(plain[name], busy[name]) for name in ("layer0.mean", "layer1.variance"))


def test_the_virtual_adversarial_direction_is_the_top_eigenvector_of_the_divergence(extra_inputs):
    model = train(
        problem(classes=4), **FROZEN, max_epochs=1, vat=1, vat_radius=0.7, vat_iterations=150
    ).model
    for x, moved in list(zip(extra_inputs[0], extra_inputs[151], strict=True))[:6]:

        def divergence(r, x=x):
            return F.kl_div(
                model.predict((x + r)[None]), model.predict(x[None]).exp(), reduction="sum"
            )

        top = torch.linalg.eigh(torch.autograd.functional.hessian(divergence, 0 * x)).eigenvectors[
            :, -1
        ]
        assert (moved - x).norm() == pytest.approx(0.7) and abs((moved - x) @ top) > 0.699


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_a_narrow_format_finds_the_same_virtual_adversarial_direction(extra_inputs, precision):
    rows = Rows(problem().train.x.float(), problem().train.y)

    def direction(precision):
        extra_inputs.clear()
        train(Data(rows, rows, 3), max_epochs=1, vat=1, precision=precision)
        return extra_inputs[2] - extra_inputs[0]

    assert (direction(precision) * direction("float32")).sum(1).min() > 0.999


def test_double_backpropagation_matches_finite_differences():
    def loss(network, x, y, step):
        def each(x):
            return F.cross_entropy(network(x), y, reduction="none")

        slopes = [(each(x + d) - each(x - d)) / (2 * STEP) for d in STEP * torch.eye(5).to(x)]
        return each(x).mean() + 2 * torch.stack(slopes).square().sum(0).mean()

    assert_trains_as(problem(), {**PLAIN_SGD, "lr": 0.3, "double_backprop": 2}, loss, 1e-7)


def test_tangent_propagation_matches_finite_differences():
    def loss(network, x, y, step):
        rows = x.flatten(1)
        changes = [
            network(rows + STEP * v) - network(rows - STEP * v)
            for v in transform_tangents(x).unbind(1)
        ]
        return (
            plain_loss(network(rows), y)
            + 2 * (torch.stack(changes) / (2 * STEP)).square().sum((0, 2)).mean()
        )

    assert_trains_as(pictures(), {**PLAIN_SGD, "lr": 0.3, "tangent_prop": 2}, loss, 1e-7)


def blob(across=0.0, down=0.0, turn=0.0, zoom=0.0, at=(2, -1)):
    """A smooth spot on 24 × 24 pixels, seen through a slightly moved frame."""
    axis = torch.arange(24, dtype=torch.float64) - 11.5
    z = torch.complex(*torch.meshgrid(axis, axis, indexing="xy"))
    z = z * torch.tensor(complex(zoom, turn) / 12).exp() + complex(across, down)
    return (-((z.real - at[0]) ** 2) / 18 - (z.imag - at[1]) ** 2 / 10).exp()[None]


def test_the_tangents_are_those_of_shift_rotation_and_scale():
    for tangent, motion in zip(
        transform_tangents(blob()), ("across", "down", "turn", "zoom"), strict=True
    ):
        change = (blob(**{motion: 0.01}) - blob(**{motion: -0.01})).flatten() / 0.02
        assert (tangent - change).norm() < 0.1 * change.norm()


def circle():
    source = torch.Generator().manual_seed(0)
    plane = 2 * torch.linalg.qr(torch.randn(10, 2, generator=source, dtype=torch.float64)).Q.T
    angle = 2 * torch.pi * torch.rand(300, generator=source, dtype=torch.float64)
    rows = Rows(torch.stack([angle.cos(), angle.sin()], 1) @ plane, (angle > torch.pi).long())
    return Data(rows, rows, 2), torch.stack([-angle.sin(), angle.cos()], 1) @ plane / 2


def test_on_a_circle_in_ten_dimensions_the_learned_tangent_is_the_circles_and_training_uses_it():
    data, along = circle()
    learned = learned_encoder(data).tangents(data.train.x, 1)[:, 0]
    assert (learned * along).sum(1).abs().quantile(0.05) > 0.95

    slopes = []
    for strength in (0, 1):
        model = train(
            data, tangent_prop=strength, tangents="learned", tangent_count=1, max_epochs=10
        ).model
        slopes.append(
            (model.predict(data.train.x + 0.01 * along) - model.predict(data.train.x)).norm()
        )
    assert slopes[1] < slopes[0] / 4


def distances(a, b):
    tangent = tangent_distances(
        a.flatten(-3), transform_tangents(a), b.flatten(-3), transform_tangents(b)
    )
    return tangent, (a - b).flatten(-3).norm(dim=-1)


def test_tangent_distance_is_never_above_euclids_and_far_below_for_a_shifted_image():
    x = pictures(40).train.x
    tangent, euclid = distances(x[:20], x[20:])
    assert (tangent <= euclid).all()
    tangent, euclid = distances(blob(), blob(across=1, down=-0.5))
    assert tangent < 0.1 * euclid


def test_the_nearest_neighbour_is_the_shifted_image_where_euclid_picks_another():
    stored = torch.stack([blob(across=1.5), blob() + 0.3 * blob(at=(-7, 7))])
    rows = Rows(stored, torch.tensor([0, 1]))
    (fitted,) = fit(Data(rows, rows, 2), [Recipe({"neighbours": 1})], "tangent_knn")
    assert (stored - blob()).flatten(1).norm(dim=1).argmin() == 1
    assert fitted.model.predict(blob()[None]).argmax() == 0
