"""Which trials are best: overall, in each arm, and among several goals."""

from collections.abc import Iterable, Sequence

from sweeps.records import Goal, Outcome, Trial


def excess(outcome: Outcome, goals: Sequence[Goal]) -> float:
    """Sum how far an outcome lies beyond the goals' limits, as shares of those limits."""
    return sum(
        max(goal.sign * (outcome.measured(goal.metric) - goal.limit), 0) / (abs(goal.limit) or 1)
        for goal in goals
        if goal.limit is not None
    )


def rank(outcome: Outcome, goals: Sequence[Goal]) -> tuple[float, ...]:
    """Return a sort key, best first. Ties, which are common with accuracy, go to the lower loss."""
    return excess(outcome, goals), *_signed(outcome, goals), outcome.scores.get("loss", 0)


def best_trial(trials: Iterable[Trial], goals: Sequence[Goal], split: int = 0) -> Trial | None:
    """Return the complete trial that ranks first, and the earliest of equals."""
    return min(
        (trial for trial in trials if trial.state == "complete" and trial.split == split),
        key=lambda trial: (rank(trial.outcome, goals), trial.number),
        default=None,
    )


def winners(trials: Sequence[Trial], goals: Sequence[Goal], split: int = 0) -> dict[str, Trial]:
    """Return the best trial of each arm that has one, by the arm's name."""
    arms = dict.fromkeys(trial.arm for trial in trials)
    best = {arm: best_trial((t for t in trials if t.arm == arm), goals, split) for arm in arms}
    return {arm: trial for arm, trial in best.items() if trial}


def pareto_front(trials: Iterable[Trial], goals: Sequence[Goal]) -> list[Trial]:
    """List the trials that no other trial dominates, ordered by the first goal."""
    complete = [trial for trial in trials if trial.state == "complete" and trial.split == 0]
    scored = [(_signed(trial.outcome, goals), trial) for trial in complete]
    scored.sort(key=lambda pair: (pair[0], pair[1].outcome.scores.get("loss", 0)))
    front: list[tuple[tuple[float, ...], Trial]] = []
    for scores, trial in scored:
        if not any(all(a <= b for a, b in zip(other, scores, strict=True)) for other, _ in front):
            front.append((scores, trial))
    return [trial for _, trial in front]


def _signed(outcome: Outcome, goals: Sequence[Goal]) -> tuple[float, ...]:
    return tuple(goal.sign * outcome.measured(goal.metric) for goal in goals)
