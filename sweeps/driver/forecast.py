"""Estimates how long a new sweep will take on this machine's CPUs, before anything is trained.

It counts the cores and does not time them, so the same sweep always gets the same estimate.
"""

import math
import statistics
from collections.abc import Iterable
from dataclasses import replace

from regmodels import Recipe
from regmodels.recipe import members_of
from sweeps.backends.base import Stacking
from sweeps.driver.plan import Plan
from sweeps.records import ENSEMBLE_SIZE
from sweeps.spec.space import recipe_of
from sweeps.verdict.finals import FINALISTS, NETWORKS

_SAMPLE = 24  # recipes from each arm
_MOST_LISTED = 256
_START_AND_END = 12.0  # in seconds
# Workers share the cores with the driver and the mirror, and wait at the end of each stage.
_BUSY_SHARE = 0.6
# The five folds' networks each see a few more rows than a trial. About half are trained again.
_TRAININGS_IN_A_BLEND = 5 * 1.07 * (1 + 0.5 * 1.25)


def forecast(plan: Plan) -> float | None:
    """Return the seconds, or None for a function, a GPU, a cluster or a divided budget."""
    workers, spec, stacking = plan.workers, plan.spec, plan.prepared.stacking
    if plan.terms.allotment:
        return None
    counts = _trials_of(plan)
    is_endless = not math.isfinite(sum(counts.values()))
    if workers is None or workers.gpu_bytes or stacking is None or is_endless:
        return None
    search = later = 0.0
    folds = (spec.data and spec.data.folds) or 1
    for arm, trials in counts.items():
        recipes = plan.recipes(arm, _MOST_LISTED if trials >= plan.spaces[arm].size else _SAMPLE)
        if stacking.member_seconds(recipes[0]) is None:
            return None
        searched = [*map(_single, recipes)] if plan.shared_trials else recipes
        search += _seconds(stacking, searched) * trials / len(recipes)
        one = statistics.fmean(stacking.member_seconds(each) or 0 for each in recipes[:_SAMPLE])
        members = statistics.fmean(len(members_of(each)) for each in recipes)
        if plan.seeds:
            # Each arm has its finalists, one entry beside its rival, and often one twin. An
            # ensemble draws on the same fresh seeds as the other arms.
            finals = (FINALISTS + 2) * max(NETWORKS, members) * folds
            finals = 0 if plan.shared_trials else finals
            later += one * (finals + 1.2 * max(plan.seeds, members))
    search *= folds * (0.35 if spec.search.prune else 1)
    blend = plan.header.design.blend
    if blend:
        presets = [recipe_of(params, plan.prepared.axes, 0) for params in blend.presets.values()]
        later += (
            (_seconds(stacking, presets) + blend.trials * one) * _TRAININGS_IN_A_BLEND / spec.splits
        )
        later += plan.prepared.learner_seconds / spec.splits
    pace = spec.splits / (_BUSY_SHARE * workers.count * workers.each.cpus)
    searching = min(search * pace, spec.search.time_limit or math.inf)
    return _START_AND_END + searching + later * pace


def _trials_of(plan: Plan) -> dict[str, float]:
    """Count each arm's trials. One search is taken to divide its own evenly."""
    if not plan.shared_trials:
        return plan.trials
    share = plan.shared_trials / len(plan.trials)
    return {arm: min(most, share) for arm, most in plan.trials.items()}


def _single(recipe: Recipe) -> Recipe:
    return replace(recipe, params={**recipe.params, ENSEMBLE_SIZE: 1})


def _seconds(stacking: Stacking, recipes: Iterable[Recipe]) -> float:
    """Add up the members' trainings. One that several recipes share lasts as the longest does."""
    longest: dict[object, float] = {}
    for recipe in recipes:
        seconds = stacking.member_seconds(recipe) or 0
        longest |= {key: max(seconds, longest.get(key, 0)) for key in members_of(recipe)}
    return sum(longest.values())
