"""The driver's side of a sweep of a function, which gives scores and nothing else."""

import itertools
import math
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from regmodels import Recipe
from regmodels.randomness import derive
from regmodels.settings import Problem
from sweeps.backends.base import Blender
from sweeps.backends.function.process import check_function
from sweeps.backends.function.sandbox import sandbox_for
from sweeps.backends.function.script import is_program
from sweeps.backends.function.switches import with_switches
from sweeps.backends.function.worker import FunctionWorkload, own_seed
from sweeps.errors import BadKey, listing
from sweeps.model.files import FILES_FOLDER
from sweeps.records import (
    Axis,
    Code,
    Conclusion,
    Confirmation,
    Goal,
    Header,
    Params,
    Project,
    Samples,
    ScoredRows,
    Subject,
    identity,
)
from sweeps.records.spec import SweepSpec
from sweeps.spec.command import check_placeholders, words_of
from sweeps.spec.request import Request
from sweeps.spec.secrets import hidden_names
from sweeps.usercode.archive import unpack
from sweeps.usercode.bundle import code_of
from sweeps.usercode.own_files import without_private_text
from sweeps.usercode.snapshot import original
from sweeps.verdict import advice
from sweeps.verdict.advice import Findings
from sweeps.verdict.estimates import Estimate, over_seeds
from sweeps.verdict.goals import goals_of, judged_goal, own_direction
from sweeps.verdict.scores import Predictions, mean_scores

# Scores of different seeds that lie within this share of each other differ only by rounding.
_ROUNDING = 1e-6


class FunctionTrainer:
    problem: Problem | None = None
    scored_folds = 1
    packs_by_seed = False
    blender: Blender | None = None
    least_memory = 0, ""
    divergence = "it gave no finite number."

    def __init__(
        self, backend: str, request: Request, axes: dict[str, Axis], recorded: Header | None
    ) -> None:
        code, search = code_of(request), request.spec.search
        assert code and request.project
        self.project: Project | None = request.project
        self.subject = Subject(backend=backend, code=_without_private(code, request.project))
        self.axes, self.notes = axes, [*_notes_on_ranges(request.spec)]
        self.goals = recorded.goals if recorded else goals_of(search, own_direction)
        judged = (
            recorded.design.judged if recorded else judged_goal(request.spec.compare, self.goals)
        )
        words = with_switches(words_of(request.spec), axes, code)
        self._judged = judged or self.goals[0]
        self._workload = FunctionWorkload(
            code, request.project, self.goals, search.trial_timeout, judged, words, request.secrets
        )
        self.workers_per_gpu = 1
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
        errors = {key: _errors_by_seed(of_settings, goal) for key, of_settings in runs.items()}
        metrics = [self.goals[0].metric, goal.metric]
        estimates = []
        for on, off in pairs:
            seeds = [seed for seed in errors[on] if seed in errors[off]]
            sample = [errors[off][seed] - errors[on][seed] for seed in seeds]
            seeds_matter = _vary(runs[on], metrics) or _vary(runs[off], metrics)
            estimates.append(over_seeds(sample) if len(sample) > 1 and seeds_matter else None)
        return estimates

    def keep(
        self,
        found: Findings,
        weights: Callable[[], bytes],
        payload: Callable[[int], bytes],
        folder: Path,
    ) -> Conclusion:
        best = found.best
        by_settings, metrics = _on_fresh_seeds(found), [self.goals[0].metric, self._judged.metric]
        repeated = [runs for runs in by_settings.values() if len(runs) > 1]
        runs = by_settings.get(identity(best.params), [])
        fresh = [run.outcome.scores for run in runs if self._judged.metric in run.outcome.scores]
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
            ignores_seeds=bool(repeated) and not any(_vary(runs, metrics) for runs in repeated),
        )

    def _samples(self, found: Findings) -> Samples | None:
        """List the best trial's scores on the fresh seeds, up to the first that gave none."""
        own = {
            run.repeat: run.outcome.scores
            for run in found.confirmations
            if run.is_on_fresh_seed and run.params == found.best.params
            if self._judged.metric in run.outcome.scores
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
        yield from _without_verdicts_score(found)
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
        if "seed" not in check_placeholders(words, self.axes) and spec.compare:
            self.notes.append(
                "The command passes no {seed}. Unless the script draws a new one by itself, there "
                "will be no verdict."
            )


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


def _notes_on_ranges(spec: SweepSpec) -> Iterator[str]:
    if spec.written_params.get("weight_decay") == "auto":
        yield (
            "The range of weight_decay assumes AdamW. With Adam or SGD, write one such as "
            "{min: 1e-6, max: 1e-2, log: true, off: 0}."
        )


def _on_fresh_seeds(found: Findings) -> dict[str, list[Confirmation]]:
    """Gather the complete runs on fresh seeds, by their params."""
    runs = defaultdict(list)
    for run in found.confirmations:
        if run.is_on_fresh_seed and run.params is not None and run.state == "complete":
            runs[identity(run.params)].append(run)
    return runs


def _errors_by_seed(runs: Sequence[Confirmation], goal: Goal) -> dict[int, float]:
    scored = (run for run in runs if goal.metric in run.outcome.scores)
    return {run.repeat: goal.sign * run.outcome.scores[goal.metric] for run in scored}


def _vary(runs: Sequence[Confirmation], metrics: Sequence[str]) -> bool:
    """Say whether the seeds of one set of params have changed any of these scores."""
    for metric in metrics:
        scores = [run.outcome.scores[metric] for run in runs if metric in run.outcome.scores]
        if scores and not math.isclose(min(scores), max(scores), rel_tol=_ROUNDING):
            return True
    return False


def _without_verdicts_score(found: Findings) -> Iterator[str]:
    metric, seed = found.header.judged.metric, int(str(found.header.spec["seed"]))
    runs = [run for of_settings in _on_fresh_seeds(found).values() for run in of_settings]
    lacking = [run for run in runs if metric not in run.outcome.scores]
    if lacking:
        seeds = [own_seed(derive(seed, "confirmation", run.repeat)) for run in lacking]
        arms = [found.trials[run.trial].arm for run in lacking]
        named = (f"{arm} with seed {own}" for arm, own in zip(arms, seeds, strict=True))
        yield (
            f"{metric} was not a finite number in {len(lacking)} of {len(runs)} runs on fresh "
            f"seeds: {listing(named, 10)}. The verdict rests on the other seeds alone."
        )
