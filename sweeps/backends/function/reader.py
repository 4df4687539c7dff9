"""Reads a trial's result off the runs that it is made of. This runs in the driver."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels import Recipe
from regmodels.randomness import derive
from regmodels.tasks import Task
from sweeps.backends.function.arrays import score_of
from sweeps.backends.function.training import Reading, Training
from sweeps.backends.function.worker import own_seed
from sweeps.backends.packs import Trained
from sweeps.records import ENSEMBLE_SIZE, PATIENCE, CurvePoint, Header, Outcome, Part, Scores
from sweeps.verdict.own_predictions import computed_as, names_its_rows, task_of
from sweeps.verdict.reading import POINTS, outcome_at
from sweeps.verdict.scores import Predictions, Truth, mean_scores

# Members' reported and computed scores that lie within this share differ only by rounding.
_ROUNDING = 0.02


@dataclass(frozen=True)
class _Members:
    """The runs of one trial, each read at the same point."""

    trainings: Sequence[Training]
    point: str

    @property
    def readings(self) -> list[Reading]:
        return [training.readings[self.point] for training in self.trainings]

    @property
    def mean_scores(self) -> Scores:
        return mean_scores([reading.scores for reading in self.readings])

    def predictions(self, part: Part) -> NDArray[np.floating]:
        """Return [members, rows, outputs]."""
        pairs = zip(self.trainings, self.readings, strict=True)
        return np.stack([training.predictions[part, x.place] for training, x in pairs])


class RunReader:
    def trainings(self, recipe: Recipe) -> dict[str, Recipe]:
        """An ensemble's first run has the trial's own seed, so a single network shares it."""
        size = recipe.params.get(ENSEMBLE_SIZE) or 1
        further = [derive(recipe.seed, "member", index) for index in range(1, int(size))]
        seeds = [recipe.seed, *(recipe.further_seeds or further)]
        return {f"seed-{own_seed(seed)}": Recipe({}, seed, recipe.arguments) for seed in seeds}

    def outcome(self, header: Header, recipe: Recipe, runs: Sequence[Trained]) -> Outcome:
        for run in runs:
            if run.payload is None:
                return run.outcome
        first = runs[0].outcome
        trainings = [Training.from_bytes(run.payload or b"") for run in runs]
        if header.subject.predicted and not all(training.targets for training in trainings):
            return first.model_copy(update={"state": "diverged", "scores": {}, "readings": {}})
        at = {point: _Members(trainings, _reading(header, recipe, point)) for point in POINTS}
        averaged = {point: _averaged_scores(header, members) for point, members in at.items()}
        readings = {point: at[point].mean_scores | averaged[point] for point in POINTS}
        notes = [note for run in runs for note in run.outcome.notes]
        if len(runs) > 1 and not any(header.goal.metric in scores for scores in averaged.values()):
            notes.append(
                f"An ensemble's {header.goal.metric} cannot be computed from the predictions, so "
                "it is the mean of its runs', which hides what averaging gains."
            )
        ends = at["last"].readings
        changes: dict[str, object] = {
            "readings": readings,
            "epochs": sum(reading.epochs for reading in ends),
            "runs": len(runs),
            "files": sum(run.outcome.files for run in runs),
            "notes": [*dict.fromkeys(notes if readings["best"] else ())],
            "predicted": header.subject.predicted,
            "kept_epochs": [x.kept_epoch for x in ends if x.kept_epoch is not None],
            "saved": _saved(trainings),
        }
        if at["last"].point == at["best"].point:
            changes["points_past_best"] = None
        if ends[0].epochs < first.epochs:
            changes["series"] = _until(first, ends[0].epochs)
        return outcome_at(first.model_copy(update=changes), "last", header.goals)

    def predictions(
        self, header: Header, recipe: Recipe, runs: Sequence[Trained], point: CurvePoint
    ) -> Predictions | None:
        predicted = header.subject.predicted
        payloads = [run.payload for run in runs if run.payload]
        if not (predicted and predicted.verdict) or len(payloads) < len(runs):
            return None
        trainings = [*map(Training.from_bytes, payloads)]
        members = _Members(trainings, _reading(header, recipe, point))
        if not (members.mean_scores and all(training.targets for training in trainings)):
            return None
        task, targets = task_of(predicted.classes), trainings[0].targets
        each = members.predictions(predicted.verdict.part)
        temperature = left_out = None
        if len(targets) > 1:
            validation = _average(task, members.predictions("validation"))
            temperature = Truth(task, targets["validation"]).temperature(validation)
        if len(each) > 1:
            left_out = np.stack([_average(task, np.delete(each, n, 0)) for n in range(len(each))])
        return Predictions(
            _average(task, each),
            temperature=temperature,
            left_out=left_out,
            targets=targets[predicted.verdict.part],
        )


def _reading(header: Header, recipe: Recipe, point: CurvePoint) -> str:
    """Name the reading that counts. A patience of regsweep's settles it, whatever the `point`."""
    axis = header.design.axes.get(PATIENCE)
    if axis is None or axis.own:
        return point
    patience = recipe.params.get(PATIENCE)
    if axis.passed:
        return "best" if patience else "last"
    return str(patience or "off")


def _averaged_scores(header: Header, members: _Members) -> Scores:
    """Score an ensemble's average prediction, in the metrics that its members' predictions give."""
    scores: Scores = {}
    predicted = header.subject.predicted
    if len(members.trainings) == 1 or predicted is None:
        return scores
    task = task_of(predicted.classes)
    wanted = {goal.metric: goal for goal in (*header.goals, header.judged)}
    for name, reported in members.mean_scores.items():
        computed = computed_as(name) if name in wanted or names_its_rows(name) else None
        if not (computed and computed.part in predicted.rows and computed.metric in task.metrics):
            continue
        if name in wanted and wanted[name].direction != task.metrics[computed.metric].direction:
            continue
        each, targets = members.predictions(computed.part), members.trainings[0].targets
        score = score_of(task, computed.metric, _average(task, each), targets[computed.part])
        alone = [score_of(task, computed.metric, x, targets[computed.part]) for x in each]
        # A script may report a percentage.
        for unit in (1, 100):
            mean = unit * statistics.fmean(alone)
            if math.isclose(reported, mean, rel_tol=_ROUNDING):
                scores[name] = unit * score
    return scores


def _average(task: Task, predictions: NDArray[np.floating]) -> NDArray[np.floating]:
    return task.average(torch.from_numpy(predictions)).numpy()


def _saved(trainings: Sequence[Training]) -> dict[int, float]:
    """Compute the share of the epochs that each patience would have saved."""
    epochs = {
        name: sum(training.readings[name].epochs for training in trainings)
        for name in trainings[0].readings
    }
    whole = epochs.pop("off", 0)
    return {int(name): 1 - count / whole for name, count in epochs.items()} if whole else {}


def _until(outcome: Outcome, epochs: float) -> dict[str, list[tuple[int, float]]]:
    """Cut the curves where the training would have stopped. They may count steps, not epochs."""
    cut = {}
    for name, points in outcome.series.items():
        last = points[-1][0] * epochs / outcome.epochs
        cut[name] = [(x, value) for x, value in points if x <= last + 1e-6] or points[:1]
    return cut
