"""From recipes to trained models, training each distinct member once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels.catalogue import NETWORKS, clean, signature
from regmodels.data import Data
from regmodels.ensemble import Ensemble
from regmodels.models.layout import Layout
from regmodels.settings import Params, Role, read
from regmodels.training.batches import Batching
from regmodels.training.ensembles import Ensembling
from regmodels.training.loop import Member, Trace, train_stack
from regmodels.training.stopping import EarlyStopping


@dataclass(frozen=True)
class Recipe:
    """One model to train. Keys left out of `params` take their defaults, or are off."""

    params: Params
    seed: int = 0

    @property
    def shape(self) -> Hashable:
        """Recipes of equal shape can train in one stack."""
        return signature(self.params, Role.SHAPE)

    @property
    def members(self) -> list[tuple[Hashable, int]]:
        """Each member's training settings and seed. Recipes share the members that are equal."""
        training = signature(self.params, Role.SHAPE, Role.MEMBER)
        return [(training, seed) for seed in read(Ensembling, self.params).seeds(self.seed)]


@dataclass(frozen=True)
class History:
    """One member's losses at each evaluation, up to its stop."""

    epochs: NDArray[np.float64]
    train_loss: NDArray[np.float64]  # the mean over the steps since the evaluation before
    validation_loss: NDArray[np.float64]
    kept: int  # the evaluation whose weights were kept


@dataclass(frozen=True)
class Fit:
    """`model` is None if a member diverged before it stopped."""

    model: Ensemble | None
    histories: list[History]


def fit(
    data: Data,
    recipes: Sequence[Recipe],
    model: str = "mlp",
    device: torch.device | str = "cpu",
) -> list[Fit]:
    """Train all `recipes`, one stack for each shape, and return their fits in the same order."""
    data = data.to(torch.device(device))
    shapes: dict[Hashable, dict[int, Recipe]] = defaultdict(dict)
    for index, given in enumerate(recipes):
        recipe = Recipe(clean(given.params), given.seed)
        shapes[recipe.shape][index] = recipe
    fits: dict[int, Fit] = {}
    for group in shapes.values():
        fits.update(zip(group, _fit_one_shape(data, list(group.values()), model), strict=True))
    return [fits[index] for index in range(len(recipes))]


def member_bytes(recipe: Recipe, model: str, input_shape: tuple[int, ...], outputs: int) -> int:
    """Roughly the memory that one step of one member touches, in float32."""
    network = read(NETWORKS[model], recipe.params)
    weights = Layout(network.slots(input_shape, outputs)).size
    activations = network.activations(input_shape) * read(Batching, recipe.params).batch_size
    # Weights come with a gradient and the optimizer's state, activations with theirs.
    return 4 * (4 * weights + 2 * activations)


def _fit_one_shape(data: Data, recipes: list[Recipe], model: str) -> list[Fit]:
    network = read(NETWORKS[model], recipes[0].params)
    layout = Layout(network.slots(data.input_shape, data.outputs))
    readers: dict[tuple[Hashable, int], list[Recipe]] = defaultdict(list)
    for recipe in recipes:
        for key in recipe.members:
            readers[key].append(recipe)
    members = [
        Member(sharing[0].params, seed, {_patience(recipe) for recipe in sharing})
        for (_, seed), sharing in readers.items()
    ]
    traces = dict(zip(readers, train_stack(network, layout, data, members), strict=True))

    fits = []
    for recipe in recipes:
        own, patience = [traces[key] for key in recipe.members], _patience(recipe)
        rows = [row for trace in own if (row := trace.kept[patience].row) is not None]
        ensemble = None
        if len(rows) == len(own):
            tensors = layout.views(torch.stack(rows))
            ensemble = Ensemble(model, recipe.params, data.input_shape, data.classes, tensors)
        fits.append(Fit(ensemble, [_history(trace, patience) for trace in own]))
    return fits


def _patience(recipe: Recipe) -> int | None:
    return read(EarlyStopping, recipe.params).patience


def _history(trace: Trace, patience: int | None) -> History:
    kept = trace.kept[patience]
    until = slice(kept.last + 1)
    return History(
        trace.epochs[until], trace.train_loss[until], trace.validation_loss[until], kept.best
    )
