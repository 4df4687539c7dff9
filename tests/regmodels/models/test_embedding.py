"""The embedding of a table's inputs: its formula, its gradient, and every method beside it."""

from dataclasses import replace

import pytest
import torch

from regmodels import Data, Recipe, Rows, fit, restore
from regmodels.catalogue import SETTINGS, unmet
from regmodels.input_kinds import InputKinds
from regmodels.settings import Problem
from regmodels.training import steppers
from regmodels.training.steppers.autograd import AutogradStepper
from regmodels.training.steppers.manual import ManualStepper
from tests.regmodels.cases import METHODS, NEEDED, on_values
from tests.regmodels.problems import DEVICES, SMALL, assert_same, flat, problem, train

EMBEDS = {"embedding": "periodic", "embedding_size": 2}


def mixed(rows=60):
    """Inputs 0 and 2 are numbers, and the others have two values."""
    data = problem(rows=rows)
    for part in (data.train, data.validation):
        part.x[:, [1, 3, 4]] = (part.x[:, [1, 3, 4]] > 0).double()
    return data


def levels(count=100, rows=2000):
    """The target is a value of each level's own."""
    source = torch.Generator().manual_seed(0)
    level, values = (
        torch.randint(count, (rows,), generator=source),
        torch.randn(count, generator=source),
    )
    x = torch.cat([torch.randn(rows, 1, generator=source), torch.eye(count)[level]], 1)
    return Data(Rows(x[400:], values[level[400:]]), Rows(x[:400], values[level[:400]]), 0)


def test_the_first_layer_sees_the_scaled_inputs_and_waves_of_the_numbers():
    data = mixed()
    model, x = train(data, depth=0, **EMBEDS).model, data.validation.x
    t = {name: tensor[0] for name, tensor in model.tensors.items()}
    waves = (x[:, [0, 2, 0, 2]] * t["embedding.frequency"] + t["embedding.phase"]).cos()
    features = torch.cat([x, waves], 1) * 6 * t["embedding.scale"]
    assert_same(model.predict(x), (features @ t["layer0.weight"] + t["layer0.bias"]).log_softmax(1))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "more", [{}, {"input_dropout": 0.3, "dropout": 0.2}, {"embedding_size": 0}]
)
def test_the_written_out_gradient_equals_autograds(monkeypatch, more, device):
    recipes = [Recipe(SMALL | EMBEDS | more, seed) for seed in (0, 1)]
    with monkeypatch.context() as patch:
        patch.setattr(steppers, "STEPPERS", (ManualStepper,))
        written = fit(mixed(), recipes, device=device)[1].model
    monkeypatch.setattr(steppers, "STEPPERS", (AutogradStepper,))
    assert_same(flat(written), flat(fit(mixed(), recipes[1:], device=device)[0].model), 1e-8)


TABLE = Problem("mlp", 3, (5,), False)


@pytest.mark.parametrize(
    "key", [key for key in METHODS if not unmet(TABLE, key, on_values(SETTINGS[key])[0])]
)
def test_every_method_for_tables_acts_beside_it_and_the_model_is_restored(key):
    data, value = mixed(), on_values(SETTINGS[key])[0]
    data = replace(data, references={"other": train(data, 9, width=40, **EMBEDS).model.tensors})
    params = EMBEDS | {need.key: NEEDED[need.key] for need in SETTINGS[key].needs}
    params |= {"width": 40, "lr": 0.1, "max_epochs": 6}
    off, on = train(data, **params).model, train(data, **params, **{key: value}).model
    x = data.validation.x
    assert (on.predict(x) - off.predict(x)).abs().max() > 1e-6
    assert_same(restore("mlp", on.params, (5,), 3, on.tensors).predict(x), on.predict(x))


def test_waves_fit_a_detail_that_a_plain_network_misses():
    x = torch.randn(900, 1, generator=torch.Generator().manual_seed(0))
    y = (12 * x[:, 0]).sin()
    data = Data(Rows(x[:700], y[:700]), Rows(x[700:], y[700:]), 0)
    waves = {"embedding": "periodic", "embedding_size": 8, "embedding_frequency": 2}
    plain, embedded = (train(data, max_epochs=10, **own).histories[0] for own in ({}, waves))
    assert embedded.validation_loss[-1] < plain.validation_loss[-1] / 5


def test_many_rare_levels_share_a_few_features_and_are_learned():
    data = levels()
    assert InputKinds.of(data.train.x) == InputKinds((0,), tuple(range(1, 101)))
    fitted = train(data, width=32, **EMBEDS)
    assert fitted.model.tensors["layer0.weight"].shape == (1, 1 + 2 + 16, 32)
    assert fitted.histories[0].validation_loss[-1] < 0.05


def test_the_input_lasso_fades_out_the_useless_inputs():
    data = problem(0, rows=400, inputs=6)
    for part in (data.train, data.validation):
        part.y.copy_(part.x[:, 0])
    params = {"embedding": "periodic", "embedding_size": 0, "schedule": "cosine", "max_epochs": 15}
    tensors = train(data, input_lasso=0.01, **params).model.tensors
    reach = tensors["layer0.weight"][0].norm(dim=1) * tensors["embedding.scale"][0].abs()
    assert reach[1:].max() < reach[0] / 1000
