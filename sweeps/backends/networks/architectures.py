"""Checks the model that a sweep names, built in or the user's, and estimates its size."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from regmodels import Recipe
from regmodels.architecture import network_of
from regmodels.catalogue import NETWORKS
from regmodels.costs import Sizes
from regmodels.models.layout import Slot
from regmodels.settings import Problem
from sweeps.backends.networks.module_check import probe
from sweeps.backends.networks.params import axes_for
from sweeps.errors import BadKey, listing
from sweeps.model.blueprint import Blueprint
from sweeps.records import Axis, Code, plain
from sweeps.records.wording import settings_text
from sweeps.spec.request import Request
from sweeps.spec.schema import SweepSpec
from sweeps.spec.space import Space, recipe_of
from sweeps.usercode.bundle import code_of

_SIZES = ("width", "channels", "depth", "bottleneck", "batch_size")


@dataclass(frozen=True)
class CheckedModel:
    blueprint: Blueprint
    axes: dict[str, Axis]
    notes: list[str]
    sizes: Callable[[Recipe], Sizes | None]  # It gives None if no network is trained.
    slots: Callable[[], list[Slot]]  # The tensors of the network at the sweep's first point.
    may_be_chain: bool  # It is a plain chain of layers at some points.
    stacks: bool = True


def check_model(
    request: Request, problem: Problem, train_rows: int, recorded: dict[str, Axis] | None
) -> CheckedModel:
    axes = recorded or axes_for(request.spec, problem, train_rows)
    if code := code_of(request):
        return _module(code, request.spec, problem, train_rows, axes, resumes=bool(recorded))
    return CheckedModel(
        Blueprint(problem.model),
        axes,
        [],
        functools.partial(_built_in_sizes, problem),
        functools.partial(_built_in_slots, problem, axes),
        problem.model == "mlp",
    )


def _module(
    code: Code,
    spec: SweepSpec,
    problem: Problem,
    train_rows: int,
    axes: dict[str, Axis],
    resumes: bool,
) -> CheckedModel:
    """Try the user's module, and leave to it those of regsweep's keys that it turns out to read."""
    layers = spec.layers or []
    if (found := probe(code, layers, problem, axes)).unforeseen:
        if resumes:
            raise BadKey(
                "model",
                f"{code.written} now reads {listing(sorted(found.unforeseen))}, and did not when "
                "the sweep began. Start a new one with --name.",
            )
        axes = axes_for(spec, problem, train_rows, found.unforeseen)
        found = probe(code, layers, problem, axes)
    blueprint = Blueprint(problem.model, code, layers)
    return CheckedModel(
        blueprint,
        axes,
        found.notes,
        lambda recipe: found.sizes(recipe.params),
        lambda: found.slots,
        bool(found.largest.chain),
        found.stacks,
    )


def largest_network(model: CheckedModel, train_rows: int) -> tuple[int, str]:
    """Estimate the memory of one member with every size at its largest, and name those sizes."""
    sizes = {
        key: int(max(x for x in (0, axis.high, *axis.values) if isinstance(x, int | float)))
        for key, axis in model.axes.items()
        if key in _SIZES and not axis.own
    }
    if "batch_size" in sizes:
        sizes["batch_size"] = min(sizes["batch_size"], train_rows)
    params = Space(model.axes).params({}, {key: x for key, x in sizes.items() if x})
    named = {key: params[key] for key in sizes if key in params}
    found = model.sizes(recipe := recipe_of(params, model.axes, 0))
    return found.touched_bytes(recipe.params) if found else 0, settings_text(named)


def _built_in_sizes(problem: Problem, recipe: Recipe) -> Sizes | None:
    if problem.model not in NETWORKS:
        return None
    shape = problem.input_shape, problem.outputs
    return Sizes.of(
        network_of(problem.model, recipe.params, *shape, lambda: problem.kinds),
        recipe.params,
        *shape,
    )


def _built_in_slots(problem: Problem, axes: dict[str, Axis]) -> list[Slot]:
    shape = problem.input_shape, problem.outputs
    params = plain(Space(axes).params({}))
    return network_of(problem.model, params, *shape, lambda: problem.kinds).slots(*shape)
