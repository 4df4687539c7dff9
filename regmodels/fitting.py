"""From recipes to trained models, training each distinct member once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import torch

from regmodels.architecture import Architecture, family_of, network_of
from regmodels.catalogue import clean_all, signature
from regmodels.data import Data
from regmodels.ensemble import Model
from regmodels.models.neighbours import Neighbours
from regmodels.models.precision import Precision
from regmodels.recipe import Recipe, seeds_of, shape_of
from regmodels.regularizers.auxiliary import TOWERS
from regmodels.settings import Params, Problem, Role, read
from regmodels.streams import StreamedRows
from regmodels.training.assembly import FitState, History, ModelBuilder
from regmodels.training.boosting import boost
from regmodels.training.halving import Halving
from regmodels.training.loop import train_stack
from regmodels.training.member import Member
from regmodels.training.refitting import refit

Job = tuple[Recipe, int]  # with the fold of the data to train it on


@dataclass(frozen=True)
class Fit:
    """Holds the result of one recipe.

    `model` is None if a member diverged. `histories` has one entry for each training.
    """

    model: Model | None
    histories: list[History] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what did not go as the recipe asked
    seeds: list[int] = field(default_factory=list)  # of each member, and of each snapshot


def fit(
    data: Data,
    recipes: Sequence[Recipe],
    model: Architecture = "mlp",
    device: torch.device | str = "cpu",
) -> list[Fit]:
    """Train all `recipes`, one stack for each shape, and return their fits in the same order.

    `model` is mlp, cnn, tangent_knn or a UserModel. Raises ValueError for params that cannot apply.
    """
    return fit_together(data.to(torch.device(device)), [(recipe, 0) for recipe in recipes], model)


def problem_of(model: str, data: Data) -> Problem:
    problem = Problem(
        model, data.classes, data.input_shape, bool(data.auxiliary_classes), data.task
    )
    if not isinstance(rows := data.train, StreamedRows):
        return problem
    has_floats = data.derived("has floats", lambda: torch.is_tensor(rows.first(2)[0]))
    return replace(
        problem, has_floats=has_floats, access="in order" if rows.is_iterable else "by index"
    )


def fit_together(
    data: Data,
    jobs: Sequence[Job],
    model: Architecture,
    halving: Halving | None = None,
    last_step: int | None = None,
) -> list[Fit]:
    """Train each recipe on its fold of `data`. A job that `halving` prunes gets no model.

    Training ends at the `last_step`, if there is one, while schedules still span `max_epochs`.
    """
    family = family_of(model)
    problem = problem_of(family.name, data)
    cleaned = clean_all(problem, (recipe.params for recipe, _ in jobs))
    jobs = [
        (Recipe(params, recipe.seed, recipe.arguments, recipe.further_seeds), fold)
        for params, (recipe, fold) in zip(cleaned, jobs, strict=True)
    ]
    models = [family.with_arguments(recipe.arguments) for recipe, _ in jobs]
    ties = [key for key in set().union(*cleaned) if key.partition(".")[0] == "tie"]
    for params in cleaned if ties else ():
        is_tied = any(map(params.get, ties))
        if is_tied and params.get("tie_to") not in (TOWERS, *data.references):
            raise ValueError("tie needs tie_to to name one of the data's references")
    if not family.has_network:
        return [Fit(Neighbours.of(data, recipe.params)) for recipe, _ in jobs]

    shapes: dict[Hashable, dict[int, Job]] = defaultdict(dict)
    for index, job in enumerate(jobs):
        shapes[shape_of(job[0])][index] = job
    fits: dict[int, Fit] = {}
    for group in shapes.values():
        each = [recipe.params for recipe, _ in group.values()]
        with read(Precision, each[0]).on(data.train.x.device):
            builder = _builder(data, models[min(group)], each)
            fits |= _fit_one_shape(builder, group, halving, last_step)
    return [fits[index] for index in range(len(jobs))]


def _builder(data: Data, model: Architecture, params: Sequence[Params]) -> ModelBuilder:
    family, sizes = family_of(model), (data.input_shape, data.outputs)
    for each in params:
        family.check(each, *sizes)
    return ModelBuilder(model, network_of(model, params[0], *sizes, data.input_kinds), data)


def _fit_one_shape(
    builder: ModelBuilder, jobs: dict[int, Job], halving: Halving | None, last_step: int | None
) -> dict[int, Fit]:
    states = {number: FitState(recipe.params) for number, (recipe, _) in jobs.items()}
    # A member is identified by its settings, seed and fold. Jobs share those that are equal.
    keys = {}
    for number, (recipe, fold) in jobs.items():
        settings = signature(recipe.params, Role.MEMBER)
        keys[number] = [(settings, seed, fold) for seed in seeds_of(recipe)]
    patiences: dict[tuple[Hashable, int, int], dict[int, int | None]] = defaultdict(dict)
    for number, own in keys.items():
        for key in own:
            patiences[key][number] = states[number].patience
    members = [
        Member(
            states[min(by_recipe)].params,
            seed=key[1],
            patiences=set(by_recipe.values()),
            fold=key[2],
            last_step=last_step,
            patience_by_recipe=by_recipe,
            judged_for=[number for number in by_recipe if keys[number][0] == key],
        )
        for key, by_recipe in patiences.items()
    ]
    results = train_stack(builder.network, builder.data, members, halving)
    result_of = dict(zip(patiences, results, strict=True))
    for number, state in states.items():
        seeds = [seed for _, seed, _ in keys[number]]
        trained = state.collect(seeds, [result_of[key] for key in keys[number]], state.patience)
        state.members = [] if halving and number in halving.pruned else trained

    refit(builder, [*states.values()])
    boost(builder, [*states.values()])
    complete = {number: state for number, state in states.items() if state.members}
    models = dict(zip(complete, builder.assemble_all([*complete.values()]), strict=True))
    return {
        number: Fit(models.get(number), s.histories, s.notes, [m.seed for m in s.members])
        for number, s in states.items()
    }
