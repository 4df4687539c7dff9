"""Turns the curves and the predictions of one run into its readings. This runs on the worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweeps.backends.function.arrays import BadPredictions, Given
from sweeps.backends.function.curves import Curves, Report, Source
from sweeps.backends.function.process import Unreported
from sweeps.backends.function.readouts import Readouts
from sweeps.backends.function.training import Reading, Training
from sweeps.records import Goal, Outcome, Predicted, Scores
from sweeps.verdict.own_predictions import computed_as
from sweeps.verdict.reading import outcome_at, stop_of

_TEST_LOSS = Goal(metric="test_loss", direction="min")
# A printed score is the computed one if they differ by no more than its rounding.
_ROUNDING = 1e-3
# A score that is reported and one that is computed are of one metric if they are so close.
_SAME_METRIC = 0.05


@dataclass(frozen=True)
class Scoring:
    goals: Sequence[Goal]
    judged: Goal | None  # `compare.metric`
    compares: bool
    readouts: Readouts
    is_script: bool
    own_patience: int | None = None  # That which the script uses where it is given none.

    @property
    def wanted(self) -> list[str]:
        return [goal.metric for goal in (*self.goals, *filter(None, [self.judged]))]

    def scored(
        self, curves: Curves, given: Given | None, is_resumed: bool
    ) -> tuple[Outcome, Training]:
        """Score a run at its last point. Raises Unreported or BadPredictions if it lacks a part."""
        if given and given.not_finite(0):
            self._check_diverged(curves, given)
            return Outcome(state="diverged"), self._nothing()
        predicted = self._predicted(curves, given) if given else None
        if given:
            self._add_computed(curves, given, is_resumed)
        self._check_reported(curves)
        if not self.has_diverged(curves) or given:
            self._check_ensembles(predicted)
        points = _where_finite(self._points(curves, given), given)
        readings = points
        if self.readouts.patiences is not None:
            readings = _where_finite(self._stops(curves, given), given)
        outcome = Outcome(
            state="complete",
            readings={"last": points["last"].scores, "best": points["best"].scores},
            points_past_best=curves.points_past_best(self.goals[0]),
            predicted=predicted,
        )
        return outcome_at(outcome, "last", self.goals), _training(readings, given)

    def has_diverged(self, curves: Curves) -> bool:
        points = curves.of(self.goals[0].metric)
        return bool(points) and not math.isfinite(points[-1].value)

    def _check_diverged(self, curves: Curves, given: Given) -> None:
        """Tell a training that has diverged from predictions that were written wrongly.

        A score such as the accuracy stays finite when all weights are NaN.
        """
        goal = self.goals[0]
        points = curves.of(goal.metric)
        has_finite_loss = points and goal.direction == "min" and not self.has_diverged(curves)
        if has_finite_loss or (given.has_finite(0) and not self.has_diverged(curves)):
            raise BadPredictions(
                f"its {given.not_finite(0)} include NaN or infinity, though the training does not "
                "seem to have diverged."
            )

    def _nothing(self) -> Training:
        names = ["last", "best", "off", *map(str, self.readouts.patiences or ())]
        return Training(dict.fromkeys(names, Reading(scores={}, epochs=0)), {}, {})

    def _predicted(self, curves: Curves, given: Given) -> Predicted:
        """Describe the predictions, and settle whether the verdict can rest on them."""
        default = _TEST_LOSS if "test" in given.parts and not self.judged else None
        goal = self.judged or default or self.goals[0]
        computed = computed_as(goal.metric)
        if self.readouts.patiences and not given.epochs:
            if self.readouts.has_ensembles or (default and self.compares):
                raise BadPredictions(self._lacks_epochs())
            return given.predicted
        if not (default or _values_of(goal, curves, given)):
            return given.predicted
        return given.predicted.model_copy(update={"verdict": computed, "judged": default})

    def _lacks_epochs(self) -> str:
        otherwise = "remove ensemble_size"
        if not self.readouts.has_ensembles:
            otherwise = "name in compare.metric a test score that it reports after each epoch"
        return (
            "its predictions are of one epoch, so no patience can be read off them. Give them for "
            f"each epoch, as [epochs, rows, ...], or {self._take_patience}, or {otherwise}."
        )

    @property
    def _take_patience(self) -> str:
        how = "pass {patience} in the command" if self.is_script else "read params['patience']"
        return f"{how} and stop early by itself"

    def _add_computed(self, curves: Curves, given: Given, is_resumed: bool) -> None:
        """Compute the wanted scores that are not reported, or that are reported only rounded."""
        goal = self.goals[0]
        count = given.epochs or 1
        evaluations = curves.evaluations(goal) if given.epochs and curves.of(goal.metric) else []
        is_aligned = len(evaluations) == count
        # A run that has resumed may hold only the predictions of its later epochs.
        may_lack_epochs = is_resumed and len(evaluations) > count
        is_replaceable = not may_lack_epochs and _values_of(goal, curves, given)
        if len(evaluations) > 1 and not (is_aligned or is_replaceable):
            raise BadPredictions(
                f"it reported {goal.metric} for {len(evaluations)} epochs, and gave predictions "
                f"for {count}. Give both after each epoch."
            )
        for wanted in (*self.goals, *filter(None, [self.judged])):
            name = wanted.metric
            values = _values_of(wanted, curves, given)
            if not values or (curves.of(name) and not given.epochs):
                continue
            if is_aligned and name in evaluations[0][1]:
                reported = [scores[name] for _, scores in evaluations]
                if not np.allclose(reported, values, _ROUNDING, _ROUNDING, equal_nan=True):
                    continue
            for place, value in enumerate(values):
                epoch = evaluations[place][0] if is_aligned else place + 1
                curves.add(Report(name, value, Source.PREDICTIONS, epoch if given.epochs else None))

    def _check_reported(self, curves: Curves) -> None:
        lacking = [name for name in self.wanted if not curves.of(name)]
        if lacking:
            is_judged = lacking == self.wanted[len(self.goals) :]
            key = "compare.metric" if is_judged else "search.metric"
            raise Unreported(curves.seen.explain(lacking, key, self.is_script))

    def _check_ensembles(self, predicted: Predicted | None) -> None:
        if not self.readouts.has_ensembles:
            return
        if predicted is None:
            raise BadPredictions(
                "it gave no predictions, which ensemble_size averages. Return validation_targets "
                "and test_targets, each with its logits, probabilities or values."
            )
        if self.compares and not predicted.verdict:
            metric = (self.judged or self.goals[0]).metric
            mend = "Remove compare.metric" if self.judged else "Give the test rows' predictions too"
            raise BadPredictions(
                f"an ensemble's {metric} cannot be computed from its predictions, which are for "
                f"the {' and '.join(predicted.rows)} rows. {mend}, or remove ensemble_size."
            )

    def _points(self, curves: Curves, given: Given | None) -> dict[str, Reading]:
        """Read the run at its last point and at its best."""
        goal = self.goals[0]
        epochs = curves.epochs(goal.metric)
        last, best = curves.last_scores(), curves.best_scores(goal)
        # Where the score comes only once, it is taken to be that of the last epoch.
        places = [(given.epochs or 1) - 1 if given else 0] * 2
        evaluations = curves.evaluations(goal) if given and given.epochs else []
        if len(evaluations) > 1:
            places = [len(evaluations) - 1, stop_of(_losses(evaluations, goal), math.inf)[0]]
            last, best = last | evaluations[-1][1], best | evaluations[places[1]][1]
        return {
            "last": Reading(scores=_finite(last), epochs=epochs, place=places[0]),
            "best": Reading(scores=_finite(best), epochs=epochs, place=places[1]),
        }

    def _stops(self, curves: Curves, given: Given | None) -> dict[str, Reading]:
        """Read the run at its last epoch, and at the best epoch before each patience runs out."""
        goal = self.goals[0]
        evaluations = curves.evaluations(goal)
        has_epochs = bool(given and given.epochs)
        last_epoch, last = evaluations[-1]
        needed = [each.metric for each in (goal, self.judged) if each]
        once = [name for name in needed if name not in last or len(evaluations) < 2]
        # A run that diverges at once may well end before its second epoch.
        if once and self.readouts.patiences and math.isfinite(last[goal.metric]):
            raise Unreported(
                f"it reported {once[0]} only once, so no patience can be read off. Have it report "
                f"that after each epoch, or {self._take_patience}."
            )
        place = len(evaluations) - 1 if has_epochs else 0
        at_end = _finite(curves.last_scores() | last)
        readings = {"off": Reading(scores=at_end, epochs=last_epoch, place=place)}
        losses = _losses(evaluations, goal)
        self._check_not_stopped(losses)
        # A further goal, such as a latency, may be measured only once.
        of_goals = {x.metric: at_end[x.metric] for x in self.goals[1:] if x.metric in at_end}
        for patience in self.readouts.patiences or ():
            kept, stopped = stop_of(losses, patience)
            readings[str(patience)] = Reading(
                scores=_finite(of_goals | evaluations[kept][1]),
                epochs=evaluations[stopped][0],
                kept_epoch=evaluations[kept][0],
                place=kept if has_epochs else 0,
            )
        return readings

    def _check_not_stopped(self, losses: Sequence[float]) -> None:
        """Refuse a run that has ended just where the script's own patience would end it."""
        own = self.own_patience
        if own and len(losses) - 1 - stop_of(losses, math.inf)[0] in (own, own + 1):
            raise Unreported(
                f"it stops early by itself, with a patience of {own}, so that is never off. Pass "
                "{patience} in the command, or switch the script's early stopping off."
            )


