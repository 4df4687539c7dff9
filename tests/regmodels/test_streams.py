"""Rows from a user's Dataset train as rows in memory do, and as plain PyTorch does."""

import dataclasses
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.utils.data import IterableDataset, TensorDataset

from regmodels import Data, Recipe, UserModel, fit, prefetching, restore
from regmodels.catalogue import SETTINGS, unmet
from regmodels.fitting import problem_of
from regmodels.recipe import members_of
from regmodels.streams import Loading, StreamedRows, UnfitData
from regmodels.tasks import Classification
from regmodels.tasks.own import OwnTask, UnfitFunction
from regmodels.training.batches import BatchOrder
from regmodels.training.member import Member
from tests.regmodels.cases import METHODS, NEEDED, Case, data_for, on_values
from tests.regmodels.problems import CPU, DEVICES, assert_same, flat, pictures, problem, train


def streamed(data, kind=TensorDataset, **loading):
    loading = Loading(None, data.input_shape, data.classes, dtype=torch.float64, **loading)
    parts = (StreamedRows(kind(x.x, x.y), len(x), loading) for x in (data.train, data.validation))
    return Data(*parts, data.classes)


class Sentences:
    """Tokens of varying lengths. The class is that of the first token."""

    def __init__(self, count, seed):
        source, self.loaded = torch.Generator().manual_seed(seed), 0
        self.items = [torch.randint(1, 9, (2 + n % 5,), generator=source) for n in range(count)]

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        self.loaded += 1
        return self.items[index], int(self.items[index][0]) % 3


def collate(items):
    tokens = nn.utils.rnn.pad_sequence([x for x, _ in items], batch_first=True)
    return {"tokens": tokens, "mask": tokens > 0}, torch.tensor([y for _, y in items])


class Tagger(nn.Module):
    def __init__(self, params, input_shape, outputs):
        super().__init__()
        assert input_shape is None
        self.words, self.mix = nn.Embedding(9, 6, padding_idx=1), nn.Linear(6, 6)
        self.act, self.drop, self.out = (
            nn.Tanh(),
            nn.Dropout(params.get("p", 0)),
            nn.Linear(6, outputs),
        )
        if "pretrained" in params:
            self.words.weight = nn.Parameter(
                torch.arange(54.0).view(9, 6).sin() * params["pretrained"], False
            )
            self.mix = nn.Identity()

    def forward(self, tokens, mask):
        h = (self.act(self.mix(self.words(tokens))) * mask[..., None]).sum(1)
        return SimpleNamespace(logits=self.out(self.drop(h)))


def sentences(**model):
    loading = Loading(collate, classes=3, dtype=torch.float64)
    data = Data(
        StreamedRows(Sentences(40, 0), 40, loading),
        StreamedRows(Sentences(20, 1), 20, loading),
        3,
        task=Classification(3),
    )
    examples = {n: dataclasses.replace(loading, dtype=torch.float32) for n in (2, 3, 5)}
    first = StreamedRows(Sentences(5, 0), 5, examples[2]).first
    return data, UserModel(Tagger, example=lambda rows: first(rows)[0], **model)


BASE = {"batch_size": 8, "max_epochs": 3, "lr": 0.05}
IN_STREAMS = problem_of("mlp", streamed(pictures()))


@pytest.mark.parametrize(
    "key",
    [k for k in METHODS if k != "vat" and not unmet(IN_STREAMS, k, on_values(SETTINGS[k])[0])],
)
def test_each_method_gives_on_a_stream_what_it_gives_in_memory(key):
    case, data = Case(key, "mlp", 3), data_for("mlp", 3)
    recipes = [case.recipe(on_values(SETTINGS[key])[0], seed=seed, max_epochs=2) for seed in (0, 1)]
    for ours, expected in zip(
        fit(stream := streamed(data), recipes), fit(data, recipes), strict=True
    ):
        assert_same(
            ours.model.predict(stream.validation.x), expected.model.predict(data.validation.x), 1e-7
        )


@pytest.mark.parametrize("device", DEVICES)
def test_tokens_in_a_dictionary_train_as_in_plain_pytorch_and_members_share_each_batch(device):
    (data, model), recipe = sentences(), Recipe(BASE | {"gradient_clip": 0.5, "warmup": 0.4})
    others = [Recipe(BASE | {"lr": lr}) for lr in (0.1, 0.2)]
    ours = fit(data, [*others, recipe], model, device)[-1].model
    assert data.train.dataset.loaded == 3 * 40 + 2

    torch.manual_seed(seed := members_of(recipe)[0][1])
    plain = Tagger({}, None, 3).double()
    optimizer = torch.optim.Adam(plain.parameters(), 0.05)
    warmup = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 6, 1))
    for batches in BatchOrder([Member(BASE, seed)], 40, CPU).between(0, 15):
        for rows in batches:
            x, y = collate([data.train.dataset[n] for n in rows[0]])
            optimizer.zero_grad()
            nn.functional.cross_entropy(plain(**x).logits, y).backward()
            nn.utils.clip_grad_norm_(plain.parameters(), 0.5)
            optimizer.step()
            warmup.step()
    x, _ = collate([data.validation.dataset[n] for n in range(20)])
    found = ours.predict(data.to(torch.device(device)).validation.x).cpu()
    assert_same(found, plain(**x).logits.log_softmax(1).detach(), 1e-8)


