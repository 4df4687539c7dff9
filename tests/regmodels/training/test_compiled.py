"""The compiled stepper against autograd, on shapes that fill no vector or tile evenly."""

import ctypes
import functools
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from regmodels import Data, Recipe, Rows, UserModel, fit
from regmodels.folds import Folds
from regmodels.models.chain import ACTIVATIONS
from regmodels.models.user import UserNetwork
from regmodels.tasks import Classification, Regression
from regmodels.tasks.several_labels import SeveralLabels
from regmodels.tasks.several_numbers import SeveralNumbers
from regmodels.training import steppers
from regmodels.training.steppers import compiled
from regmodels.training.steppers.autograd import AutogradStepper
from regmodels.training.steppers.compiled import CompiledStepper, compiled_steps
from tests.regmodels.problems import SMALL, assert_same, flat, problem, train

pytest.importorskip("numba")


def table(source, task, dtype=torch.float64, levels=0):
    rows, draws = source.randint(70, 150), torch.Generator().manual_seed(source.randrange(99))
    numbers = torch.randn(rows, source.randint(1, 40), generator=draws) * 3
    x = torch.cat([numbers, numbers[:, :1] > 0, torch.eye(rows, levels)], 1).to(dtype)
    y = torch.randn(rows, task.outputs, generator=draws).to(dtype)
    y = y.argmax(1) if task.classes else (y > 0) * 1.0 if task.name == "classification" else y
    weight = torch.rand(rows, generator=draws) if source.random() < 0.3 else None
    every = Rows(x, y[:, 0] if type(task) is Regression else y, weight=weight)
    return Data(every, every.take(slice(45)), task.classes, task=task)


def only(stepper, monkeypatch, work):
    with monkeypatch.context() as patch:
        patch.setattr(steppers, "STEPPERS", (stepper,))
        return work()


def assert_steppers_agree(monkeypatch, work, tolerance=1e-9):
    ours, expected = (only(each, monkeypatch, work) for each in (CompiledStepper, AutogradStepper))
    for one, other in zip(ours, expected, strict=True):
        assert_same(flat(one.model), flat(other.model), tolerance)
        assert_same(vars(one.histories[0]), vars(other.histories[0]), tolerance)


