"""Turns the runs of the winners and their twins into each arm's scores and gain."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from regmodels.recipe import passes_of
from sweeps.records import (
    ALL,
    BASELINE,
    Arm,
    ArmResult,
    FreshRun,
    Gain,
    Header,
    Run,
    ScoredRows,
    Start,
    Trial,
    identity,
)
from sweeps.spec.space import recipe_of
from sweeps.verdict.advice import Findings
from sweeps.verdict.effects import Evidence, Judge
from sweeps.verdict.estimates import over_splits
from sweeps.verdict.lineup import Lineup
from sweeps.verdict.scorer import Payloads, Scorer
from sweeps.verdict.scores import mean_scores
from sweeps.verdict.twins import Entry, contrasted

Arms = tuple[Arm, Arm]

# It stands for the recommended settings, whose other settings may not be their arm's winner's.
_RECOMMENDED = Arm(name="recommended", kind="all")


@dataclass(frozen=True)
class Comparison:
    arms: Sequence[ArmResult] = ()
    overall: Gain | None = None  # The gain of the recommended settings over the baseline.


def compare(found: Findings, start: Start, scorer: Scorer, payloads: Payloads) -> Comparison:
    """Measure every arm. With several splits, scores are means and params are the first one's."""
    header = found.header
    design = header.design
    if not (start.seeds and start.spec.compare):
        return Comparison()
    folds = len(scorer.fold_rows)
    splits = [_Split(found, number, start.seeds, folds) for number in range(design.splits)]
    results = {}
    for arm in design.arms:
        runs = [run for split in splits for run in split.runs_of(arm)]
        trials = [trial for trial in found.trials if trial.arm == arm.name]
        winner = splits[0].lineup.winners.get(arm)
        results[arm] = _arm_result(arm, header, winner, runs, trials, start.seeds)

    top = next(arm for arm in design.arms if arm.name == found.best.arm)
    measured = _combined(header, [split.evidence(scorer, payloads, top) for split in splits])
    judged = [arms for arms in measured if arms in contrasted(design)]
    scored = scored_rows(scorer, start.seeds)
    seeds = max(result.seeds + result.further_seeds for result in results.values()) // len(splits)
    judge = Judge(len(judged), seeds, scored.rows if scored else None)
    share = start.spec.compare.margin

    def gain(first: Arm, second: Arm) -> Gain:
        # The margin is a share of the baseline's error. Without one, it is of the rival's.
        scores = results[BASELINE].test or results[second].test
        error = header.judged.error(scores.get(header.judged.metric, 0))
        return judge.gain(measured[first, second], share * error)

    for first, second in judged:
        if first == ALL and second != BASELINE:
            results[second] = results[second].model_copy(update={"left_out": gain(first, second)})
        else:
            results[first] = results[first].model_copy(update={"effect": gain(first, second)})
    for (first, second), evidence in measured.items():
        if first == top:
            behind = judge.difference(evidence)
            results[second] = results[second].model_copy(update={"behind": behind})
    overall = gain(_RECOMMENDED, BASELINE) if (_RECOMMENDED, BASELINE) in measured else None
    return Comparison([*results.values()], overall)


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

    def __init__(self, found: Findings, number: int, seeds: int, folds: int) -> None:
        self._number = number
        self.lineup = Lineup(found.header, found.trials, found.runs, number)
        # The ledger may also have runs that an earlier start needed, for other winners.
        needed = {(identity(run.params), run.repeats) for run in self.lineup.runs(seeds, folds)}
        self._runs = [
            run
            for run in found.runs
            if isinstance(run, FreshRun)
            and found.trials[run.trial].split == number
            and (identity(run.params), run.repeats) in needed
        ]

    def runs_of(self, arm: Arm) -> list[FreshRun]:
        if arm not in self.lineup.winners:
            return []
        wanted = identity(self.lineup.winners[arm].params)
        return [run for run in self._runs if identity(run.params) == wanted]

    def evidence(self, scorer: Scorer, payloads: Payloads, top: Arm) -> dict[Arms, Evidence]:
        """Measure each contrast, the recommended settings, and the lead of the arm `top`."""
        named = {
            arms: [(identity(on.params), identity(off.params)) for on, off in contrast.pairs]
            for arms, contrast in self.lineup.contrasts.items()
        }
        keys = {arm: identity(winner.params) for arm, winner in self.lineup.winners.items()}
        for arm, key in keys.items():
            if arm != top and top in keys:
                named.setdefault((top, arm), [(keys[top], key)] * 3)
        recommended = self.lineup.recommended
        if recommended and BASELINE in keys:
            named[_RECOMMENDED, BASELINE] = [(identity(recommended.params), keys[BASELINE])] * 3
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
    arm: Arm,
    header: Header,
    winner: Entry | None,
    runs: list[FreshRun],
    trials: list[Trial],
    seeds: int,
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
    repeats = [repeat for run in done for repeat in run.repeats]
    return ArmResult(
        arm=arm,
        state="complete",
        trial=winner.trial.number,
        params=winner.params,
        seeds=sum(repeat < seeds for repeat in repeats),
        further_seeds=sum(repeat >= seeds for repeat in repeats),
        validation=mean_scores([run.outcome.scores for run in done]),
        test=mean_scores([run.test for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(recipe_of(winner.params, header.design.axes, 0).params),
        multiplications=done[0].outcome.multiplications,
    )
