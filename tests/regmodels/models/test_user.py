"""A user's module trains in the same loop, with the same methods, stacked or alone."""

import functools

import pytest
import torch
from torch import nn

from regmodels import Recipe, UserModel, fit, restore
from regmodels.catalogue import MODULE, SETTINGS, keys_of
from regmodels.models.layout import Layout
from regmodels.models.mlp import Mlp
from regmodels.recipe import members_of
from tests.regmodels.cases import NEEDED, on_values
from tests.regmodels.modules import Attention, Awkward, Branching, Recurrent, convolutional
from tests.regmodels.problems import (
    CPU,
    DEVICES,
    assert_same,
    pictures,
    plain_batches,
    plain_loss,
    problem,
)

BASE = {"batch_size": 8, "max_epochs": 2, "lr": 0.02}
WIDTH = 40


def mlp(params, input_shape, outputs):
    """With the weights that the built-in MLP starts from under this seed."""
    layout = Layout(Mlp(width=WIDTH).slots(input_shape, outputs))
    start = list(layout.views(layout.initial([torch.initial_seed()], torch.float64, CPU)).values())
    layers = [nn.Flatten()]
    for weight, bias in zip(start[::2], start[1::2], strict=True):
        linear = nn.Linear(*weight.shape[1:], dtype=torch.float64)
        linear.load_state_dict({"weight": weight[0].T, "bias": bias[0]})
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def predictions(data, recipes, model, device="cpu"):
    return [f.model.predict(data.validation.x).cpu() for f in fit(data, recipes, model, device)]


METHODS = sorted(k for k in keys_of(MODULE) if SETTINGS[k].has_off and k != "tie")
# Their draws are keyed by the weights' names, which differ.
NAMED_DRAWS = {"weight_noise", "dropconnect", "fast_dropout", "mixout"}


@functools.cache
def plain_prediction():
    return predictions(pictures(), [Recipe(BASE)], UserModel(mlp))[0]


@pytest.mark.parametrize("key", [*METHODS, "l2.layer1", "dropout.layer1"])
def test_the_same_network_as_the_built_in_mlp_gives_the_same_result_with_each_method(key):
    needed = {n.key: NEEDED[n.key] for n in SETTINGS[key].needs if n.key != "depth"}
    data, params = pictures(), {**BASE, **needed, key: on_values(SETTINGS[key])[0]}
    _, ours = predictions(data, [Recipe(params, 1), Recipe(params)], UserModel(mlp))
    if key in NAMED_DRAWS:
        assert_same(ours, predictions(data, [Recipe(params)], UserModel(mlp))[0], 1e-7)
        assert (ours - plain_prediction()).abs().max() > 1e-4
    else:
        assert_same(ours, predictions(data, [Recipe({**params, "width": WIDTH})], "mlp")[0], 1e-6)


@pytest.mark.parametrize("build", [Awkward, Branching])
def test_buffers_and_tied_and_frozen_weights_end_as_in_plain_pytorch(build):
    data, recipe = problem(), Recipe({**BASE, "weight_decay": 0.5})
    model = fit(data, [Recipe(recipe.params, 1), recipe], UserModel(build))[1].model

    torch.manual_seed(members_of(recipe)[0][1])
    plain = build({}, data.input_shape, 3).double()
    trained = [x for x in plain.parameters() if x.requires_grad]
    groups = [
        {"params": [x for x in trained if (x.ndim > 1) == decays], "weight_decay": 0.5 * decays}
        for decays in (True, False)
    ]
    optimizer, frozen = torch.optim.AdamW(groups, BASE["lr"]), plain.frozen.weight.clone()
    for x, y in plain_batches(data, recipe):
        optimizer.zero_grad()
        plain_loss(plain(x), y).backward()
        optimizer.step()

    x = data.validation.x
    assert_same(model.predict(x), plain.eval()(x).log_softmax(1).detach(), 1e-8)
    assert_same(model.tensors["module.frozen.weight"][0], frozen, 0)
    assert model.tensors["module.seen"].item() == 100 and model.network.hidden_layers == 2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("model", "stacks"),
    [
        (UserModel(Attention), True),
        (UserModel(convolutional), True),
        (UserModel(Recurrent, ["lstm"]), False),
    ],
)
def test_a_member_equals_itself_alone_and_a_restored_ensemble_predicts_the_same(
    model, stacks, device
):
    data, x = pictures(), pictures().validation.x
    on = {"dropout": 0.2, "k_sparse": 3, "activation_l1": 1e-3, "dropout_inference": "mc_geometric"}
    recipe = Recipe({**BASE, **on, "max_norm": 1.0, "mc_samples": 2})
    company = [Recipe({**BASE, "ensemble_size": 2, "patience": 1}, 1), recipe]
    pair, together = (fitted.model for fitted in fit(data, company, model, device))
    assert (pair.network.stacking_error is None) == stacks
    assert_same(together.predict(x).cpu(), predictions(data, [recipe], model, device)[0], 1e-6)
    assert_same(together.predict(x[3:5]), together.predict(x)[3:5])
    again = UserModel(model.build, model.layers)
    assert_same(restore(again, pair.params, (1, 8, 8), 3, pair.tensors).predict(x), pair.predict(x))