@pytest.mark.parametrize("seed", range(48))
def test_it_equals_autograd_with_the_same_noise(seed, monkeypatch):
    source = random.Random(seed)
    tasks = [Classification(source.choice([2, 19])), Regression(), SeveralLabels(3)]
    task = [*tasks, SeveralNumbers(scales=(1.0, 2.0))][seed % 4]
    # Adam magnifies rounding where a gradient is nearly 0, so float32 is compared under SGD.
    is_single = seed >= 40
    data = table(source, task, torch.float32 if is_single else torch.float64, seed % 3 * 33)
    shape = {
        "width": source.choice([1, 5, 16, 33, 70, 130]),
        "depth": source.randint(0, 3),
        "batch_size": source.choice([3, 16, 23, 69, 500]),
        "max_epochs": 2,
        "eval_every": source.choice([None, 3]),
        "optimizer": "sgd" if is_single else source.choice(["adamw", "adamw", "sgd"]),
        "schedule": source.choice(["constant", "cosine"]),
        "adam_beta2": 0.95,
        "embedding": source.choice(["none", "periodic", "periodic"]),
        "embedding_size": source.randint(0, 3),
        "embedding_frequency": 0.3 if is_single else 2.0,
    }
    methods = {"dropout": 0.3, "input_dropout": 0.2, "weight_decay": 2.0, "input_lasso": 0.01}
    methods |= {"dropout.layer1": 0.5, "weight_decay.layer0": 0.0, "bagging": True}
    methods |= {"label_smoothing": 0.2 if task.classes else 0.0}
    if seed % 8 >= 4:
        methods |= {"weight_noise": 0.05, "l1": 0.01, "l2": 0.1, "max_norm": 0.5}
    if seed % 16 >= 8:
        methods |= {"input_noise": 0.3, "mixup": 0.4}
    recipes = [
        Recipe(shape | {"lr": 1e-4 * n} | dict(source.sample(sorted(methods.items()), 5)), n // 2)
        for n in (1, 2, 3)
    ]
    assert_steppers_agree(monkeypatch, lambda: fit(data, recipes), 2e-5 if is_single else 1e-9)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize(
    "method",
    [
        {"input_noise": 0.3},
        {"weight_noise": 0.05},
        {"weight_noise.layer1": 0.05, "l2": 0.1},
        {"l1": 0.05},
        {"max_norm": 0.4},
        {"l1": 0.05, "max_norm": 0.4},
        {"mixup": 0.4},
        {"mixup": 0.4, "label_smoothing": 0.2},
        {"class_weight": "balanced"},
        {"label_corruption": 0.3},
    ],
    ids=" ".join,
)
def test_each_method_equals_autograd_and_has_an_effect(method, optimizer, monkeypatch):
    monkeypatch.setattr(compiled, "_MOST_VALUES_PREPARED", 4000)
    data = table(random.Random(1), Classification(3), levels=33)
    plain = {"max_epochs": 2, "batch_size": 7, "embedding": "periodic", "optimizer": optimizer}
    recipes = [Recipe(plain | method), Recipe(plain)]
    assert_steppers_agree(monkeypatch, lambda: fit(data, recipes))
    with_it, without = (flat(each.model) for each in fit(data, recipes))
    assert (with_it - without).abs().max() > 1e-6


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", sorted(set(ACTIVATIONS) - {"relu"}))
def test_an_activation_is_exact_from_tiny_to_huge_inputs(name, dtype):
    from regmodels.kernels import activations, loops

    sizes = torch.cat([torch.logspace(-12, 12, 500), torch.linspace(0, 12, 500)]).to(dtype)
    z = torch.cat([sizes, -sizes, sizes.new_tensor([torch.nan])])
    x, slopes = z.double().clone().requires_grad_(), torch.empty_like(z)
    expected = ACTIVATIONS[name](x)
    expected.sum().backward()
    number, pointer = np.ctypeslib.as_ctypes_type(z.numpy().dtype), ctypes.c_void_p
    kind = ctypes.CFUNCTYPE(None, pointer, pointer, ctypes.c_int64, ctypes.c_int64, number)
    loop = kind(loops.address_of(activations.LOOPS[name], z.numpy().dtype))
    loop(z.data_ptr(), slopes.data_ptr(), 1, len(z), 0)
    error = 64 * torch.finfo(dtype).eps
    close = functools.partial(torch.testing.assert_close, rtol=error, equal_nan=True)
    close(z.double(), expected, atol=0 if name == "tanh" else error)
    close(slopes.double(), x.grad, atol=error)


def test_each_fold_is_trained_and_scored_on_its_own_rows(monkeypatch):
    folds = Folds.rotating(problem(), torch.arange(50) % 3)
    recipes = [Recipe({**SMALL, "dropout": 0.2})]
    assert_steppers_agree(monkeypatch, lambda: folds.fit(recipes, "mlp")[0])


def test_the_number_of_threads_changes_no_bit():
    before, weights = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        weights.append(flat(train(problem(), ensemble_size=4, dropout=0.2).model))
    torch.set_num_threads(before)
    assert torch.equal(*weights)


def test_it_can_be_forbidden(monkeypatch):
    monkeypatch.setattr(CompiledStepper, "advance", lambda *_: 1 / 0)
    with compiled_steps(False):
        assert train(problem()).model
    with pytest.raises(ZeroDivisionError):
        train(problem())


def test_rows_that_would_be_read_out_of_bounds_are_refused():
    data = problem()
    with pytest.raises(ValueError, match="class numbers from 0 to 2"):
        train(replace(data, train=replace(data.train, y=data.train.y + 1)))
    with pytest.raises(ValueError, match="expected the inputs and targets"):
        train(replace(data, validation=replace(data.validation, x=data.validation.x[:, :2])))


def test_loading_compiles_what_training_calls():
    from regmodels.kernels import entry

    entry.load()
    before = [len(function.signatures) for function in (entry.train, entry.evaluate)]
    data = table(random.Random(0), Regression(), torch.float32)
    assert train(data, embedding="periodic", dropout=0.1).model
    assert train(data, optimizer="sgd").model
    assert [len(function.signatures) for function in (entry.train, entry.evaluate)] == before


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


class Written(nn.Module):
    """Computes `forward(self, x)` with three linear layers."""

    def __init__(self, forward):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(5, 6), nn.Linear(6, 6), nn.Linear(6, 3)
        self.compute = forward
        parts = {"relu": nn.ReLU(), "drop": nn.Dropout(), "tanh": nn.Tanh(), "silu": nn.SiLU()}
        parts |= {"gelu": nn.GELU(), "rough": nn.GELU("tanh"), "elu": nn.ELU()}
        parts |= {"norm": nn.LayerNorm(6, 0.01), "first": nn.LayerNorm(5)}
        parts |= {"bare": nn.LayerNorm(6, bias=False)}
        for name in forward.__code__.co_names:
            if name in parts:
                self.add_module(name, parts[name])

    def forward(self, x):
        return self.compute(self, x)


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.c(m.relu(m.b(m.relu(m.a(x))))),
        lambda m, x: m.c(m.relu(m.b(F.relu(m.a(x.view(x.size(0), -1)))))),
        lambda m, x: m.c(m.relu(m.b(m.tanh(m.a(x))))),
        lambda m, x: m.c(m.gelu(m.b(m.silu(m.a(x))))),
        lambda m, x: m.c(m.rough(m.norm(m.b(m.a(x))))),
        lambda m, x: m.c(m.norm(m.relu(m.b(m.tanh(m.a(m.first(x))))))),
        lambda m, x: m.c(F.silu(m.b(m.silu(m.a(x))), inplace=True)),
        lambda m, x: m.c(torch.tanh(m.b(m.tanh(m.a(x))))),
        lambda m, x: m.c(m.gelu(m.b(F.gelu(m.a(x), approximate="tanh")))),
        lambda m, x: m.c(m.b(m.relu(m.a(x.flatten(1)))).relu()),
    ],
)
def test_a_module_that_is_a_chain_trains_as_it_does_under_vmap(forward, monkeypatch):
    def work():
        model = UserModel(lambda *_: Written(forward).double())
        params = {"max_epochs": 2, "dropout": 0.3, "weight_decay": 1, "ensemble_size": 2}
        recipe = Recipe(params | {"input_dropout": 0.1, "weight_noise": 0.05, "max_norm": 0.6})
        return fit(problem(), [recipe], model)[0].model

    chained = only(CompiledStepper, monkeypatch, work)
    predictions = chained.predict(problem().train.x)
    monkeypatch.setattr(UserNetwork, "chain", None)
    assert_same(flat(chained), flat(mapped := work()))
    assert_same(predictions, mapped.predict(problem().train.x))


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.c(m.relu(m.b(m.elu(m.a(x))))),
        lambda m, x: m.c(m.relu(m.b(m.tanh(m.relu(m.a(x)))))),
        lambda m, x: m.c(m.bare(m.b(m.relu(m.a(x))))),
        lambda m, x: m.c(m.norm(m.b(m.norm(m.a(x))))),
        lambda m, x: m.tanh(m.c(m.relu(m.b(m.relu(m.a(x)))))),
        lambda m, x: m.c(m.relu(m.b(m.drop(m.relu(m.a(x)))))),
        lambda m, x: m.c(m.relu(m.b(h := m.relu(m.a(x)))) + h),
        lambda m, x: m.c(m.relu(m.b(m.relu(m.b(m.relu(m.a(x))))))),
        lambda m, x: m.c(m.relu(m.b(m.relu(m.a(x * 2 if m.training else x))))),
        lambda m, x: m.c(m.relu(m.b(m.relu(m.a(x if x.sum() > 0 else -x))))),
        lambda m, x: m.c(m.relu(m.a(x))),
        lambda m, x: m.c(m.relu(m.b(Reversed.apply(m.relu(m.a(x)))))),
        lambda m, x: m.c(m.relu(m.b(m.relu(torch.no_grad()(m.a.__call__)(x))))),
    ],
)
def test_other_modules_are_not_taken_for_chains(forward):
    assert UserModel(lambda *_: Written(forward)).network((5,), 3).chain is None
