"""Which trials are best: overall, in each arm, and among several goals."""

from collections.abc import Iterable, Sequence

from sweeps.records import Goal, Header, Outcome, Trial


def excess(outcome: Outcome, goals: Sequence[Goal]) -> float:
    """How far it lies beyond the goals' limits, as shares of them."""
    return sum(
        max(goal.sign * (outcome.measured(goal.metric) - goal.limit), 0) / (abs(goal.limit) or 1)
        for goal in goals
        if goal.limit is not None
    )


def rank(outcome: Outcome, goals: Sequence[Goal]) -> tuple[float, ...]:
    """Lower is better. Ties on the goals, common with accuracy, go to the lower loss."""
    return excess(outcome, goals), *_signed(outcome, goals), outcome.scores.get("loss", 0)


def best_trial(trials: Iterable[Trial], header: Header, split: int = 0) -> Trial | None:
    """The complete trial that ranks first, and the earliest of equals."""
    goals = header.goals
    return min(
        (trial for trial in trials if trial.state == "complete" and trial.split == split),
        key=lambda trial: (rank(trial.outcome, goals), trial.number),
        default=None,
    )


def winners(trials: Sequence[Trial], header: Header, split: int = 0) -> dict[str, Trial | None]:
    """Each arm's best trial."""
    return {
        arm: best_trial((t for t in trials if t.arm == arm), header, split) for arm in header.arms
    }


def pareto_front(trials: Iterable[Trial], goals: Sequence[Goal]) -> list[Trial]:
    """Those than which no other is at least as good in every goal, best in the first goal first."""
    complete = (t for t in trials if t.state == "complete" and t.split == 0)
    front: list[tuple[tuple[float, ...], Trial]] = []
    for own, trial in sorted(
        ((_signed(t.outcome, goals), t) for t in complete),
        key=lambda pair: (pair[0], pair[1].outcome.scores.get("loss", 0)),
    ):
        if not any(all(a <= b for a, b in zip(other, own, strict=True)) for other, _ in front):
            front.append((own, trial))
    return [trial for _, trial in front]


def _signed(outcome: Outcome, goals: Sequence[Goal]) -> tuple[float, ...]:
    return tuple(goal.sign * outcome.measured(goal.metric) for goal in goals)