def test_a_module_that_cannot_be_stacked_says_why():
    assert ".item()" in UserModel(Branching).network((5,), 3).stacking_error


def test_arguments_reach_build_and_the_callers_generator_is_left_alone():
    def build(params, input_shape, outputs):
        return nn.Sequential(nn.Linear(5, params["units"]), nn.Linear(params["units"], outputs))

    state = torch.get_rng_state()
    recipes = [Recipe(BASE, arguments={"units": units}) for units in (2, 7)]
    fits = fit(problem(classes=0), recipes, UserModel(build))
    assert [f.model.multiplications for f in fits] == [12, 42]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (UserModel(Recurrent), {"dropout": 0.1}, "dropout finds nowhere to act"),
        (UserModel(Recurrent, ["out"]), {"hidden_noise": 0.1}, "hidden_noise finds nowhere"),
        (UserModel(Recurrent, ["gru"]), {}, "none of its submodules: lstm, out"),
        (UserModel(mlp), {"l2.layer3": 0.1}, "its? are 0 to 2"),
        (UserModel(mlp), {"skip": "residual"}, "needs model: mlp or cnn"),
        (UserModel(lambda *a: nn.Sequential(mlp(*a), nn.Tanh())), {"boosting": 1}, "nn.Linear"),
        (UserModel(lambda p, s, o: mlp(p, s, o + 1)), {}, r"returns \[3, 4\], and must return"),
        (UserModel(lambda *a: mlp(*a).requires_grad_(False)), {}, "no parameter to train"),
        (UserModel(lambda *a: None), {}, "must be an nn.Module"),
    ],
)
def test_what_cannot_work_is_an_error(model, params, message):
    with pytest.raises(ValueError, match=message):
        fit(pictures(), [Recipe({**BASE, **params})], model)


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(nn.functional.pad(x, (8, 0)))


class Flattening(nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1))


@pytest.mark.parametrize("method", [{}, {"fast_dropout": 0.2}])
def test_a_subclass_of_a_layer_may_change_the_shape_of_its_inputs(method):
    def build(params, input_shape, outputs):
        parts = nn.Unflatten(1, (1, 5)), Causal(1, 2, 9), Flattening(10, 6), nn.ReLU()
        return nn.Sequential(*parts, nn.Linear(6, outputs))

    data = problem()
    model = fit(data, [Recipe(BASE | method)], UserModel(build))[0].model
    assert list(model.network.anatomy.products) == ["4"]
    assert model.predict(data.validation.x).isfinite().all()


class Normalized(nn.Module):
    """A regression with weight norm, a weight of its own, an output activation and a squeeze."""

    def __init__(self, params, input_shape, outputs):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(1, 5))
        first = nn.utils.parametrizations.weight_norm(nn.Linear(5, 7))
        self.layers = nn.Sequential(first, nn.ReLU(), nn.Linear(7, 1), nn.Softplus())

    def forward(self, x):
        return self.layers(x + self.shift).squeeze()


def test_an_output_is_no_hidden_layer_and_a_computed_weight_belongs_to_its_layer():
    data = problem(classes=0)
    model = fit(data, [Recipe({**BASE, "dropout": 0.1})], UserModel(Normalized))[0].model
    assert list(model.network.anatomy.places) == ["layers.1"]
    assert [slot.shape for slot in model.layout.weights] == [(1, 5), (5, 7), (7, 1)]
    assert model.multiplications == 5 + 35 + 7
    assert_same(model.predict(data.validation.x[:1]), model.predict(data.validation.x)[:1])
