"""The mathematics of the methods for fine-tuning. `test_streams.py` has clipping and warm-up."""

import torch
from torch import nn

from regmodels import Recipe, UserModel
from tests.regmodels.problems import (
    SMALL,
    assert_same,
    flat,
    initial_tensors,
    plain_batches,
    plain_flat,
    plain_loss,
    plain_network,
    problem,
    train,
)


def test_layer_wise_decay_equals_adamw_with_a_rate_for_each_layer():
    data, params = problem(), {"layer_lr_decay": 0.5, "weight_decay": 0.3}
    network = plain_network(data, recipe := Recipe(SMALL | params))
    groups = [
        {"params": [x], "lr": SMALL["lr"] * 0.5**below, "weight_decay": 0.3 * (x.ndim > 1)}
        for below, layer in enumerate(network[::-2])
        for x in layer.parameters()
    ]
    optimizer = torch.optim.AdamW(groups)
    for x, y in plain_batches(data, recipe):
        optimizer.zero_grad()
        plain_loss(network(x), y).backward()
        optimizer.step()
    assert_same(flat(train(data, **params).model), plain_flat(network))


def test_a_numbered_block_is_one_layer_for_the_decay():
    def build(params, input_shape, outputs):
        blocks = [nn.Sequential(nn.Linear(5, 5), nn.LayerNorm(5), nn.Linear(5, 5)) for _ in "ab"]
        return nn.Sequential(*blocks, nn.Linear(5, outputs))

    slots = UserModel(build).network((5,), 3).slots((5,), 3)
    assert [slot.depth for slot in slots] == [0] * 6 + [1] * 6 + [2] * 2


def test_mixout_leaves_the_starting_weights_as_they_are_and_masks_only_what_has_moved(steps):
    data = problem()
    train(data, mixout=0.5, depth=0, max_epochs=1)
    start = initial_tensors(data, Recipe(SMALL | {"depth": 0}))
    first = steps[0]
    assert_same(
        first.outputs.detach(), first.batch.x @ start["layer0.weight"] + start["layer0.bias"]
    )
    moved = train(data, mixout=0.5, depth=0, max_epochs=1, batch_size=50).model.tensors
    kept = (moved["layer0.weight"] == start["layer0.weight"]).double().mean()
    assert 0.1 < kept < 0.9
