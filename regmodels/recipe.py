"""Recipes, and what their settings imply for sharing members and for packing."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from regmodels.catalogue import SETTINGS, signature
from regmodels.settings import Cost, Params, Role, read
from regmodels.training.ensembles import Ensembling


@dataclass(frozen=True)
class Recipe:
    """Describes one model to train. Keys left out of `params` take their defaults, or are off.

    `arguments` are for the function that builds a user's module. An ensemble with `further_seeds`
    is made of the networks that `seed` and each of those would give alone.
    """

    params: Params
    seed: int = 0
    arguments: Mapping[str, Any] = field(default_factory=dict)
    further_seeds: tuple[int, ...] = ()


def shape_of(recipe: Recipe) -> Hashable:
    """Return a key that is equal for recipes that can train in one stack."""
    return signature(recipe.params, Role.SHAPE), repr(sorted(recipe.arguments.items()))


def members_of(recipe: Recipe) -> list[tuple[Hashable, int]]:
    """List each member's training settings and seed. Recipes share the members that are equal."""
    training = shape_of(recipe), signature(recipe.params, Role.MEMBER)
    return [(training, seed) for seed in seeds_of(recipe)]


def seeds_of(recipe: Recipe) -> list[int]:
    ensembling = read(Ensembling, recipe.params)
    seeds = ensembling.seeds(recipe.seed)
    if recipe.further_seeds:
        if len(recipe.further_seeds) != len(seeds) - 1:
            raise ValueError(f"an ensemble of {len(seeds)} needs {len(seeds) - 1} further seeds")
        seeds = [ensembling.seeds(seed)[0] for seed in (recipe.seed, *recipe.further_seeds)]
    return seeds


def retrainings_of(params: Params) -> int:
    """Count the networks that refitting and boosting train for each member, after its first."""
    ensembling = read(Ensembling, params)
    return bool(params.get("refit")) + ensembling.boosting * ensembling.snapshots


def costly_methods(recipe: Recipe) -> frozenset[str]:
    """Return the methods that are on and that would slow every member of the same stack."""
    settings = ((SETTINGS[key], value) for key, value in recipe.params.items())
    return frozenset(
        s.key
        for s, value in settings
        if s.has_off and s.role is Role.MEMBER and s.cost is not Cost.SLIGHT and value != s.default
    )


def passes_of(params: Params) -> float:
    """Estimate the number of passes through the network in each step."""
    on = {key.partition(".")[0] for key, value in params.items() if value != SETTINGS[key].default}
    return 1 + sum(SETTINGS[key].passes for key in on)
