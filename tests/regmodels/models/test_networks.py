"""Convolution, batch normalization, bottlenecks, skip paths and pooling."""

import pytest
import torch
from torch import nn

from regmodels import Recipe, fit, restore
from regmodels.models import layers
from regmodels.models.cnn import Cnn
from regmodels.models.layout import Kind
from tests.regmodels.problems import (
    DEVICES,
    FROZEN,
    PLAIN_SGD,
    assert_same,
    pictures,
    plain_batches,
    plain_loss,
    problem,
    train,
)


class UnitsLast(nn.Module):
    def forward(self, h):
        return h.movedim(1, -1).flatten(1)


def sequential(start, images, output_batch_norm):
    """With the weights of a model's first member."""
    modules = []
    for layer in range(3):
        weight, bias = (start.tensors[f"layer{layer}.{part}"][0] for part in ("weight", "bias"))
        if weight.ndim == 4:
            affine, weight = nn.Conv2d(*weight.shape[2:], 3, padding=1), weight.permute(3, 2, 0, 1)
        else:
            affine, weight = nn.Linear(*weight.shape), weight.T
        affine.double().load_state_dict({"weight": weight, "bias": bias})
        norm = (nn.BatchNorm2d if images else nn.BatchNorm1d)(len(bias))
        modules += [affine, norm, nn.ReLU()] if layer < 2 else [UnitsLast(), affine]
        modules += [nn.MaxPool2d(2)] if images and layer == 0 else []
    modules += [nn.BatchNorm1d(len(bias))] if output_batch_norm else []
    return nn.Sequential(*modules).double()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("model", "data", "size"),
    [("mlp", problem(rows=33), {"width": 6}), ("cnn", pictures(33, (9, 10), 2), {"channels": 4})],
)
@pytest.mark.parametrize("outputs", [False, True])
def test_each_member_equals_pytorchs_convolution_and_batch_norm(device, model, data, size, outputs):
    """33 rows leave a last batch of one row."""
    shape = {**size, **PLAIN_SGD, "batch_norm": True, "batch_size": 16, "max_epochs": 3}
    shape["output_batch_norm"] = outputs
    recipes = [Recipe({**shape, "lr": lr}, seed) for seed, lr in enumerate((0.1, 0.03))]
    for recipe, fitted in zip(recipes, fit(data, recipes, model, device), strict=True):
        start = fit(data, [Recipe({**shape, **FROZEN}, recipe.seed)], model)[0].model
        network = sequential(start, model == "cnn", outputs)
        optimizer = torch.optim.SGD(network.parameters(), recipe.params["lr"])
        for x, y in plain_batches(data, recipe):
            optimizer.zero_grad()
            plain_loss(network(x), y).backward()
            optimizer.step()
        x = data.validation.x
        assert_same(fitted.model.predict(x).cpu(), network.eval()(x).log_softmax(1), 1e-8)


def test_grouped_convolution_equals_one_member_at_a_time():
    x, w, bias = (
        torch.randn(s, dtype=torch.float64) for s in ((3, 2, 5, 6, 4), (3, 3, 3, 4, 7), (3, 7))
    )
    assert_same(layers.convolve_grouped(x, w, bias), layers.convolve_in_turn(x, w, bias))


def test_batch_norm_survives_batches_of_one_row():
    assert train(problem(rows=5), batch_norm=True, batch_size=1).model is not None


@pytest.mark.parametrize(("bottleneck", "weights"), [(None, 589_824), (64, 69_632)])
def test_a_bottleneck_cuts_the_weights_of_a_layer(bottleneck, weights):
    slots = Cnn(channels=256, bottleneck=bottleneck).slots((3, 8, 8), 10)
    assert sum(s.size for s in slots if s.layer == 1 and s.kind is Kind.WEIGHT) == weights


@pytest.mark.parametrize(
    ("skip", "closed"),
    [("residual", {"layer1.weight": 0, "layer1.bias": 0}), ("highway", {"layer1.gate.bias": -1e3})],
)
def test_a_zeroed_block_or_a_closed_gate_is_the_identity(skip, closed):
    data = problem()
    deep = train(data, skip=skip).model
    tensors = {
        name.replace("layer2", "layer1"): x
        for name, x in deep.tensors.items()
        if "layer1" not in name
    }
    shallow = restore("mlp", {"depth": 1, "width": 8}, (5,), 3, tensors).predict(data.validation.x)
    assert not torch.allclose(deep.predict(data.validation.x), shallow)
    for name, value in closed.items():
        deep.tensors[name].fill_(value)
    assert_same(deep.predict(data.validation.x), shallow)


def test_stochastic_pooling_picks_in_proportion_and_predicts_with_the_weighted_mean(monkeypatch):
    calls, pool = [], layers.stochastic_pool

    def recording(name, h, run):
        calls.append((h.detach(), pool(name, h, run)))
        return calls[-1][1]

    monkeypatch.setattr(layers, "stochastic_pool", recording)
    data = pictures(400)
    data.train.x[:] = data.train.x[0].clone()
    params = {**FROZEN, "pooling": "stochastic", "depth": 1, "channels": 4, "batch_size": 400}
    fit(data, [Recipe({**params, "max_epochs": 8, "eval_every": 99})], "cnn")
    *trained, (h, evaluated) = calls

    def windows(h):
        return h.unfold(-3, 2, 2).unfold(-3, 2, 2).flatten(-2)

    values = windows(trained[0][0][0, 0])
    picked = torch.cat([pooled[0] for _, pooled in trained])[..., None] == values
    chances = (values / values.sum(-1, keepdim=True)).nan_to_num()
    assert (picked.double().mean(0) - chances)[values > 0].abs().max() < 0.04
    assert_same(evaluated, (windows(h).square().sum(-1) / windows(h).sum(-1)).nan_to_num())