@pytest.mark.parametrize("key", METHODS)
def test_on_tokens_each_method_works_or_is_refused_by_name(key):
    data, model = sentences()
    needed = {n.key: NEEDED[n.key] for n in SETTINGS[key].needs if n.key != "depth"}
    recipe = Recipe(BASE | needed | {key: on_values(SETTINGS[key])[0], "ensemble_size": 2})
    if unmet(problem_of("module", data), key, recipe.params[key]):
        with pytest.raises(ValueError, match=r"^\w+=.* needs"):
            fit(data, [recipe], model)
    else:
        stacked, alone = (
            fit(data, [Recipe(recipe.params | {"lr": 0.1}), recipe], model)[1],
            fit(data, [recipe], model)[0],
        )
        assert_same(
            stacked.model.predict(data.validation.x), alone.model.predict(data.validation.x), 1e-7
        )


def test_frozen_weights_are_neither_copied_nor_stored_and_other_ones_are_refused():
    data, model = sentences(arguments={"pretrained": 1})
    trained = fit(data, [Recipe(BASE | {"ensemble_size": 2})], model)[0].model
    assert set(trained.tensors) == {"module.out.weight", "module.out.bias", "frozen.fingerprint"}
    again = restore(
        sentences(arguments={"pretrained": 1})[1], trained.params, (), 3, trained.tensors
    )
    assert_same(again.predict(data.validation.x), trained.predict(data.validation.x))
    other = restore(
        sentences(arguments={"pretrained": 2})[1], trained.params, (), 3, trained.tensors
    )
    with pytest.raises(ValueError, match="frozen weights differ"):
        other.predict(data.validation.x)


def test_dropout_drives_the_modules_own_layer_even_after_a_part_that_all_members_share():
    def trained(own, *rates, drives=True):
        data, model = sentences(arguments={"pretrained": 1, "p": own}, drives_dropout=drives)
        return [
            flat(x.model) for x in fit(data, [Recipe(BASE | {"dropout": p}) for p in rates], model)
        ]

    off, on = trained(0.9, 0.0, 0.5)
    assert_same(off, trained(0.0, 0.0, drives=False)[0])
    assert_same(on, trained(0.1, 0.5)[0])
    assert not torch.allclose(on, off)


class Noisy(TensorDataset):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + torch.randn(x.shape), y


def test_a_random_transform_repeats_whatever_the_loaders_workers(monkeypatch):
    monkeypatch.setattr(prefetching, "TIMED_BATCHES", 1)
    monkeypatch.setattr(prefetching.Pace, "best_processes", lambda self, batches, most: most)
    alone, helped = (train(streamed(problem(), Noisy, workers=n)).model for n in (0, 2))
    assert torch.equal(flat(alone), flat(helped))
    assert not torch.allclose(flat(alone), flat(train(problem()).model))


class Flowing(IterableDataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __iter__(self):
        return ((self.x[n], self.y[n]) for n in torch.randperm(len(self.y)))


def test_an_iterable_dataset_gives_the_same_rows_however_it_is_interrupted():
    whole, paused = (train(streamed(problem(), Flowing), eval_every=n).model for n in (None, 3))
    assert torch.equal(flat(whole), flat(paused))
    rows = streamed(problem(), Flowing).train
    *_, (last, _) = rows.load(7, torch.arange(50), [0, 16, 32, 48])
    ((again, _),) = streamed(problem(), Flowing).train.load(7, torch.arange(50), [32, 48])
    assert torch.equal(last, again)
    with pytest.raises(UnfitData, match="a pass gave 50 rows, not 60"):
        list(StreamedRows(rows.dataset, 60, rows.loading).parts(32))


@pytest.mark.parametrize("params", [{}, {"label_smoothing": 0.2, "mixup": 0.3, "l2": 0.1}])
def test_the_users_cross_entropy_trains_as_the_built_in_one_even_under_soft_labels(params):
    def loss(outputs, y):
        return -outputs.log_softmax(1).gather(1, y[:, None])

    data = dataclasses.replace(problem(), task=OwnTask(Classification(3), loss))
    assert_same(flat(train(data, **params).model), flat(train(problem(), **params).model), 1e-8)


def test_a_loss_that_is_already_a_mean_is_refused():
    data = dataclasses.replace(
        problem(), task=OwnTask(Classification(3), nn.functional.cross_entropy)
    )
    with pytest.raises(UnfitFunction, match=r"returns one number.*\[16\].*reduction"):
        train(data)