def _where_finite(readings: dict[str, Reading], given: Given | None) -> dict[str, Reading]:
    """Leave no scores where the predictions have diverged."""
    return {
        name: x.model_copy(update={"scores": {}}) if given and given.not_finite(x.place) else x
        for name, x in readings.items()
    }


def _losses(evaluations: Sequence[tuple[float, Scores]], goal: Goal) -> list[float]:
    return [goal.sign * scores[goal.metric] for _, scores in evaluations]


def _values_of(goal: Goal, curves: Curves, given: Given) -> list[float]:
    """Compute a score for each epoch, or return none unless it means what its name suggests."""
    computed = computed_as(goal.metric)
    if not (computed and given.has(computed)):
        return []
    if given.task.metrics[computed.metric].direction != goal.direction:
        return []
    values = [given.score(computed, place) for place in range(given.epochs or 1)]
    reported = np.array([point.value for point in curves.of(goal.metric)])
    reported = reported[np.isfinite(reported)]
    if not len(reported):
        return values
    units = [1, 100] if computed.metric.endswith("accuracy") else [1]
    is_near = np.isclose(reported[:, None], np.outer(units, values).ravel(), _SAME_METRIC, 0).any(1)
    # Predictions of one epoch can agree with only one point of a curve.
    is_alike = is_near.mean() > 0.75 if given.epochs else is_near.any()
    return values if is_alike else []


def _training(readings: dict[str, Reading], given: Given | None) -> Training:
    if given is None:
        return Training(readings, {}, {})
    places = {reading.place for reading in readings.values()}
    return Training(
        readings,
        {part: given.targets(part) for part in given.parts},
        {(part, place): given.at(part, place) for part in given.parts for place in places},
    )


def _finite(scores: Scores) -> Scores:
    return {name: value for name, value in scores.items() if math.isfinite(value)}
