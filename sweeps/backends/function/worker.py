"""What a worker does with a pack when the user's function does the training."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regmodels import Recipe
from regmodels.training.halving import Halving
from sweeps.backends.function.process import Caller, CallFailed
from sweeps.backends.networks.outcomes import CURVE_POINTS, with_rungs
from sweeps.backends.packs import Pack, PackResult
from sweeps.errors import listing
from sweeps.executors.resources import Size
from sweeps.records import Code, Goal, Outcome, Scores

# Many libraries take no seed beyond 32 bits, and some none beyond 31.
_SEEDS = 2**31


@dataclass(frozen=True)
class FunctionWorkload:
    code: Code
    goals: Sequence[Goal]
    timeout: float | None
    size: Size


class FunctionWorker:
    def __init__(self, workload: FunctionWorkload) -> None:
        self._goals, self._caller = workload.goals, Caller(workload.code, workload.timeout)

    def close(self) -> None:
        self._caller.close()

    def run(self, pack: Pack) -> PackResult:
        halving = pack.halving and replace(pack.halving)
        outcomes = [self._trial(recipe, n, halving) for n, recipe in enumerate(pack.recipes)]
        return PackResult(outcomes, test_outputs=[None] * len(outcomes))

    def _trial(self, recipe: Recipe, number: int, halving: Halving | None) -> Outcome:
        goal, yielded = self._goals[0], list[Scores]()

        def goes_on(scores: Scores) -> bool:
            yielded.append(scores)
            if halving and math.isfinite(score := scores.get(goal.metric, math.nan)):
                halving.judge(len(yielded), {number: goal.sign * score})
            return not halving or number not in halving.pruned

        try:
            returned = self._caller.call(dict(recipe.arguments), recipe.seed % _SEEDS, goes_on)
            outcome = self._judged(returned or (yielded[-1] if yielded else {}))
        except CallFailed as error:
            outcome = Outcome(state="failed", error=str(error))
        seen = {"epochs": len(yielded), "series": _series(yielded)}
        outcome = outcome.model_copy(update=seen | {"output": self._caller.take_output()})
        return with_rungs(outcome, halving, number) if halving else outcome

    def _judged(self, scores: Scores) -> Outcome:
        if lacking := [goal.metric for goal in self._goals if goal.metric not in scores]:
            raise CallFailed(
                f"it gave {listing(scores) or 'nothing'}, and search.metric asks for "
                f"{listing(lacking)}."
            )
        finite = {name: x for name, x in scores.items() if math.isfinite(x)}
        if any(goal.metric not in finite for goal in self._goals):
            return Outcome(state="diverged")
        return Outcome(state="complete", scores=finite)


def _series(yielded: Sequence[Scores]) -> dict[str, list[tuple[int, float]]]:
    """Evenly spaced epochs, the last among them."""
    series = defaultdict(list)
    for epoch in reversed(range(len(yielded), 0, -(len(yielded) // CURVE_POINTS + 1))):
        for name, x in yielded[epoch - 1].items():
            if math.isfinite(x):
                series[name].append((epoch, x))
    return dict(series)
