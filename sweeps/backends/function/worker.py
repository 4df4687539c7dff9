"""The worker's side of a sweep of a function: it calls it or the script once for each recipe."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sweeps.backends.function.command_line import CommandLine
from sweeps.backends.function.curves import Curves
from sweeps.backends.function.following import Following
from sweeps.backends.function.process import CallFailed, FunctionProcess, Unreported
from sweeps.backends.function.sandbox import Sandbox, sandbox_for
from sweeps.backends.function.script import Script
from sweeps.backends.packs import Pack, PackResult, with_rungs
from sweeps.errors import listing, suggestion
from sweeps.records import Code, Goal, Outcome, Project, Scores
from sweeps.verdict.ranking import rank
from sweeps.verdict.reading import outcome_at

Runner = FunctionProcess | Script


def own_seed(seed: int) -> int:
    """Shorten a seed, since many libraries take none beyond 32 bits, and some none beyond 31."""
    return seed % 2**31


@dataclass(frozen=True)
class FunctionWorkload:
    code: Code
    project: Project
    goals: Sequence[Goal]
    timeout: float | None
    judged: Goal | None = None
    command: CommandLine | None = None  # It is given if it is a script that trains.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def _wanted(self) -> list[str]:
        return [goal.metric for goal in (*self.goals, *filter(None, [self.judged]))]

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        with sandbox_for(self.project, self.secrets) as sandbox:
            if self.command:
                script = Script(self.command, self.secrets, self._wanted, self.timeout, sandbox)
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
            is_hopeless |= isinstance(error, Unreported) and bool(self.command)
            at_best = outcome_at(outcome, "best", self.goals)
            if at_best.state == "complete" and pack.purpose in ("search", "keep"):
                products = sandbox.products()
                kept = {"files": products.count, "notes": products.notes}
                outcome = outcome.model_copy(update=kept)
                files.append((rank(at_best, self.goals), number, products.packed))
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
        halving, recipe = pack.halving, pack.recipes[number]
        params = {key: sandbox.routes.rewrite_value(x) for key, x in recipe.arguments.items()}
        trial, failure = Following(pack, number, self.goals[0], self._wanted), None
        try:
            runner.call(params, own_seed(recipe.seed), trial)
            outcome = Outcome(state="pruned") if trial.is_pruned else self._outcome(trial.curves)
        except CallFailed as error:
            outcome, failure = Outcome(state="failed", error=sandbox.shown(str(error))), error
        seen = {
            "epochs": trial.curves.epochs(self.goals[0].metric),
            "series": trial.curves.series(),
            "output": sandbox.shown(runner.take_output()),
        }
        outcome = outcome.model_copy(update=seen)
        return with_rungs(outcome, halving, number) if halving else outcome, failure

    def _outcome(self, curves: Curves) -> Outcome:
        """Score a trial at its last point. The driver knows which point counts, and has both."""
        lacking = [name for name in self._wanted if not curves.of(name)]
        if lacking:
            is_judged = lacking == self._wanted[len(self.goals) :]
            key = "compare.metric" if is_judged else "search.metric"
            how = f" Have it print a line such as `{lacking[0]}=0.41`." if self.command else ""
            raise Unreported(
                f"it gave {listing(curves.names) or 'nothing'}, and {key} asks for "
                f"{listing(lacking)}.{suggestion(lacking[0], curves.names)}{how}"
            )
        goal = self.goals[0]
        outcome = Outcome(
            state="complete",
            readings={
                "last": _finite(curves.last_scores()),
                "best": _finite(curves.best_scores(goal)),
            },
            points_past_best=curves.points_past_best(goal),
        )
        return outcome_at(outcome, "last", self.goals)


def _finite(scores: Scores) -> Scores:
    return {name: value for name, value in scores.items() if math.isfinite(value)}
