"""The driver's side of a sweep of a function, which gives scores and nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from regmodels import Recipe
from regmodels.settings import Problem
from regmodels.tasks import Classification, Regression
from sweeps.analysis import advice
from sweeps.analysis.advice import Findings
from sweeps.analysis.effects import gains_over_seeds
from sweeps.analysis.goals import goals_of
from sweeps.analysis.scores import Predictions
from sweeps.backends.function.process import check_function
from sweeps.backends.function.worker import FunctionWorkload
from sweeps.records import Axis, Conclusion, Confirmation, Gain, Params, Subject
from sweeps.spec.request import Request
from sweeps.usercode.bundle import code_of

# A function's metric with one of these names is taken to have the usual direction.
_USUAL_METRICS = Classification(2).metrics | Regression().metrics


class FunctionTrainer:
    problem: Problem | None = None
    divergence = "the function gave no finite number."

    def __init__(self, backend: str, request: Request, axes: dict[str, Axis]) -> None:
        code, search = code_of(request), request.spec.search
        assert code
        self.subject, self.axes, self.notes = Subject(backend=backend, code=code), axes, list[str]()
        self.goals = goals_of(search, _USUAL_METRICS)
        self._workload = FunctionWorkload(code, self.goals, search.trial_timeout)
        check_function(code, search.trial_timeout)

    def pack_capacity(self, recipe: Recipe, pack_bytes: int) -> int:
        return 1

    def hand_over(self) -> FunctionWorkload:
        return self._workload

    def retrains_to_keep(self, params: Params) -> bool:
        return False

    def score(
        self, run: Confirmation, predictions: Predictions | None, split: int
    ) -> tuple[Confirmation, bytes | None]:
        return run, None

    def gains(
        self,
        runs: Sequence[Mapping[str, Sequence[Confirmation]]],
        pairs: Sequence[tuple[str, str]],
        payload: Callable[[int], bytes],
    ) -> list[Gain | None]:
        goal = self.goals[0]
        scores = {
            arm: {run.repeat: run.outcome.scores[goal.metric] for run in own}
            for arm, own in runs[0].items()
        }
        return gains_over_seeds(scores, pairs, goal.direction)

    def keep(self, found: Findings, weights: Callable[[], bytes], folder: Path) -> Conclusion:
        best = found.best
        fresh = next((result.test for result in found.arms if result.trial == best.number), {})
        return Conclusion(best=best.number, value=best.value, test=fresh)

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        yield from advice.many_diverged(found, "The function gave no finite number for them.")
        yield from advice.failures(found)
        yield from advice.unstable_winners(found)
        yield from advice.beyond_limits(found)
        yield from _ignores_seed(found)
        yield from advice.nothing_pruned(found, ", and yield the metric after each epoch")
        yield from advice.at_edge(found)


def _ignores_seed(found: Findings) -> Iterator[str]:
    done = [run for run in found.confirmations if run.state == "complete"]
    scores = {(run.trial, run.outcome.scores.get(found.header.goal.metric)) for run in done}
    if len(done) > len(scores) == len({run.trial for run in done}):
        yield (
            "The function gives the same score for every seed, so the intervals have no width and "
            "say nothing of chance. Let the seed choose its split of the rows."
        )
