"""Each method with values to test it at, on each kind of network. It needs no pytest."""

import dataclasses
import functools

from regmodels import Recipe, fit
from regmodels.catalogue import SETTINGS, unmet
from regmodels.settings import Problem, Span
from tests.regmodels.problems import pictures

BASE = {"batch_size": 8, "max_epochs": 4, "lr": 0.05}
SIZES = {"mlp": {"width": 40}, "cnn": {"channels": 5}}
# A value for each key that some method needs.
NEEDED = {
    "batch_size": 8,
    "depth": 2,
    "skip": "residual",
    "dropout": 0.3,
    "patience": 2,
    "tie_to": "other",
}


def on_values(setting):
    """A strong value and another."""
    if isinstance(span := setting.search, Span):
        middle, quarter = (span.low + span.high) / 2, (3 * span.low + span.high) / 4
        small = setting.default is None
        values = (span.low, quarter) if small else (middle, quarter)
        return [setting.kind(value) for value in values]
    on = [value for value in setting.search if value != setting.default]
    return on[-1], on[0]


@functools.cache
def data_for(model, classes):
    data = pictures(classes=classes)
    other = fit(data, [Recipe({**BASE, **SIZES[model]}, 99)], model)[0].model
    return dataclasses.replace(data, references={"other": other.tensors})


@dataclasses.dataclass
class Case:
    key: str
    model: str
    classes: int
    device: str = "cpu"

    def recipe(self, *value, seed=0, **more):
        needed = {need.key: NEEDED[need.key] for need in SETTINGS[self.key].needs}
        own = {self.key: value[0]} if value else {}
        return Recipe({**BASE, **SIZES[self.model], **needed, **own, **more}, seed)

    def models(self, *recipes):
        data = data_for(self.model, self.classes)
        return [fitted.model for fitted in fit(data, recipes, self.model, self.device)]

    def predictions(self, *recipes):
        x = data_for(self.model, self.classes).validation.x
        return [model.predict(x).cpu() for model in self.models(*recipes)]


METHODS = [key for key, setting in SETTINGS.items() if setting.has_off]
CASES = [
    Case(key, model, classes)
    for key in [*METHODS, "l2.layer1", "dropout.layer0"]
    for model, classes in (("mlp", 3), ("cnn", 3), ("mlp", 0))
    if not unmet(Problem(model, classes, (1, 8, 8), True), key, on_values(SETTINGS[key])[0])
]
