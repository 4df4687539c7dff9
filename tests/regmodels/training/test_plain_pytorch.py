"""A member of a stack equals the same network trained by short plain PyTorch."""

import pytest
import torch
from torch import nn

from regmodels import Recipe, fit
from regmodels.randomness import Rng
from tests.regmodels.problems import (
    CPU,
    DEVICES,
    SMALL,
    assert_same,
    flat,
    member_seed,
    plain_batches,
    plain_flat,
    plain_loss,
    plain_network,
    plain_training,
    problem,
    train,
)


def train_with_torch_optim(data, recipe):
    params, network = recipe.params, plain_network(data, recipe)
    weights = [p for p in network.parameters() if p.ndim > 1]
    biases = [p for p in network.parameters() if p.ndim == 1]
    if params["optimizer"] == "adamw":
        groups = [{"params": weights}, {"params": biases, "weight_decay": 0.0}]
        optimizer = torch.optim.AdamW(groups, params["lr"], weight_decay=params["weight_decay"])
    else:
        optimizer = torch.optim.SGD(network.parameters(), params["lr"], params["momentum"])
    batches = plain_batches(data, recipe)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for x, y in batches:
        optimizer.zero_grad()
        plain_loss(network(x), y).backward()
        if params["optimizer"] == "sgd":
            for weight in weights:
                weight.data *= 1 - optimizer.param_groups[0]["lr"] * params["weight_decay"]
        optimizer.step()
        if params["schedule"] == "cosine":
            cosine.step()
    return network


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_each_member_equals_torch_optim(device, classes, depth, optimizer, schedule):
    data = problem(classes)
    shape = {**SMALL, "depth": depth, "optimizer": optimizer, "schedule": schedule}
    recipes = [
        Recipe({**shape, "lr": lr, "weight_decay": decay, "momentum": momentum}, seed)
        for lr, decay, momentum, seed in [(0.01, 0, 0.9, 0), (0.03, 2, 0.5, 0), (0.002, 0.1, 0, 1)]
    ]
    for recipe, fitted in zip(recipes, fit(data, recipes, device=device), strict=True):
        network = train_with_torch_optim(data, recipe)
        assert_same(flat(fitted.model), plain_flat(network))
        expected = plain_loss(network(data.validation.x), data.validation.y).item()
        assert fitted.histories[0].validation_loss[-1] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("steps", [1, 2, 3, 7])
def test_weight_decay_equals_adamw_step_for_step(steps):
    data = problem()
    whole_batches = {**SMALL, "batch_size": 50, "max_epochs": steps}
    recipe = Recipe(
        {**whole_batches, "weight_decay": 3, "optimizer": "adamw", "schedule": "constant"}
    )
    assert_same(
        flat(fit(data, [recipe])[0].model), plain_flat(train_with_torch_optim(data, recipe))
    )


def test_a_huge_decay_leaves_the_bias_to_learn_the_class_prior():
    data = problem(classes=2, rows=100)
    data.train.y[:] = (torch.arange(100) < 10).long()
    fitted = train(
        data, weight_decay=30, lr=0.03, batch_size=100, max_epochs=400, schedule="cosine"
    )
    rare = fitted.model.predict(data.validation.x).exp()[:, 1]
    assert rare.tolist() == pytest.approx([0.1] * 40, abs=0.02)


class GivenMask(nn.Module):
    def __init__(self, rate, rng):
        super().__init__()
        self.rate, self.rng = rate, rng

    def forward(self, x):
        return x * (self.rng.uniform(x[None])[0] >= self.rate) / (1 - self.rate)


def test_dropout_equals_sequential_given_the_same_masks():
    data, recipe = problem(), Recipe({**SMALL, "dropout": 0.4, "input_dropout": 0.2})

    def mask(rate, purpose, step):
        return GivenMask(rate, Rng([member_seed(recipe)], purpose, CPU).at(step))

    def loss(network, x, y, step):
        masked = nn.Sequential(
            mask(0.2, "InputDropout/", step),
            *network[:2],
            mask(0.4, "Dropout/hidden0", step),
            *network[2:4],
            mask(0.4, "Dropout/hidden1", step),
            network[4],
        )
        return plain_loss(masked(x), y)

    assert_same(flat(fit(data, [recipe])[0].model), plain_training(data, recipe, loss))


def test_dropout_is_inert_in_evaluation():
    data = problem()
    fitted = train(data, dropout=0.5, input_dropout=0.3)
    h, tensors = data.validation.x, fitted.model.tensors
    for layer in range(3):
        z = h @ tensors[f"layer{layer}.weight"][0] + tensors[f"layer{layer}.bias"][0]
        h = z.relu()
    assert_same(fitted.model.predict(data.validation.x), z.log_softmax(1))
    expected = plain_loss(z, data.validation.y).item()
    assert fitted.histories[0].validation_loss[-1] == pytest.approx(expected)
