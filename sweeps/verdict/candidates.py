"""Chooses the settings that a blend tries: a few different trials, and the presets."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from regmodels.recipe import members_of
from sweeps.records import Confirmation, Header, Params, Role, Trial, identity, without_refit
from sweeps.spec.space import recipe_of
from sweeps.verdict.ranking import rank, winners
from sweeps.verdict.twins import Entry


@dataclass(frozen=True)
class Candidate:
    entry: Entry
    preset: str | None = None


def candidates(header: Header, trials: Sequence[Trial], best: Trial) -> list[Candidate]:
    """Take the presets, then the recommended trial, each arm's best, and the next best.

    Settings that would train the same networks count once.
    """
    plan = header.design.blend
    assert plan
    given = _alone({key: x for key, x in best.params.items() if key in plan.given})
    offered = [Candidate(Entry(best, own | given), name) for name, own in plan.presets.items()]
    leaders = {trial.number for trial in winners(trials, header.goals).values()}
    ranked = sorted(
        (trial for trial in trials if trial.state == "complete" and trial.split == 0),
        key=lambda t: (t != best, t.number not in leaders, rank(t.outcome, header.goals)),
    )
    found: dict[Hashable, Candidate] = {}
    for candidate in (*offered, *(Candidate(Entry(t, _alone(t.params))) for t in ranked)):
        recipe = recipe_of(candidate.entry.params, header.design.axes, 0)
        found.setdefault(members_of(recipe)[0], candidate)
        if sum(own.preset is None for own in found.values()) == plan.trials:
            break
    return [*found.values()]


def complete_runs(
    offered: Sequence[Candidate], runs: Sequence[Confirmation], role: Role
) -> list[Confirmation]:
    """Find the complete runs of these candidates, in their order."""
    done = {identity(x.params or {}): x for x in runs if x.role == role and x.state == "complete"}
    return [done[key] for x in offered if (key := identity(x.entry.params)) in done]


def _alone(params: Params) -> Params:
    """The folds make the ensemble, and each needs its own validation rows."""
    return {key: x for key, x in without_refit(params).items() if key != "ensemble_size"}
