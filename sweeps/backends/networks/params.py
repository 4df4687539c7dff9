"""Resolves the params of a sweep of networks, whose defaults and limits depend on the data."""

import itertools
from collections.abc import Collection

from regmodels.catalogue import MODULE
from regmodels.models.neighbours import Neighbours
from regmodels.settings import Problem
from sweeps.errors import BadInput, BadKey
from sweeps.records import ATTACKED, Axis
from sweeps.records.spec import SearchSpec, SweepSpec
from sweeps.spec import defaults
from sweeps.spec.params import resolve

_DEFAULT_ATTACK = 0.1


def model_kind(spec: SweepSpec) -> str:
    """Return the model's name in the catalogue."""
    return MODULE if spec.function else spec.model


def axes_for(
    spec: SweepSpec, problem: Problem, train_rows: int, read: Collection[str] = ()
) -> dict[str, Axis]:
    """Resolve the params over their defaults. `read` are the keys that a module looks up."""
    swept = defaults.headline(problem, train_rows) if spec.params is None else {}
    implied = defaults.implied(problem, train_rows)
    return resolve(problem, spec.written_params, implied | swept, read)


def axes_without_data(spec: SweepSpec) -> dict[str, Axis]:
    """Resolve the params for the first kind of data that suits them. Raises BadInput if none."""
    faults = []
    for classes, shape in itertools.product((2, 0), ((1, 8, 8), (8,))):
        try:
            return axes_for(spec, Problem(model_kind(spec), classes, shape, auxiliary=True), 1)
        except BadInput as error:
            faults.append(error)
    raise faults[0]


def attack_radius(search: SearchSpec, problem: Problem, axes: dict[str, Axis]) -> float | None:
    """Choose the attack to score under: the one given, else the one that is trained against."""
    asked = search.attack or ATTACKED in search.metric
    if not (problem.classes and problem.has_floats) or problem.model == Neighbours.model:
        if asked:
            raise BadKey(
                "search.attack", "an attack needs a network that classifies floats. Remove it."
            )
        return None
    trained = axes.get("adversarial")
    radii = [x for x in trained.scalars if x] if trained and trained.low is None else []
    if not asked and not trained:
        return None
    return search.attack or (float(radii[0]) if len(radii) == 1 else _DEFAULT_ATTACK)
