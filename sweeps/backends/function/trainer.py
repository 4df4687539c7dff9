"""The driver's side of a sweep of a function, which gives scores and nothing else."""

import itertools
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from regmodels import Recipe
from regmodels.settings import Problem
from regmodels.tasks import Classification, Regression
from sweeps.analysis import advice
from sweeps.analysis.advice import Findings
from sweeps.analysis.estimates import Estimate, over_seeds
from sweeps.analysis.goals import goals_of, judged_goal, usual_direction
from sweeps.analysis.scores import Predictions, mean_scores
from sweeps.backends.base import Blender
from sweeps.backends.function.process import check_function
from sweeps.backends.function.sandbox import sandbox_for
from sweeps.backends.function.script import is_program
from sweeps.backends.function.worker import FunctionWorkload
from sweeps.errors import BadKey
from sweeps.model.files import FILES_FOLDER
from sweeps.records import (
    Axis,
    Code,
    Conclusion,
    Confirmation,
    Params,
    Project,
    Samples,
    ScoredRows,
    Scores,
    Subject,
    identity,
)
from sweeps.spec.command import check_placeholders, words_of
from sweeps.spec.request import Request
from sweeps.spec.secrets import hidden_names
from sweeps.usercode.archive import unpack
from sweeps.usercode.bundle import code_of
from sweeps.usercode.dependencies import may_use_gpu
from sweeps.usercode.own_files import without_private_text
from sweeps.usercode.snapshot import original

# A function's metric with one of these names is taken to have the usual direction.
_USUAL_METRICS = Classification(2).metrics | Regression().metrics


