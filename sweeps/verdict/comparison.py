"""Turns the runs of the winners and their twins into each arm's scores and gain."""

import math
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
    Entry,
    FreshRun,
    Gain,
    Header,
    Run,
    ScoredRows,
    Status,
    Trial,
    identity,
)
from sweeps.spec.space import recipe_of
from sweeps.verdict.advice import Findings
from sweeps.verdict.effects import Evidence, Judge
from sweeps.verdict.estimates import Estimate, over_splits
from sweeps.verdict.lineup import Lineup
from sweeps.verdict.moderating import moderated
from sweeps.verdict.scorer import Payloads, Scorer
from sweeps.verdict.scores import mean_scores
from sweeps.verdict.twins import contrasted

Arms = tuple[Arm, Arm]
Pair = tuple[str, str]  # The identities of two sets of params.

# It stands for the recommended settings, whose other settings may not be their arm's winner's.
_RECOMMENDED = Arm(name="recommended", kind="all")


@dataclass(frozen=True)
class Comparison:
    arms: Sequence[ArmResult] = ()
    overall: Gain | None = None  # The gain of the recommended settings over the baseline.
    scored: ScoredRows | None = None


def compare(found: Findings, status: Status, scorer: Scorer, payloads: Payloads) -> Comparison:
    """Measure every arm. With several splits, scores are means and params are the first one's."""
    header, start, allotment = found.header, status.start, status.allotment
    design = header.design
    if not (start.seeds and start.spec.compare):
        return Comparison()
    splits = [_Split(found, status, number, scorer) for number in status.choices]
    # A budget takes all the seeds that it can pay for.
    asked = math.inf if allotment else start.seeds
    results = {}
    for arm in design.arms:
        runs = [run for split in splits for run in split.runs_of(arm)]
        trials = [trial for trial in found.trials if trial.arm == arm.name]
        winner = splits[0].lineup.winners.get(arm)
        results[arm] = _arm_result(arm, header, winner, runs, trials, asked)

    top = next(arm for arm in design.arms if arm.name == found.best.arm)
    measured = _combined(header, [split.evidence(payloads, top) for split in splits])
    judged = [arms for arms in measured if arms in contrasted(design)]
    scored = scorer.scored_rows(splits[0].runs)
    seeds = max(result.seeds + result.further_seeds for result in results.values()) // len(splits)
    gains = len(judged) - bool(status.has_no_finals and design.repeats_an_arm)
    looks = allotment.looks(len(found.runs)) if allotment else 1
    judge = Judge(gains, seeds, scored.rows if scored else None, looks)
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
    return Comparison([*results.values()], overall, scored)


def complete_by_params(runs: Sequence[Run]) -> dict[str, list[FreshRun]]:
    """Gather the complete runs on fresh seeds by the identity of their params."""
    gathered = defaultdict(list)
    for run in runs:
        if isinstance(run, FreshRun) and run.state == "complete":
            gathered[identity(run.params)].append(run)
    return gathered


