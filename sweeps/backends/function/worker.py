"""The worker's side of a sweep of a function: it calls it or the script once for each recipe."""

import contextlib
import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sweeps.analysis.ranking import rank
from sweeps.backends.function.process import CallFailed, FunctionProcess
from sweeps.backends.function.sandbox import Sandbox, sandbox_for
from sweeps.backends.function.script import Script
from sweeps.backends.packs import CURVE_POINTS, Interim, Pack, PackResult, with_rungs
from sweeps.errors import listing, suggestion
from sweeps.records import Code, Goal, Outcome, Project, Scores

# Many libraries take no seed beyond 32 bits, and some none beyond 31.
_SEEDS = 2**31
_SECONDS_BETWEEN_CURVES = 10

Runner = FunctionProcess | Script


class Unreported(CallFailed):
    """The trial ended well, and did not give a metric that the sweep needs."""


@dataclass(frozen=True)
class FunctionWorkload:
    code: Code
    project: Project
    goals: Sequence[Goal]
    timeout: float | None
    judged: Goal | None = None
    words: Sequence[str] = ()  # The command, if it is a script that trains.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def _wanted(self) -> list[str]:
        return [goal.metric for goal in (*self.goals, *filter(None, [self.judged]))]

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        with sandbox_for(self.project, self.secrets) as sandbox:
            if self.words:
                script = Script(self.words, self.secrets, self._wanted, self.timeout, sandbox)
                yield functools.partial(self._run, script, sandbox)
            else:
                function = FunctionProcess(self.code, self.timeout, sandbox)
                with contextlib.closing(function):
                    yield functools.partial(self._run, function, sandbox)

    def _run(self, runner: Runner, sandbox: Sandbox, pack: Pack) -> PackResult:
        pack = replace(pack, halving=pack.halving and replace(pack.halving))
        outcomes, files = [], []
        is_hopeless = False
        for number in range(len(pack.recipes)):
            outcome, error = self._call(runner, sandbox, pack, number)
            is_hopeless |= isinstance(error, Unreported) and bool(self.words)
            if outcome.state == "complete" and pack.purpose in ("search", "keep"):
                products = sandbox.products()
                kept = {"files": products.count, "notes": products.notes}
                outcome = outcome.model_copy(update=kept)
                files.append((rank(outcome, self.goals), number, products.packed))
            outcomes.append(outcome)
            sandbox.folder.reset()
        return PackResult(
            outcomes,
            predictions=[None] * len(outcomes),
            weights=min(files)[2] if files else None,
            is_hopeless=is_hopeless,
            read=sandbox.reads.take(),
            changed_input=sandbox.changed_input(),
        )

    def _call(
        self, runner: Runner, sandbox: Sandbox, pack: Pack, number: int
    ) -> tuple[Outcome, CallFailed | None]:
        goal, halving, recipe = self.goals[0], pack.halving, pack.recipes[number]
        params = {key: sandbox.routes.rewrite_value(x) for key, x in recipe.arguments.items()}
        yielded: list[Scores] = []
        told, failure = time.monotonic(), None

        def goes_on(scores: Scores) -> bool:
            nonlocal told
            yielded.append(scores)
            if time.monotonic() - told >= min(_SECONDS_BETWEEN_CURVES, pack.save_every):
                so_far = Outcome(state="pending", epochs=len(yielded), series=_series(yielded))
                pack.tell(Interim({number: so_far}))
                told = time.monotonic()
            if halving and math.isfinite(score := scores.get(goal.metric, math.nan)):
                halving.judge(len(yielded), {number: goal.sign * score})
            return not halving or number not in halving.pruned

        try:
            returned = runner.call(params, recipe.seed % _SEEDS, goes_on)
            if halving and number in halving.pruned:
                outcome = Outcome(state="pruned")
            else:
                outcome = self._outcome(returned or (yielded[-1] if yielded else {}))
        except CallFailed as error:
            outcome, failure = Outcome(state="failed", error=sandbox.shown(str(error))), error
        output = sandbox.shown(runner.take_output())
        seen = {"epochs": len(yielded), "series": _series(yielded), "output": output}
        outcome = outcome.model_copy(update=seen)
        return with_rungs(outcome, halving, number) if halving else outcome, failure

    def _outcome(self, scores: Scores) -> Outcome:
        if lacking := [name for name in self._wanted if name not in scores]:
            key = (
                "compare.metric" if lacking == self._wanted[len(self.goals) :] else "search.metric"
            )
            how = f" Have it print a line such as `{lacking[0]}=0.41`." if self.words else ""
            raise Unreported(
                f"it gave {listing(scores) or 'nothing'}, and {key} asks for {listing(lacking)}."
                f"{suggestion(lacking[0], scores)}{how}"
            )
        finite = {name: x for name, x in scores.items() if math.isfinite(x)}
        if any(name not in finite for name in self._wanted):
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
