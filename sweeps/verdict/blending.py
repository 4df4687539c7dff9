"""Chooses the settings that a blend tries, and then among them by their predictions."""

from collections.abc import Hashable, Sequence

import safetensors.torch

from regmodels.blend import greedy_picks
from regmodels.recipe import members_of
from sweeps.records import BlendRun, Header, Params, Run, Trial, without_refit
from sweeps.spec.space import recipe_of
from sweeps.verdict.ranking import rank, winners
from sweeps.verdict.scorer import Payloads
from sweeps.verdict.scores import Truth

# A candidate's payload has these predictions [rows, outputs] among its tensors.
OUT_OF_FOLD = "out_of_fold"


def candidates(header: Header, trials: Sequence[Trial], best: Trial) -> list[BlendRun]:
    """Take the presets and the learners, then the recommended trial, and the next best.

    Each arm's best trial comes before the others. Settings that would train the same networks
    count once.
    """
    plan = header.design.blend
    assert plan
    given = _alone({key: x for key, x in best.params.items() if key in plan.given})
    offered = [
        BlendRun(trial=best.number, params=params | given, role="candidate", preset=name)
        for name, params in plan.presets.items()
    ]
    leaders = {trial.number for trial in winners(trials, header.goals).values()}
    ranked = sorted(
        (trial for trial in trials if trial.state == "complete" and trial.split == 0),
        key=lambda t: (t != best, t.number not in leaders, rank(t.outcome, header.goals)),
    )
    offered += [BlendRun(trial=t.number, params=_alone(t.params), role="candidate") for t in ranked]
    found: dict[Hashable, BlendRun] = {}
    for candidate in offered:
        recipe = recipe_of(candidate.params, header.design.axes, 0)
        found.setdefault(members_of(recipe)[0], candidate)
        if sum(run.preset is None for run in found.values()) == plan.trials:
            break
    presets = [run for run in found.values() if run.preset]
    learners = [
        BlendRun(trial=best.number, params={}, role="candidate", learner=name)
        for name in plan.learners
    ]
    return [*presets, *learners, *(run for run in found.values() if not run.preset)]


def complete_runs(offered: Sequence[BlendRun], runs: Sequence[Run], role: str) -> list[BlendRun]:
    """Find the complete runs with the settings of these candidates, in their order."""
    of_role = [run for run in runs if isinstance(run, BlendRun) and run.role == role]
    done = {run.settings: run for run in of_role if run.state == "complete"}
    wanted = [candidate.settings for candidate in offered]
    return [done[key] for key in wanted if key in done]


def chosen(
    offered: Sequence[BlendRun], runs: Sequence[Run], truth: Truth, payloads: Payloads
) -> list[tuple[BlendRun, int]]:
    """Choose among the complete candidates, and return each choice with how often it is picked.

    Without any network to compare them with, the learners are not chosen either.
    """
    complete = complete_runs(offered, runs, "candidate")
    if all(run.learner for run in complete):
        return []
    each = [safetensors.torch.load(payloads(run.number))[OUT_OF_FOLD].double() for run in complete]
    picks = greedy_picks(truth.task, each, lambda mean: truth.loss(mean.numpy()))
    return [(run, count) for run, count in zip(complete, picks, strict=True) if count]


def _alone(params: Params) -> Params:
    """Leave out ensembles and refits: the folds are the ensemble, and need validation rows."""
    return {key: x for key, x in without_refit(params).items() if key != "ensemble_size"}
