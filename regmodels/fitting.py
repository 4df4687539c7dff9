"""From recipes to trained models, training each distinct member once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import torch

from regmodels.catalogue import NETWORKS, clean
from regmodels.data import Data
from regmodels.ensemble import Model
from regmodels.models.neighbours import Neighbours
from regmodels.recipe import Recipe, members_of, shape_of
from regmodels.settings import Problem, read
from regmodels.training.boosting import boost
from regmodels.training.drafts import Draft, History, Workbench
from regmodels.training.loop import train_stack
from regmodels.training.member import Member
from regmodels.training.refitting import refit


@dataclass(frozen=True)
class Fit:
    """`model` is None if a member diverged. `histories` has one entry for each training."""

    model: Model | None
    histories: list[History] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what did not go as the recipe asked


def fit(
    data: Data,
    recipes: Sequence[Recipe],
    model: str = "mlp",
    device: torch.device | str = "cpu",
) -> list[Fit]:
    """Train all `recipes`, one stack for each shape, and return their fits in the same order.

    `model` is mlp, cnn or tangent_knn. Raises ValueError for params that cannot apply.
    """
    return fit_together(data.to(torch.device(device)), [(recipe, 0) for recipe in recipes], model)


def fit_together(data: Data, jobs: Sequence[tuple[Recipe, int]], model: str) -> list[Fit]:
    """Each job is a recipe, and the fold of `data` to train it on."""
    problem = Problem(model, data.classes, data.input_shape, bool(data.auxiliary_classes))
    jobs = [(Recipe(clean(problem, recipe.params), recipe.seed), fold) for recipe, fold in jobs]
    if model == Neighbours.model:
        return [Fit(Neighbours.of(data, recipe.params)) for recipe, _ in jobs]

    shapes: dict[Hashable, dict[int, tuple[Recipe, int]]] = defaultdict(dict)
    for index, job in enumerate(jobs):
        shapes[shape_of(job[0])][index] = job
    fits: dict[int, Fit] = {}
    for group in shapes.values():
        fits.update(zip(group, _fit_one_shape(data, list(group.values()), model), strict=True))
    return [fits[index] for index in range(len(jobs))]


def _fit_one_shape(data: Data, jobs: list[tuple[Recipe, int]], model: str) -> list[Fit]:
    bench = Workbench(model, read(NETWORKS[model], jobs[0][0].params), data)
    drafts = [Draft(recipe.params) for recipe, _ in jobs]
    keys = [[(*member, fold) for member in members_of(recipe)] for recipe, fold in jobs]
    readers: dict[tuple[Hashable, int, int], list[Draft]] = defaultdict(list)
    for draft, own in zip(drafts, keys, strict=True):
        for key in own:
            readers[key].append(draft)
    members = [
        Member(sharing[0].params, seed, {draft.patience for draft in sharing}, fold)
        for (_, seed, fold), sharing in readers.items()
    ]
    traces = dict(zip(readers, train_stack(bench.network, data, members), strict=True))
    for draft, own in zip(drafts, keys, strict=True):
        seeds = [seed for _, seed, _ in own]
        draft.parts = draft.read_off(seeds, [traces[key] for key in own], draft.patience)

    refit(bench, drafts)
    boost(bench, drafts)
    return [
        Fit(bench.assemble(d.params, d.parts) if d.parts else None, d.histories, d.notes)
        for d in drafts
    ]
