"""Turns the confirmations of the winners and their twins into each arm's scores and gain."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from regmodels.recipe import passes_of
from sweeps.backends.base import Trainer
from sweeps.ledger.database import Ledger
from sweeps.records import (
    ALL,
    BASELINE,
    Arm,
    ArmResult,
    Confirmation,
    Header,
    Trial,
    identity,
)
from sweeps.spec.space import recipe_of
from sweeps.verdict.effects import Evidence, Judge, error_of
from sweeps.verdict.estimates import Estimate, over_splits
from sweeps.verdict.finals import Standings
from sweeps.verdict.scores import mean_scores
from sweeps.verdict.twins import Entry, contrasted, contrasts

Arms = tuple[Arm, Arm]


def compare(
    ledger: Ledger,
    trainer: Trainer,
    trials: Sequence[Trial],
    runs: Sequence[Confirmation],
    best: Trial,
) -> list[ArmResult]:
    """Measure every arm. With several splits, scores are means and params are the first one's."""
    header, status = ledger.header, ledger.status()
    if not status.seeds:
        return []
    design, goal = header.design, header.judged
    splits = [_Split(header, trials, runs, number) for number in range(design.splits)]
    results = {}
    for arm in design.arms:
        tried: Sequence[Trial | Confirmation] = [run for own in splits for run in own.runs_of(arm)]
        tried = tried or [trial for trial in trials if trial.arm == arm.name]
        results[arm] = _arm_result(arm, header, splits[0].winners.get(arm), tried)

    top = next(arm for arm in design.arms if arm.name == best.arm)
    measured = _combined(header, [split.evidence(trainer, ledger, top) for split in splits])
    evidence = {arms: own for arms, own in measured.items() if arms in contrasted(design)}
    scored = trainer.scored_rows(status.seeds)
    judge = Judge(len(evidence), status.seeds, scored.rows if scored else None)
    for (first, second), own in evidence.items():
        # The margin is a share of the baseline's error. Without one, it is of the rival's.
        scores = results[BASELINE].test or results[second].test
        gain = judge.gain(own, status.margin * error_of(scores.get(goal.metric, 0), goal.direction))
        arm, field = (
            (second, "left_out") if first == ALL and second != BASELINE else (first, "effect")
        )
        results[arm] = results[arm].model_copy(update={field: gain})
    for (first, second), own in measured.items():
        if first == top:
            results[second] = results[second].model_copy(update={"behind": judge.difference(own)})
    return [*results.values()]


class _Split:
    """The winners of one split, and its runs on fresh seeds by their params."""

    def __init__(
        self, header: Header, trials: Sequence[Trial], runs: Sequence[Confirmation], number: int
    ) -> None:
        self._design, self._number = header.design, number
        self.winners = Standings(header, trials, runs, number).winners()
        self._runs: dict[str, list[Confirmation]] = defaultdict(list)
        for run in runs:
            if (
                run.is_on_fresh_seed
                and run.params is not None
                and trials[run.trial].split == number
            ):
                self._runs[identity(run.params)].append(run)

    def runs_of(self, arm: Arm) -> list[Confirmation]:
        return self._runs[identity(self.winners[arm].params)] if arm in self.winners else []

    def evidence(self, trainer: Trainer, ledger: Ledger, top: Arm) -> dict[Arms, Evidence]:
        """Measure each contrast, and also the lead of the arm `top` over each of the others."""
        named = {
            arms: [(identity(on.params), identity(off.params)) for on, off in contrast.pairs]
            for arms, contrast in contrasts(self._design, self.winners).items()
        }
        keys = {arm: identity(winner.params) for arm, winner in self.winners.items()}
        for arm, key in keys.items():
            if arm != top and top in keys:
                named.setdefault((top, arm), [(keys[top], key)] * 3)
        pairs = list(dict.fromkeys(pair for own in named.values() for pair in own))
        complete = {
            key: [run for run in self._runs[key] if run.state == "complete"]
            for pair in pairs
            for key in pair
        }
        estimates = trainer.differences(complete, pairs, self._number, ledger.payload)
        found = dict(zip(pairs, estimates, strict=True))
        # A twin that diverges where its winner does not is no sign of luck, so it is left out.
        return {
            arms: Evidence(gain, found[credit] or gain, found[blame] or gain)
            for arms, (winners, credit, blame) in named.items()
            if (gain := found[winners])
        }


def _combined(header: Header, by_split: Sequence[Mapping[Arms, Evidence]]) -> dict[Arms, Evidence]:
    if not by_split[1:] or not (data := header.subject.data):
        return dict(by_split[0])
    test_to_train = data.rows["test"] / (data.rows["train"] + data.rows["validation"])

    def mean(estimates: Sequence[Estimate]) -> Estimate:
        return over_splits(estimates, test_to_train)

    measured = defaultdict(list)
    for arms, evidence in (item for own in by_split for item in own.items()):
        measured[arms].append(evidence)
    return {
        arms: Evidence(
            mean([each.winners for each in own]),
            mean([each.credit for each in own]),
            mean([each.blame for each in own]),
        )
        for arms, own in measured.items()
        if own[1:]
    }


def _arm_result(
    arm: Arm, header: Header, winner: Entry | None, tried: Sequence[Trial | Confirmation]
) -> ArmResult:
    """Average `tried`, which is the winner's confirmations or, without any, the arm's trials."""
    complete = [run for run in tried if isinstance(run, Confirmation) and run.state == "complete"]
    done = [run for run in complete if header.judged.metric in (run.test or run.outcome.scores)]
    if winner is None or not done:
        diverged = complete or any(run.state == "diverged" for run in tried)
        return ArmResult(
            arm=arm,
            state="diverged" if diverged else "failed",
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
        # Without test rows, the verdict rests on the run's own scores.
        test=mean_scores([run.test or run.outcome.scores for run in done]),
        epochs=epochs,
        passes=epochs * passes_of(recipe_of(winner.params, header.design.axes, 0).params),
        multiplications=done[0].outcome.multiplications,
    )
