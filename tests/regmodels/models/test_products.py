"""Each route and precision of the matrix products gives what the plain one gives."""

import pytest
import torch

from regmodels import Recipe, UserModel, fit
from regmodels.models import products
from tests.regmodels.modules import convolutional
from tests.regmodels.problems import DEVICES, assert_same, log_loss, pictures


@pytest.mark.parametrize("shape", [(3, 2, 5, 4), (8, 32, 64, 40), (2, 130, 200, 180)])
@pytest.mark.parametrize("turned", [False, True])
def test_each_route_gives_the_product_and_its_first_two_derivatives(shape, turned):
    members, n, k, m = shape
    source = torch.Generator().manual_seed(0)
    x = torch.randn(n, k, generator=source).expand(members, n, k).requires_grad_()
    w = torch.randn(members, k * m + 16, generator=source)[:, 16:]
    w = (w.view(-1, m, k).mT if turned else w.view(-1, k, m)).div(k).requires_grad_()
    bias = torch.randn(members, m, generator=source)

    def derivatives(z):
        (first,) = torch.autograd.grad(z.tanh().sum(), x, create_graph=True)
        return z, first, *torch.autograd.grad(first.square().sum(), [x, w])

    expected = derivatives(torch.baddbmm(bias[:, None], x, w))
    assert_same(derivatives(products.product(x, w, bias)), expected, 1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("model", "params"),
    [("mlp", {}), ("mlp", {"adversarial": 0.01}), ("cnn", {}), (UserModel(convolutional), {})],
)
def test_bfloat16_changes_the_rounding_and_little_else(model, params, device):
    data = pictures(rows=64)
    rows = [type(part)(part.x.float(), part.y) for part in (data.train, data.validation)]
    base = {"max_epochs": 2, "dropout": 0.1, "ensemble_size": 2, **params}
    recipes = [Recipe({**base, "precision": name}) for name in ("float32", "bfloat16")]
    full, half = (each.model for each in fit(type(data)(*rows, 3), recipes, model, device))
    assert 0 < abs(log_loss(full, rows[1]) - log_loss(half, rows[1])) < 0.01
    assert half.predict(rows[1].x).dtype is torch.float32