class FunctionTrainer:
    problem: Problem | None = None
    scored_folds = 1
    packs_by_seed = False
    blender: Blender | None = None
    least_memory = 0, ""
    divergence = "it gave no finite number."

    def __init__(self, backend: str, request: Request, axes: dict[str, Axis]) -> None:
        code, search = code_of(request), request.spec.search
        assert code and request.project
        self.project: Project | None = request.project
        self.subject = Subject(backend=backend, code=_without_private(code, request.project))
        self.axes, self.notes = axes, list[str]()
        self.goals = goals_of(search, _USUAL_METRICS)
        judged, words = judged_goal(request.spec.compare, self.goals), words_of(request.spec)
        self._judged = judged or self.goals[0]
        self._workload = FunctionWorkload(
            code, request.project, self.goals, search.trial_timeout, judged, words, request.secrets
        )
        self.workers_per_gpu = int(may_use_gpu(code))
        self._check(request, code)

    def _check(self, request: Request, code: Code) -> None:
        """Import the function in a copy of the project, since even an import may write."""
        with sandbox_for(self._workload.project, {}) as sandbox:
            check_function(code, request.spec.search.trial_timeout, sandbox)

    def pack_capacity(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        return 1

    def is_compiled(self, recipe: Recipe) -> bool:
        return False

    def member_seconds(self, recipe: Recipe) -> float | None:
        return None

    def hand_over(self) -> FunctionWorkload:
        assert self.project
        return replace(self._workload, project=self.project)

    def work_ahead(self) -> None:
        """Do nothing, since all of a function's conclusion rests on its results."""

    def retrains_to_keep(self, params: Params) -> bool:
        return False

    def scored_rows(self, seeds: int) -> ScoredRows | None:
        return None

    def score(
        self, run: Confirmation, predictions: Predictions | None, split: int, fold: int
    ) -> tuple[Confirmation, bytes | None]:
        return run, None

    def differences(
        self,
        runs: Mapping[str, Sequence[Confirmation]],
        pairs: Sequence[tuple[str, str]],
        split: int,
        payload: Callable[[int], bytes],
    ) -> list[Estimate | None]:
        goal = self._judged
        errors = {
            key: {run.repeat: goal.sign * run.outcome.scores[goal.metric] for run in own}
            for key, own in runs.items()
        }
        samples = [
            [errors[off][seed] - error for seed, error in errors[on].items() if seed in errors[off]]
            for on, off in pairs
        ]
        return [over_seeds(sample) if sample[1:] else None for sample in samples]

    def keep(
        self,
        found: Findings,
        weights: Callable[[], bytes],
        payload: Callable[[int], bytes],
        folder: Path,
    ) -> Conclusion:
        best = found.best
        fresh = _on_fresh_seeds(found).get(identity(best.params))
        shutil.rmtree(files := folder.with_name(FILES_FOLDER), ignore_errors=True)
        if packed := best.outcome.files and weights():
            files.mkdir()
            unpack(packed, files)
        return Conclusion(
            best=best.number,
            value=best.value,
            test=mean_scores(fresh or [{}]),
            files=best.outcome.files if packed else 0,
            samples=self._samples(found),
        )

    def _samples(self, found: Findings) -> Samples | None:
        """List the best trial's scores on the fresh seeds, up to the first that gave none."""
        own = {
            run.repeat: run.outcome.scores
            for run in found.confirmations
            if run.is_on_fresh_seed and run.state == "complete" and run.params == found.best.params
        }
        seeds = next(n for n in itertools.count() if n not in own)
        ways = {goal.metric: goal.direction for goal in (self._judged, *self.goals)}
        scores = {name: [own[n][name] for n in range(seeds)] for name in ways}
        key = str(found.header.spec["seed"])
        return (
            Samples(over="seeds", key=key, units=seeds, scores=scores, directions=ways)
            if seeds > 1
            else None
        )

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        yield from _all_agree(found)
        yield from advice.many_diverged(found)
        yield from advice.failures(found)
        yield from found.best.outcome.notes
        yield from advice.unstable_winners(found)
        yield from advice.beyond_limits(found)
        yield from _ignores_seed(found)
        yield from advice.nothing_pruned(found, " Report the metric after each epoch.")
        yield from advice.at_edge(found)


class CommandTrainer(FunctionTrainer):
    def _check(self, request: Request, code: Code) -> None:
        """Look for the program. A script that may take hours is not run before its first trial."""
        spec, words = request.spec, self._workload.words
        _check_secrets(request, words)
        is_stored = os.path.normpath(words[0]) in self._workload.project.files
        if not (is_stored and self._workload.project.store) and not is_program(
            words[0], request.paths.folder
        ):
            raise BadKey(
                "command",
                f"there is no program {words[0]!r} to run. Install it, correct its path, or name "
                "the interpreter, as in `python train.py`.",
            )
        if spec.search.direction is None:
            self.goals[:] = [
                goal.model_copy(
                    update={"direction": usual_direction(goal.metric) or goal.direction}
                )
                for goal in self.goals
            ]
        if "seed" not in check_placeholders(words, self.axes) and spec.compare:
            self.notes.append("The command passes no {seed}, so its repeats may not differ.")


def _without_private(code: Code, project: Project) -> Code:
    """Leave private modules out of what the ledger holds. Trials have them from the snapshot."""
    private = {original(project, name): file.private for name, file in project.files.items()}
    reasons = {name: private.get(Path(code.folder, name)) for name in code.files}
    withheld = code.withheld | {name: why for name, why in reasons.items() if why}
    return without_private_text(code.model_copy(update={"withheld": withheld}))


def _check_secrets(request: Request, words: Sequence[str]) -> None:
    for name in hidden_names(" ".join(words)):
        if name not in request.secrets:
            raise BadKey(
                "command",
                f"the value of {name} looks like a secret, so it is never stored or sent. Set the "
                f"variable {name} where the sweep runs, or run a sweep file that has the value.",
            )


def _all_agree(found: Findings) -> Iterator[str]:
    complete = [trial for trial in found.trials if trial.state == "complete"]
    are_different = len({identity(trial.params) for trial in complete}) > 2
    if are_different and all(x.outcome.scores == found.best.outcome.scores for x in complete):
        yield (
            f"All {len(complete)} trials gave the same scores, so none is better than another. The "
            "training may ignore its settings, or resume from a checkpoint in the project."
        )


def _on_fresh_seeds(found: Findings) -> dict[str, list[Scores]]:
    """Gather the scores of the complete runs on fresh seeds, by their params."""
    scores = defaultdict(list)
    for run in found.confirmations:
        if run.is_on_fresh_seed and run.params is not None and run.state == "complete":
            scores[identity(run.params)].append(run.outcome.scores)
    return scores


def _ignores_seed(found: Findings) -> Iterator[str]:
    metric, repeated = found.header.judged.metric, _on_fresh_seeds(found).values()
    if {len({each[metric] for each in own}) for own in repeated if own[1:]} == {1}:
        yield (
            "Your training gives the same score for every seed, so the intervals have no width and "
            "say nothing of chance. Let the seed choose its split of the rows."
        )
