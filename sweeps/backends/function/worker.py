"""The worker's side of a sweep of a function: it calls the function once for each recipe."""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from regmodels import Recipe
from regmodels.training.halving import Halving
from sweeps.backends.function.process import CallFailed, FunctionProcess
from sweeps.backends.packs import CURVE_POINTS, Pack, PackResult, with_rungs
from sweeps.errors import listing
from sweeps.records import Code, Goal, Outcome, Scores

# Many libraries take no seed beyond 32 bits, and some none beyond 31.
_SEEDS = 2**31


@dataclass(frozen=True)
class FunctionWorkload:
    code: Code
    goals: Sequence[Goal]
    timeout: float | None

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        with contextlib.closing(FunctionProcess(self.code, self.timeout)) as process:
            yield functools.partial(self._run, process)

    def _run(self, process: FunctionProcess, pack: Pack) -> PackResult:
        halving = pack.halving and replace(pack.halving)
        outcomes = [self._call(process, each, n, halving) for n, each in enumerate(pack.recipes)]
        return PackResult(outcomes, [None] * len(outcomes))

    def _call(
        self, process: FunctionProcess, recipe: Recipe, number: int, halving: Halving | None
    ) -> Outcome:
        goal, yielded = self.goals[0], list[Scores]()

        def goes_on(scores: Scores) -> bool:
            yielded.append(scores)
            if halving and math.isfinite(score := scores.get(goal.metric, math.nan)):
                halving.judge(len(yielded), {number: goal.sign * score})
            return not halving or number not in halving.pruned

        try:
            returned = process.call(dict(recipe.arguments), recipe.seed % _SEEDS, goes_on)
            outcome = self._outcome(returned or (yielded[-1] if yielded else {}))
        except CallFailed as error:
            outcome = Outcome(state="failed", error=str(error))
        seen = {"epochs": len(yielded), "series": _series(yielded)}
        outcome = outcome.model_copy(update=seen | {"output": process.take_output()})
        return with_rungs(outcome, halving, number) if halving else outcome

    def _outcome(self, scores: Scores) -> Outcome:
        if lacking := [goal.metric for goal in self.goals if goal.metric not in scores]:
            raise CallFailed(
                f"it gave {listing(scores) or 'nothing'}, and search.metric asks for "
                f"{listing(lacking)}."
            )
        finite = {name: x for name, x in scores.items() if math.isfinite(x)}
        if any(goal.metric not in finite for goal in self.goals):
            return Outcome(state="diverged")
        return Outcome(state="complete", scores=finite)


def _series(yielded: Sequence[Scores]) -> dict[str, list[tuple[int, float]]]:
    """Thin each metric's curve to evenly spaced epochs, with the last among them."""
    series = defaultdict(list)
    for epoch in reversed(range(len(yielded), 0, -(len(yielded) // CURVE_POINTS + 1))):
        for name, x in yielded[epoch - 1].items():
            if math.isfinite(x):
                series[name].append((epoch, x))
    return dict(series)