class _Split:
    """The winners of one split, and its runs on fresh seeds."""

    def __init__(self, found: Findings, status: Status, number: int, scorer: Scorer) -> None:
        self._number, self._scorer = number, scorer
        self._has_few_seeds = bool(status.allotment or status.spending.is_cut)
        self.lineup = Lineup(found.header.design, status.choices[number], found.trials)
        fresh = [run for run in found.runs if isinstance(run, FreshRun)]
        of_split = [run for run in fresh if found.trials[run.trial].split == number]
        self.runs = [run for run in of_split if not run.outcome.is_skipped]
        if not status.allotment:
            # The ledger may also have runs that an earlier start needed, for other winners.
            needed = self.lineup.runs(status.start.seeds, len(scorer.fold_rows))
            keys = {(identity(run.params), run.repeats) for run in needed}
            self.runs = [run for run in self.runs if (identity(run.params), run.repeats) in keys]

    def runs_of(self, arm: Arm) -> list[FreshRun]:
        if arm not in self.lineup.winners:
            return []
        wanted = identity(self.lineup.winners[arm].params)
        return [run for run in self.runs if identity(run.params) == wanted]

    def evidence(self, payloads: Payloads, top: Arm) -> dict[Arms, Evidence]:
        """Measure each contrast, the recommended settings, and the lead of the arm `top`."""
        named = {
            arms: [(identity(on.params), identity(off.params)) for on, off in contrast.pairs]
            for arms, contrast in self.lineup.contrasts.items()
        }
        keys = {arm: identity(winner.params) for arm, winner in self.lineup.winners.items()}
        for arm, key in keys.items():
            if arm != top and top in keys:
                named.setdefault((top, arm), [(keys[top], key)] * 3)
        if BASELINE in keys:
            recommended = identity(self.lineup.recommended.params)
            named[_RECOMMENDED, BASELINE] = [(recommended, keys[BASELINE])] * 3
        pairs = list(dict.fromkeys(pair for three in named.values() for pair in three))
        complete = complete_by_params(self.runs)
        runs = {key: complete[key] for pair in pairs for key in pair}
        estimates = self._scorer.differences(runs, pairs, self._number, payloads)
        measured = {pair: x for pair, x in zip(pairs, estimates, strict=True) if x}
        gains = [winners for (_, rival), (winners, _, _) in named.items() if rival == BASELINE]
        by_pair = self._with_variances(measured, gains)
        trained = {identity(run.params) for run in self.runs}

        def of_twin(pair: Pair, gain: Estimate) -> Estimate | None:
            # A twin that diverges where its winner does not is no sign of luck, so it is left out.
            if pair not in measured and trained.issuperset(pair):
                return gain
            return by_pair.get(pair)

        return {
            arms: Evidence(gain, of_twin(credit, gain), of_twin(blame, gain))
            for arms, (winners, credit, blame) in named.items()
            if (gain := by_pair.get(winners))
        }

    def _with_variances(
        self, measured: Mapping[Pair, Estimate], gains: Sequence[Pair]
    ) -> dict[Pair, Estimate]:
        """Keep the estimates whose seeds' luck is known. Within a budget, the `gains` share it."""
        lenders = {
            pair: measured[pair] for pair in gains if pair in measured and self._has_few_seeds
        }
        known = {}
        for pair, estimate in measured.items():
            others = [lender for other, lender in lenders.items() if other != pair]
            if found := moderated(estimate, others):
                known[pair] = found
        return known


def _combined(header: Header, by_split: Sequence[Mapping[Arms, Evidence]]) -> dict[Arms, Evidence]:
    data = header.subject.data
    if len(by_split) == 1 or data is None:
        return dict(by_split[0])
    test_to_train = data.rows["test"] / (data.rows["train"] + data.rows["validation"])

    def over_all(twins: list[Estimate | None]) -> Estimate | None:
        trained = [twin for twin in twins if twin]
        return over_splits(trained, test_to_train) if len(trained) == len(twins) else None

    measured = defaultdict(list)
    for of_split in by_split:
        for arms, evidence in of_split.items():
            measured[arms].append(evidence)
    return {
        arms: Evidence(
            over_splits([each.winners for each in repeated], test_to_train),
            over_all([each.credit for each in repeated]),
            over_all([each.blame for each in repeated]),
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
    seeds: float,
) -> ArmResult:
    """Average the winner's `runs`. Without any, the arm's `trials` say what went wrong."""
    done = [run for run in runs if header.judged.metric in run.test]
    if winner is None or not done:
        all_failed = all(tried.state == "failed" for tried in runs or trials)
        return ArmResult(
            arm=arm,
            state="failed" if all_failed else "diverged",
            trial=winner.trial if winner else None,
            params=winner.params if winner else {},
        )
    epochs = statistics.fmean(run.outcome.epochs for run in done)
    repeats = [repeat for run in done for repeat in run.repeats]
    return ArmResult(
        arm=arm,
        state="complete",
        trial=winner.trial,
        params=winner.params,
        seeds=sum(repeat < seeds for repeat in repeats),
        further_seeds=sum(repeat >= seeds for repeat in repeats),
        validation=mean_scores([run.outcome.scores for run in done]),
        test=mean_scores([run.test for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(recipe_of(winner.params, header.design.axes, 0).params),
        multiplications=done[0].outcome.multiplications,
    )
