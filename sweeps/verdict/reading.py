"""Which point of a script's or a function's curve is its score: the best, or the last."""

import math
from collections.abc import Sequence

from sweeps.records import CurvePoint, Goal, Outcome, Trial, Winner, identity
from sweeps.verdict.ranking import best_trial

POINTS: tuple[CurvePoint, ...] = ("last", "best")
_FEWEST_FIRST = 4
_MOST_FIRST = 8


def outcome_at(outcome: Outcome, point: CurvePoint, goals: Sequence[Goal]) -> Outcome:
    """Score an outcome at this point. One that has no readings has a single score."""
    if not outcome.readings or outcome.state not in ("complete", "diverged"):
        return outcome
    scores = outcome.readings[point]
    if all(goal.metric in scores for goal in goals):
        return outcome.model_copy(update={"state": "complete", "scores": scores})
    return outcome.model_copy(update={"state": "diverged", "scores": {}})


def stop_of(losses: Sequence[float], patience: float) -> tuple[int, int]:
    """Return the place of the best loss before early stopping, and the place where it stops.

    It stops after so many losses in a row without a new best. One that is not finite is none.
    """
    best, lowest = 0, math.inf
    for place, loss in enumerate(losses):
        if math.isfinite(loss) and loss < lowest:
            best, lowest = place, loss
        elif place - best >= patience:
            return best, place
    return best, len(losses) - 1


def trial_at(trial: Trial, point: CurvePoint, goals: Sequence[Goal]) -> Trial:
    outcome = outcome_at(trial.outcome, point, goals)
    if outcome is trial.outcome:
        return trial
    value = outcome.scores.get(goals[0].metric)
    return trial.model_copy(update={"outcome": outcome, "value": value})


def point_for(trials: Sequence[Trial], goals: Sequence[Goal], is_all: bool) -> CurvePoint | None:
    """Choose the point from the first trials, or return None until enough of those have ended.

    They are the first wave's, which have ended before any sampler looks at a score.
    """
    first_wave = sum(trial.wave == 0 for trial in trials[:_MOST_FIRST])
    complete: list[Trial] = []
    for count, trial in enumerate(trials, 1):
        if trial.state == "pending":
            return None
        if outcome_at(trial.outcome, "last", goals).state == "complete":
            complete.append(trial)
        if count >= max(first_wave, _FEWEST_FIRST) and len(complete) > 1:
            return _point_shown_by(complete)
    return _point_shown_by(complete) if is_all else None


def _point_shown_by(first: Sequence[Trial]) -> CurvePoint:
    """Choose `best` for code that stops early by itself: at different epochs, past its best."""
    trials = [trial for trial in first if trial.outcome.points_past_best is not None]
    epochs = {trial.number: trial.outcome.epochs / trial.outcome.runs for trial in trials}
    longest = max(epochs.values(), default=0)
    stopped = [trial for trial in trials if epochs[trial.number] < longest]
    keys = trials[0].params if trials else ()
    # Trials also differ in length when the number of epochs is swept.
    if any(all(t.params.get(key) == epochs[t.number] for t in trials) for key in keys):
        return "last"
    past_best = [trial for trial in stopped if trial.outcome.points_past_best]
    return "best" if past_best and 2 * len(past_best) >= len(stopped) else "last"


def rival_winners(trials: Sequence[Trial], used: CurvePoint, goals: Sequence[Goal]) -> list[Winner]:
    """List the winner at the point that was `used`, and then at the other, if the two differ."""
    if not any(trial.outcome.points_past_best for trial in trials):
        return []
    winners = []
    for point in sorted(POINTS, key=lambda point: point != used):
        best = best_trial((trial_at(trial, point, goals) for trial in trials), goals)
        if best is None or best.value is None:
            return []
        winners.append(Winner(point=point, trial=best.number, params=best.params, value=best.value))
    return winners if identity(winners[0].params) != identity(winners[1].params) else []
