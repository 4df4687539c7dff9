"""The driver's side of a sweep of a script or a function, which gives scores and files."""

import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regmodels.randomness import derive
from sweeps.backends.function.reader import RunReader
from sweeps.backends.function.readouts import Readouts
from sweeps.backends.function.worker import FunctionWorkload, own_seed
from sweeps.errors import listing
from sweeps.model.files import FILES_FOLDER
from sweeps.records import PATIENCE, Conclusion, Outcome, Project, identity
from sweeps.spec.space import recipe_of
from sweeps.system.files import Payload
from sweeps.usercode.archive import unpack
from sweeps.verdict import advice
from sweeps.verdict.advice import Findings
from sweeps.verdict.by_seeds import BySeeds
from sweeps.verdict.comparison import complete_by_params
from sweeps.verdict.directions import wrong_direction
from sweeps.verdict.scorer import Payloads
from sweeps.verdict.scores import mean_scores


@dataclass(frozen=True)
class FunctionTrainer:
    workload: FunctionWorkload

    def hand_over(self, project: Project | None) -> FunctionWorkload:
        assert project
        return replace(self.workload, project=project)

    def keep(
        self, found: Findings, weights: Callable[[], Payload], payloads: Payloads, folder: Path
    ) -> Conclusion:
        best, files = found.best, folder.with_name(FILES_FOLDER)
        shutil.rmtree(files, ignore_errors=True)
        packed = weights() if best.outcome.files else None
        if packed:
            files.mkdir()
            unpack(packed, files)
        by_params = complete_by_params(found.runs)
        repeated = [runs for runs in by_params.values() if len(runs) > 1]
        of_best = by_params[identity(best.params)]
        scores = [run.test for run in of_best if found.header.judged.metric in run.test]
        scorer = BySeeds(found.header.judged, found.header.goals)
        header = found.header
        runs = RunReader().trainings(recipe_of(best.params, header.design.axes, header.spec.seed))
        return Conclusion(
            best=best.number,
            value=best.value,
            test=mean_scores(scores or [{}]),
            files=best.outcome.files if packed else 0,
            ensemble=[*runs] if len(runs) > 1 else [],
            saved=_mean_saved([best.outcome, *(run.outcome for run in of_best)]),
            samples=scorer.samples(of_best, header.spec.seed),
            ignores_seeds=bool(repeated) and not any(map(scorer.vary, repeated)),
        )

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        yield from wrong_direction(found.header.goal.metric, found.header.goal.direction)
        yield from _all_agree(found)
        yield from _stops_by_itself(found)
        yield from advice.many_diverged(found)
        yield from advice.failures(found)
        yield from found.best.outcome.notes
        yield from advice.unstable_winners(found)
        yield from advice.beyond_limits(found)
        yield from _without_verdicts_score(found)
        yield from advice.nothing_pruned(found, " Report the metric after each epoch.")
        yield from advice.at_edge(found)


def _mean_saved(outcomes: Sequence[Outcome]) -> dict[int, float]:
    # A result that is reused may come from a sweep with other patiences.
    patiences = [key for key in outcomes[0].saved if all(key in each.saved for each in outcomes)]
    return {key: statistics.fmean(each.saved[key] for each in outcomes) for key in patiences}


def _stops_by_itself(found: Findings) -> Iterator[str]:
    if not Readouts.of(found.header.design.axes).patiences:
        return
    whole = [t for t in found.trials if t.state == "complete" and not t.params.get(PATIENCE)]
    lengths = {t.outcome.epochs / t.outcome.runs for t in whole}
    is_swept = all(t.outcome.epochs / t.outcome.runs in t.params.values() for t in whole)
    if len(lengths) > 1 and not is_swept:
        yield (
            f"The runs took from {min(lengths):g} to {max(lengths):g} epochs. If the training "
            "stops early by itself, patience was never off, so its verdict is wrong."
        )


def _all_agree(found: Findings) -> Iterator[str]:
    complete = advice.one_for_each_run(found.header, found.trials)
    scores = [trial.outcome.scores for trial in complete]
    if len(scores) > 2 and all(each == scores[0] for each in scores):
        yield (
            f"All {len(complete)} trials gave the same scores, so none is better than another. The "
            "training may ignore its settings, or resume from a checkpoint in the project."
        )


def _without_verdicts_score(found: Findings) -> Iterator[str]:
    metric = found.header.judged.metric
    runs = [run for of_params in complete_by_params(found.runs).values() for run in of_params]
    named = []
    for run in runs:
        if metric not in run.test:
            seed = own_seed(derive(found.header.spec.seed, "confirmation", run.repeat))
            named.append(f"{found.trials[run.trial].arm} with seed {seed}")
    if named:
        yield (
            f"{metric} was not a finite number in {len(named)} of {len(runs)} runs on fresh "
            f"seeds: {listing(named, 10)}. The verdict rests on the other seeds alone."
        )
