"""What a GPU must do as a CPU does. They need no pytest, so that `benchmarks.gpu` can run them."""

import contextlib
import dataclasses
import functools
from unittest import mock

from regmodels import Recipe, UserModel, fit
from regmodels.catalogue import SETTINGS
from regmodels.training.steppers.base import EagerStepper
from tests.regmodels import modules
from tests.regmodels.cases import CASES, data_for, on_values
from tests.regmodels.problems import assert_same, pictures, problem


@contextlib.contextmanager
def later_steps_within(watching):
    """Run each step but a stepper's first, which may set things up, within `watching`."""
    learn = EagerStepper.learn

    def watched(self, batch, *given):
        is_first, self.has_stepped = not hasattr(self, "has_stepped"), True
        with contextlib.nullcontext() if is_first else watching(self, batch):
            return learn(self, batch, *given)

    with mock.patch.object(EagerStepper, "learn", watched):
        yield


def method_agrees(case):
    recipes = [case.recipe(value, max_epochs=2) for value in on_values(SETTINGS[case.key])]
    on_gpu = dataclasses.replace(case, device="cuda").predictions(*recipes)
    assert_same(on_gpu, case.predictions(*recipes), 1e-6)


def module_agrees(build, data):
    params = {"batch_size": 8, "max_epochs": 2, "weight_decay": 0.1, "ensemble_size": 2}

    def predictions(device):
        def without_noise(*given):  # Torch's own generators differ between devices.
            for part in (module := build(*given)).modules():
                vars(part).update({key: 0.0 for key in ("p", "dropout") if key in vars(part)})
            return module

        model = UserModel(without_noise)
        return fit(data, [Recipe(params)], model, device)[0].model.predict(data.validation.x).cpu()

    assert_same(predictions("cuda"), predictions("cpu"), 1e-6)


def own_dropout_ignores_the_pack():
    data, model = pictures(), UserModel(modules.convolutional)
    recipes = [Recipe({"batch_size": 8, "max_epochs": 2}, seed) for seed in (0, 1)]
    together, alone = (fit(data, own, model, "cuda")[0].model for own in (recipes, recipes[:1]))
    assert_same(together.predict(data.validation.x), alone.predict(data.validation.x), 1e-6)


def precision_is_close(name):
    data = data_for("mlp", 3)
    rows = [dataclasses.replace(x, x=x.x.float()) for x in (data.train, data.validation)]
    data = dataclasses.replace(data, train=rows[0], validation=rows[1])
    recipes = [Recipe({"max_epochs": 3, "precision": each}) for each in ("float32", name)]
    exact, rough = (f.model.predict(rows[1].x).cpu() for f in fit(data, recipes, "cnn", "cuda"))
    assert_same(rough, exact, 0.1)


CHECKS = {
    **{
        f"module-{build.__name__}": functools.partial(module_agrees, build, data)
        for build, data in [
            (modules.Awkward, problem()),
            (modules.Attention, pictures()),
            (modules.Recurrent, pictures()),
            (modules.convolutional, pictures()),
        ]
    },
    "module-dropout": own_dropout_ignores_the_pack,
    **{name: functools.partial(precision_is_close, name) for name in ("tf32", "bfloat16")},
    **{
        f"{case.key}-{case.model}": functools.partial(method_agrees, case)
        for case in CASES
        if case.classes
    },
}
