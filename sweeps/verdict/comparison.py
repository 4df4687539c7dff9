"""Turns the runs of the winners and their twins into each arm's scores and gain."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from regmodels.recipe import passes_of
from sweeps.records import (
    ALL,
    BASELINE,
    Arm,
    ArmResult,
    FreshRun,
    Header,
    Run,
    ScoredRows,
    Start,
    Trial,
    identity,
)
from sweeps.spec.space import recipe_of
from sweeps.verdict.advice import Findings
from sweeps.verdict.effects import Evidence, Judge, error_of
from sweeps.verdict.estimates import over_splits
from sweeps.verdict.finals import Standings
from sweeps.verdict.scorer import Payloads, Scorer
from sweeps.verdict.scores import mean_scores
from sweeps.verdict.twins import Entry, contrasted, contrasts

Arms = tuple[Arm, Arm]


def compare(found: Findings, start: Start, scorer: Scorer, payloads: Payloads) -> list[ArmResult]:
    """Measure every arm. With several splits, scores are means and params are the first one's."""
    header = found.header
    design = header.design
    if not (start.seeds and start.spec.compare):
        return []
    splits = [_Split(found, number) for number in range(design.splits)]
    results = {}
    for arm in design.arms:
        runs = [run for split in splits for run in split.runs_of(arm)]
        trials = [trial for trial in found.trials if trial.arm == arm.name]
        results[arm] = _arm_result(arm, header, splits[0].winners.get(arm), runs, trials)

    top = next(arm for arm in design.arms if arm.name == found.best.arm)
    measured = _combined(header, [split.evidence(scorer, payloads, top) for split in splits])
    judged = [arms for arms in measured if arms in contrasted(design)]
    scored = scored_rows(scorer, start.seeds)
    judge = Judge(len(judged), start.seeds, scored.rows if scored else None)
    for first, second in judged:
        # The margin is a share of the baseline's error. Without one, it is of the rival's.
        scores = results[BASELINE].test or results[second].test
        error = error_of(scores.get(header.judged.metric, 0), header.judged.direction)
        gain = judge.gain(measured[first, second], start.spec.compare.margin * error)
        if first == ALL and second != BASELINE:
            results[second] = results[second].model_copy(update={"left_out": gain})
        else:
            results[first] = results[first].model_copy(update={"effect": gain})
    for (first, second), evidence in measured.items():
        if first == top:
            behind = judge.difference(evidence)
            results[second] = results[second].model_copy(update={"behind": behind})
    return [*results.values()]


def scored_rows(scorer: Scorer, seeds: int) -> ScoredRows | None:
    """Count the rows that so many fresh seeds score, or return None if they are not known."""
    folds = scorer.fold_rows[:seeds]
    return ScoredRows(rows=sum(folds), folds=len(folds)) if folds else None


def complete_by_params(runs: Sequence[Run]) -> dict[str, list[FreshRun]]:
    """Gather the complete runs on fresh seeds by the identity of their params."""
    gathered = defaultdict(list)
    for run in runs:
        if isinstance(run, FreshRun) and run.state == "complete":
            gathered[identity(run.params)].append(run)
    return gathered


class _Split:
    """The winners of one split, and its runs on fresh seeds."""

    def __init__(self, found: Findings, number: int) -> None:
        self._design = found.header.design
        self._number = number
        self.winners = Standings(found.header, found.trials, found.runs, number).winners()
        fresh = [run for run in found.runs if isinstance(run, FreshRun)]
        self._runs = [run for run in fresh if found.trials[run.trial].split == number]

    def runs_of(self, arm: Arm) -> list[FreshRun]:
        if arm not in self.winners:
            return []
        wanted = identity(self.winners[arm].params)
        return [run for run in self._runs if identity(run.params) == wanted]

    def evidence(self, scorer: Scorer, payloads: Payloads, top: Arm) -> dict[Arms, Evidence]:
        """Measure each contrast, and also the lead of the arm `top` over each of the others."""
        named = {
            arms: [(identity(on.params), identity(off.params)) for on, off in contrast.pairs]
            for arms, contrast in contrasts(self._design, self.winners).items()
        }
        keys = {arm: identity(winner.params) for arm, winner in self.winners.items()}
        for arm, key in keys.items():
            if arm != top and top in keys:
                named.setdefault((top, arm), [(keys[top], key)] * 3)
        pairs = list(dict.fromkeys(pair for three in named.values() for pair in three))
        complete = complete_by_params(self._runs)
        runs = {key: complete[key] for pair in pairs for key in pair}
        estimates = scorer.differences(runs, pairs, self._number, payloads)
        by_pair = dict(zip(pairs, estimates, strict=True))
        evidence = {}
        for arms, (winners, credit, blame) in named.items():
            gain = by_pair[winners]
            # A twin that diverges where its winner does not is no sign of luck, so it is left out.
            if gain:
                evidence[arms] = Evidence(gain, by_pair[credit] or gain, by_pair[blame] or gain)
        return evidence


def _combined(header: Header, by_split: Sequence[Mapping[Arms, Evidence]]) -> dict[Arms, Evidence]:
    data = header.subject.data
    if len(by_split) == 1 or data is None:
        return dict(by_split[0])
    test_to_train = data.rows["test"] / (data.rows["train"] + data.rows["validation"])
    measured = defaultdict(list)
    for of_split in by_split:
        for arms, evidence in of_split.items():
            measured[arms].append(evidence)
    return {
        arms: Evidence(
            over_splits([each.winners for each in repeated], test_to_train),
            over_splits([each.credit for each in repeated], test_to_train),
            over_splits([each.blame for each in repeated], test_to_train),
        )
        for arms, repeated in measured.items()
        if len(repeated) > 1
    }


def _arm_result(
    arm: Arm, header: Header, winner: Entry | None, runs: list[FreshRun], trials: list[Trial]
) -> ArmResult:
    """Average the winner's `runs`. Without any, the arm's `trials` say what went wrong."""
    done = [run for run in runs if header.judged.metric in run.test]
    if winner is None or not done:
        all_failed = all(tried.state == "failed" for tried in runs or trials)
        return ArmResult(
            arm=arm,
            state="failed" if all_failed else "diverged",
            trial=winner.trial.number if winner else None,
            params=winner.params if winner else {},
        )
    epochs = statistics.fmean(run.outcome.epochs for run in done)
    return ArmResult(
        arm=arm,
        state="complete",
        trial=winner.trial.number,
        params=winner.params,
        seeds=len(done),
        validation=mean_scores([run.outcome.scores for run in done]),
        test=mean_scores([run.test for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(recipe_of(winner.params, header.design.axes, 0).params),
        multiplications=done[0].outcome.multiplications,
    )
