"""The worker's side of a sweep of a function: it calls it or the script once for each recipe."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from regmodels import Recipe
from sweeps.backends.function.arrays import Arrays, BadPredictions, Given, read_arrays
from sweeps.backends.function.command_line import CommandLine
from sweeps.backends.function.following import Following
from sweeps.backends.function.process import CallFailed, FunctionProcess, Unreported
from sweeps.backends.function.resuming import Attempts
from sweeps.backends.function.sandbox import Sandbox, sandbox_for
from sweeps.backends.function.scoring import Scoring
from sweeps.backends.function.script import Script
from sweeps.backends.packs import ARTIFACTS, FILES, Pack, PackResult, send_file, with_rungs
from sweeps.records import PATIENCE, Code, Outcome, Project
from sweeps.system.gpus import kernel_fault, memory_cap
from sweeps.verdict.reading import outcome_at

Runner = FunctionProcess | Script

_NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}


def own_seed(seed: int) -> int:
    """Shorten a seed, since many libraries take none beyond 32 bits, and some none beyond 31."""
    return seed % 2**31


@dataclass(frozen=True)
class _Ended:
    outcome: Outcome
    payload: bytes | None = None
    is_hopeless: bool = False  # Every run would fail in the same way.


@dataclass(frozen=True)
class FunctionWorkload:
    code: Code
    project: Project
    scoring: Scoring
    timeout: float | None
    command: CommandLine | None = None  # It is given if it is a script that trains.
    predictions: str | None = None  # The file that each run writes them to.
    patience_off: int | None = None  # What the code gets in place of a patience of None.
    hides_gpus: bool = False
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        variables = memory_cap(gpus)
        # Without kernels, torch still calls the GPU available, and fails at the first operation.
        if self.hides_gpus or (device == "cpu" and kernel_fault()):
            variables = _NO_GPUS
        with sandbox_for(self.project, self.secrets, variables) as sandbox:
            if self.command:
                wanted = self.scoring.wanted
                script = Script(self.command, self.secrets, wanted, self.timeout, sandbox)
                yield functools.partial(self._run, script, sandbox)
            else:
                function = FunctionProcess(self.code, self.timeout, sandbox)
                with contextlib.closing(function):
                    yield functools.partial(self._run, function, sandbox)

    def shown_command(self, recipe: Recipe) -> Iterator[str]:
        assert self.command
        return self.command.shown({"seed": own_seed(recipe.seed)} | self._values(recipe.arguments))

    def _values(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values that the user's code gets for a recipe's arguments."""
        if arguments.get(PATIENCE, 0) is None:
            return {**arguments, PATIENCE: self.patience_off}
        return dict(arguments)

    def _run(self, runner: Runner, sandbox: Sandbox, pack: Pack) -> PackResult:
        runs = []
        for number in range(len(pack.recipes)):
            attempts = Attempts(sandbox, pack.shelf)
            ended = self._attempt(runner, sandbox, pack, number, attempts)
            if attempts.is_resumed and ended.outcome.state == "failed":
                # A kill may have left half a checkpoint, so it gets a start from nothing.
                ended = self._attempt(runner, sandbox, pack, number, Attempts(sandbox, pack.shelf))
            runs.append(ended)
        return PackResult(
            [run.outcome for run in runs],
            predictions=[None] * len(runs),
            payloads=[run.payload for run in runs],
            is_hopeless=any(run.is_hopeless for run in runs),
            read=sandbox.reads.take(),
            changed_input=sandbox.changed_input(),
        )

    def _attempt(
        self, runner: Runner, sandbox: Sandbox, pack: Pack, number: int, attempts: Attempts
    ) -> _Ended:
        pack = replace(pack, halving=pack.halving and replace(pack.halving))
        with attempts.attempt() as journal:
            trial = Following(pack, number, self.scoring.goals[0], self.scoring.wanted, journal)
            ended = self._call(runner, sandbox, pack, number, trial, attempts)
            seen = {
                "epochs": trial.curves.epochs(self.scoring.goals[0].metric),
                "series": trial.curves.series(),
                "output": sandbox.shown(runner.take_output()),
            }
            outcome = ended.outcome.model_copy(update=seen)
            outcome = self._with_files_sent(sandbox, pack, outcome)
        sandbox.reset()
        if pack.halving:
            outcome = with_rungs(outcome, pack.halving, number)
        return replace(ended, outcome=outcome)

    def _call(
        self,
        runner: Runner,
        sandbox: Sandbox,
        pack: Pack,
        number: int,
        trial: Following,
        attempts: Attempts,
    ) -> _Ended:
        recipe = pack.recipes[number]
        values = self._values(recipe.arguments)
        params = {key: sandbox.routes.rewrite_value(x) for key, x in values.items()}
        try:
            runner.call(params, own_seed(recipe.seed), trial)
            if trial.is_pruned:
                return _Ended(Outcome(state="pruned"))
            trial.curves = attempts.whole_curves(trial.curves, self.scoring.wanted)
            given = self._given(sandbox, trial)
            outcome, training = self.scoring.scored(trial.curves, given, attempts.is_resumed)
        except (CallFailed, BadPredictions) as error:
            is_unreported = isinstance(error, Unreported) and bool(self.command)
            failed = Outcome(state="failed", error=sandbox.shown(str(error)))
            return _Ended(failed, is_hopeless=is_unreported or isinstance(error, BadPredictions))
        return _Ended(outcome, training.to_bytes())

    def _given(self, sandbox: Sandbox, trial: Following) -> Given | None:
        arrays: Arrays = trial.arrays()
        if self.predictions and not arrays:
            files = sandbox.written_as(self.predictions)
            if not files and self.scoring.has_diverged(trial.curves):
                return None
            if len(files) != 1:
                count = f"{len(files)} files that match" if files else "no"
                raise BadPredictions(
                    f"it wrote {count} {self.predictions}. `predictions` must name one file that "
                    f"each run writes. It wrote {sandbox.written_text()}."
                )
            arrays = read_arrays(files[0])
        return Given(arrays) if arrays else None

    def _with_files_sent(self, sandbox: Sandbox, pack: Pack, outcome: Outcome) -> Outcome:
        """Send what the run has logged to MLflow and, if it may be kept, what it has written."""
        with sandbox.artifacts() as artifacts:
            if artifacts.packed:
                send_file(pack, ARTIFACTS, artifacts.packed)
        is_complete = outcome_at(outcome, "best", self.scoring.goals).state == "complete"
        if not (is_complete and pack.purpose in ("search", "keep")):
            return outcome
        with sandbox.products() as products:
            if products.packed:
                send_file(pack, FILES, products.packed)
        return outcome.model_copy(update={"files": products.count, "notes": products.notes})
