"""What every method promises. The methods and their test values come from the registry."""

import dataclasses

import pytest
import torch

from regmodels import Recipe, fit, restore
from regmodels.catalogue import LAYER_KEYS, SETTINGS, keys_of, unmet
from regmodels.models.network import Site
from regmodels.randomness import Rng
from regmodels.settings import Problem
from regmodels.training.stack import Stack
from regmodels.training.steppers import captured, compiled
from tests.regmodels.cases import BASE, CASES, METHODS, SIZES, data_for, on_values
from tests.regmodels.problems import assert_same, pictures, train

# Every method on the simulated GPU takes over a minute.
CUDA = pytest.param("cuda", marks=[] if torch.cuda.is_available() else pytest.mark.slow)


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return request.param


@pytest.fixture(params=CASES, ids=lambda case: f"{case.key}-{case.model}-{case.classes}")
def case(request, device):
    return dataclasses.replace(request.param, device=device)


def test_every_method_has_cases():
    assert {case.key for case in CASES} >= set(METHODS) and len(METHODS) > 45
    assert set(METHODS) <= keys_of("mlp") | keys_of("cnn")


def test_off_equals_absent_on_differs_and_a_member_equals_itself_alone(case):
    setting = SETTINGS[case.key]
    strong, other = on_values(setting)
    # The first stops early, so that the others go on in a stack that has shrunk.
    company = [
        case.recipe(other, seed=1, patience=1, lr=0.3),
        case.recipe(setting.default),
        case.recipe(strong),
    ]
    _, off, on = case.predictions(*company)
    (absent,), (off_alone,), (on_alone,) = map(case.predictions, [case.recipe(), *company[1:]])

    assert_same(off_alone, absent, 0 if case.device == "cpu" else 1e-8)
    assert_same(off, absent, 1e-8)
    assert_same(on, on_alone, 1e-6)
    assert (on - absent).abs().max() > 1e-5


def test_a_nan_stays_in_its_member_and_a_restored_model_predicts_the_same(case, monkeypatch):
    strong, record = on_values(SETTINGS[case.key])[0], Stack.record
    (alone,) = case.predictions(case.recipe(strong))

    def poisoning(self, *given):
        if not poisoned:
            poisoned.append(self.weights[0].fill_(torch.nan))
        return record(self, *given)

    poisoned = []
    monkeypatch.setattr(Stack, "record", poisoning)
    lost, model = case.models(case.recipe(strong, seed=1), case.recipe(strong))
    x = data_for(case.model, case.classes).validation.x
    assert lost is None
    assert_same(model.predict(x).cpu(), alone, 1e-6)

    tensors = {name: tensor.clone() for name, tensor in model.tensors.items()}
    restored = restore(model.model, model.params, model.input_shape, model.classes, tensors)
    assert_same(restored.predict(x), model.predict(x))
    assert_same(restored.predict(x[5:7]), model.predict(x)[5:7])


def test_switching_it_on_moves_no_other_methods_draws(case, monkeypatch):
    noisy = {"input_noise": 0.1, "weight_noise": 0.01, "mixup": 0.2, "input_dropout": 0.1}
    noisy = {key: value for key, value in noisy.items() if key != case.key}
    offsets, draws = Rng._next_offsets, {}

    def recording(self, size):
        place, drawn = (self._step, self._draws), offsets(self, size)
        for key, offset in zip(self._keys.tolist(), drawn.tolist(), strict=True):
            draws.setdefault((key, *place), set()).add(offset)
        return drawn

    monkeypatch.setattr(Rng, "_next_offsets", recording)
    # The draws of a captured or a compiled step cannot be read from.
    monkeypatch.setattr(captured, "_MOST_VALUES", 0)
    monkeypatch.setattr(compiled, "_MOST_WEIGHTS_IN_A_LAYER", 0)
    case.models(case.recipe(max_epochs=1, **noisy))
    without, draws = draws, {}
    case.models(case.recipe(on_values(SETTINGS[case.key])[0], max_epochs=1, **noisy))
    # A bottleneck replaces a layer's weights by others, which have draws of their own.
    kept = without.keys() & draws.keys() if case.key == "bottleneck" else without.keys()
    assert len(kept) >= 9 and all(draws[place] == without[place] for place in kept)


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_all_methods_combine(model, device, monkeypatch):
    if not torch.cuda.is_available():  # A simulated graph of all methods is slow.
        monkeypatch.setattr(captured, "_MOST_VALUES", 0)
    problem = Problem(model, 3, (1, 8, 8), True)
    mild = {key: on_values(SETTINGS[key])[1] for key in METHODS}
    params = {key: value for key, value in mild.items() if not unmet(problem, key, value)}
    recipes = [
        Recipe({**BASE, **SIZES[model], **params, "tie_to": "other", "max_epochs": 2}, s)
        for s in (0, 1)
    ]
    data = data_for(model, 3)
    together, alone = fit(data, recipes, model, device)[1], fit(data, recipes[1:], model, device)[0]
    assert_same(
        together.model.predict(data.validation.x), alone.model.predict(data.validation.x), 1e-5
    )


@pytest.mark.parametrize(
    "key", [key for key, method in LAYER_KEYS.items() if method.site is Site.UNITS]
)
def test_a_key_given_for_every_layer_equals_the_key_itself(key):
    data, value = pictures(), on_values(SETTINGS[key])[0]
    whole = train(data, skip="residual", **{key: value})
    by_layer = train(data, skip="residual", **{f"{key}.layer{n}": value for n in (0, 1)})
    assert_same(whole.model.predict(data.validation.x), by_layer.model.predict(data.validation.x))
