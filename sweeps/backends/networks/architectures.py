"""Checks the model that a sweep names, built in or the user's."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from regmodels import Recipe
from regmodels.architecture import network_of
from regmodels.catalogue import NETWORKS
from regmodels.costs import Sizes
from regmodels.models.layout import Slot
from regmodels.settings import Problem
from sweeps.backends.networks.module_check import Example, Given, probe
from sweeps.backends.networks.params import axes_for
from sweeps.errors import BadKey, listing
from sweeps.model.blueprint import Blueprint
from sweeps.records import Axis, Code, Header, plain
from sweeps.spec.request import Request
from sweeps.spec.space import Space


@dataclass(frozen=True)
class CheckedModel:
    blueprint: Blueprint
    axes: dict[str, Axis]
    notes: list[str]
    sizes: Callable[[Recipe], Sizes | None]  # It gives None if no network is trained.
    slots: Callable[[], list[Slot]]  # The tensors of the network at the sweep's first point.
    may_be_chain: bool  # It is a plain chain of layers at some points.
    stacks: bool = True
    output_shape: tuple[int, ...] = (-1,)  # That of one row, as the user's module gives it.
    draws_noise: bool = False


def check_model(
    request: Request,
    code: Code | None,
    problem: Problem,
    train_rows: int,
    recorded: Header | None,
    example: Example | None = None,
) -> CheckedModel:
    """Resolve the params, and try a user's module: on `example(rows)`, or else on zeros."""
    spec = request.spec
    axes = recorded.design.axes if recorded else axes_for(spec, problem, train_rows)
    if not (code and spec.function):
        return CheckedModel(
            Blueprint(problem.model, code),
            axes,
            [],
            functools.partial(_built_in_sizes, problem),
            functools.partial(_built_in_slots, problem, axes),
            problem.model == "mlp" and not example,
        )
    may_drive = recorded.subject.drives_dropout if recorded else not spec.layers
    given = Given(code, spec.layers or [], problem, may_drive, example, is_new=not recorded)
    # Those of regsweep's keys that the module turns out to read are left to it.
    found = probe(given, axes)
    if found.unforeseen:
        if recorded:
            raise BadKey(
                "model",
                f"{code.written} now reads {listing(sorted(found.unforeseen))}, and did not when "
                "the sweep began. Start a new one with --name.",
            )
        axes = axes_for(spec, problem, train_rows, found.unforeseen)
        found = probe(given, axes)
    shape = problem.input_shape, problem.outputs
    return CheckedModel(
        Blueprint(problem.model, code, given.layers, found.drives_dropout, problem.has_any_shape),
        axes,
        found.notes,
        lambda recipe: Sizes.of(found.largest, recipe.params, *shape),
        lambda: found.first.slots(*shape),
        bool(found.largest.chain) and not example,
        found.stacks,
        found.largest.anatomy.output_shape,
        found.draws_noise,
    )


def _built_in_sizes(problem: Problem, recipe: Recipe) -> Sizes | None:
    if problem.model not in NETWORKS:
        return None
    shape = problem.input_shape, problem.outputs
    network = network_of(problem.model, recipe.params, *shape, lambda: problem.kinds)
    return Sizes.of(network, recipe.params, *shape)


def _built_in_slots(problem: Problem, axes: dict[str, Axis]) -> list[Slot]:
    shape = problem.input_shape, problem.outputs
    params = plain(Space(axes).params({}))
    return network_of(problem.model, params, *shape, lambda: problem.kinds).slots(*shape)
