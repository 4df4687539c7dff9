"""Targets of any shape train as in plain PyTorch, and their row scores stand for the outputs."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from regmodels import Data, Recipe, UserModel, fit
from regmodels.models.state_dicts import load_member
from regmodels.randomness import globally_seeded
from regmodels.recipe import members_of
from regmodels.row_scores import blocks_of, row_scores
from regmodels.streams import Loading, StreamedRows
from regmodels.tasks.other import OtherTask
from regmodels.tasks.own import UnfitFunction
from regmodels.training.batches import BatchOrder
from regmodels.training.member import Member
from tests.regmodels.problems import CPU, assert_same

TAGS = 3


def sentences(count):
    source = torch.Generator().manual_seed(0)
    tokens = [torch.randint(1, 9, (1 + n % 7,), generator=source) for n in range(count)]
    return [(x, x % TAGS) for x in tokens]


def collate(items):
    tokens, tags = zip(*items, strict=True)
    return pad_sequence(tokens, True), pad_sequence(tags, True, padding_value=-100)


def build(params, input_shape, outputs):
    return nn.Sequential(nn.Embedding(9, 4), nn.Tanh(), nn.Linear(4, outputs)).double()


def mean_loss(outputs, tags):
    return F.cross_entropy(outputs.mT, tags)


def token_losses(outputs, tags):
    return F.cross_entropy(outputs.mT, tags, reduction="none")


def flat_losses(outputs, tags):
    return token_losses(outputs, tags)[tags >= 0]


def iou(outputs, tags):
    predicted = (outputs.argmax(-1) == 1) & (tags >= 0)
    return {"iou": (predicted & (tags == 1)).sum() / (predicted | (tags == 1)).sum()}


@pytest.mark.parametrize("loss", [mean_loss, token_losses, flat_losses])
def test_each_member_of_a_stack_trains_as_plain_pytorch_does(loss):
    items = sentences(20)
    rows = StreamedRows(items, 20, Loading(collate, dtype=torch.float64, any_shape=True))
    data = Data(rows, rows, 0, task=OtherTask(width=TAGS, loss=loss))
    model = UserModel(build, example=lambda count: rows.first(count)[0], any_shape=True)
    recipes = [Recipe({"lr": lr, "batch_size": 3, "max_epochs": 2}) for lr in (0.01, 0.1)]
    for recipe, fitted in zip(recipes, fit(data, recipes, model), strict=True):
        ((_, seed),) = members_of(recipe)
        with globally_seeded(seed):
            plain = build({}, None, TAGS)
        optimizer = torch.optim.Adam(plain.parameters(), recipe.params["lr"])
        order = BatchOrder([Member(recipe.params, seed)], 20, CPU)
        for batches in order.between(0, order.steps):
            for indices in batches:
                tokens, tags = collate([items[n] for n in indices[0]])
                optimizer.zero_grad()
                loss(plain(tokens), tags).mean().backward()
                optimizer.step()
        trained = build({}, None, TAGS)
        load_member(trained, {name: x[0] for name, x in fitted.model.tensors.items()})
        for name, x in plain.state_dict().items():
            assert_same(trained.state_dict()[name], x)


def made_up_batches(rows):
    """Return outputs that are right for most tokens, in batches of different lengths."""
    source = torch.Generator().manual_seed(1)
    items = sorted(sentences(rows), key=lambda item: len(item[0]))
    batches = []
    for start in range(0, rows, 32):
        _, tags = collate(items[start : start + 32])
        noise = torch.randn(*tags.shape, TAGS, generator=source)
        batches.append((noise + F.one_hot(tags.clamp(min=0), TAGS), tags))
    return batches


def joined(batches):
    outputs = pad_sequence([row for x, _ in batches for row in x], True)
    return outputs, pad_sequence([row for _, y in batches for row in y], True, padding_value=-100)


@pytest.mark.parametrize("is_resampled", [False, True])
def test_the_means_of_row_scores_are_the_users_own_scores(is_resampled):
    task = OtherTask(loss=mean_loss, measure=iou, known={"iou": "max"}, padding=-100)
    batches = made_up_batches(75)
    table = row_scores(task, batches, is_resampled)
    loss = sum(len(y) * mean_loss(x, y).item() for x, y in batches) / 75
    assert table.shape == (75, 2)
    assert table.mean(0) == pytest.approx([loss, iou(*joined(batches))["iou"].item()])


def test_the_pseudo_values_of_a_mean_are_the_values_of_its_rows():
    outputs, y = torch.randn(2, 20, 4, 4, dtype=torch.float64)
    table = row_scores(OtherTask(loss=F.mse_loss), [(outputs, y)], is_resampled=True)
    assert table[:, 0] == pytest.approx((outputs - y).square().mean((1, 2)).numpy())


def test_resampled_row_scores_vary_as_a_ratio_does_on_resampled_rows():
    task = OtherTask(loss=mean_loss, measure=iou, known={"iou": "max"}, padding=-100)
    batches = made_up_batches(200)
    outputs, tags = joined(batches)
    column = row_scores(task, batches, is_resampled=True)[:, 1]
    blocks = blocks_of(task, 200)
    members = np.stack([np.flatnonzero(blocks == block) for block in np.unique(blocks)])
    draws = members[np.random.default_rng(0).integers(50, size=(200, 50))].reshape(200, -1)
    exact = np.array([iou(outputs[rows], tags[rows])["iou"].item() for rows in draws])
    assert np.std(column[draws].mean(1) - exact) < 0.1 * np.std(exact)


def test_metrics_on_targets_of_different_shapes_need_a_padding():
    task = OtherTask(loss=mean_loss, measure=iou, known={"iou": "max"})
    with pytest.raises(UnfitFunction, match="pad with one value"):
        row_scores(task, made_up_batches(75), is_resampled=False)
