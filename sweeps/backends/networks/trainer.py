"""Hands the work of a sweep of networks to the workers, and keeps the model."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from regmodels.blend import Blend
from regmodels.ensemble import Model
from regmodels.randomness import globally_seeded
from regmodels.streams import StreamedRows
from sweeps.backends.networks.advice import advise
from sweeps.backends.networks.dependencies import Dependencies
from sweeps.backends.networks.outcomes import predict_test_rows
from sweeps.backends.networks.predicting import predictor_for
from sweeps.backends.networks.review import FileReview
from sweeps.backends.networks.worker import NetworksWorkload
from sweeps.data.collated import HASH_ORDER
from sweeps.data.sources.base import AnySplit, DataSource, inputs_on, truth_of
from sweeps.errors import SweepFailed
from sweeps.model.blueprint import Blueprint, Opened
from sweeps.model.card import Card
from sweeps.model.carrying import write_model
from sweeps.model.kept import KeptModel
from sweeps.model.probes import ROWS_READ, made_up
from sweeps.records import REFIT, Conclusion, Goal, Project, Subject
from sweeps.spec.space import recipe_of
from sweeps.system.files import Payload, content_of
from sweeps.usercode.own_files import without_private_text
from sweeps.usercode.watching import Watched, watching
from sweeps.verdict.advice import Findings
from sweeps.verdict.kept import Tested, conclusion_of
from sweeps.verdict.scorer import Payloads
from sweeps.verdict.scores import Predictions


@dataclass(frozen=True)
class NetworksTrainer:
    source: DataSource
    blueprint: Blueprint
    subject: Subject
    goals: Sequence[Goal]
    references: Mapping[str, bytes]
    dependencies: Dependencies | None  # Only the user's code has any.
    review: FileReview | None  # Only a file's rows have one.

    def hand_over(self, project: Project | None) -> NetworksWorkload:
        attack = self.subject.attack
        feed = self.source.hand_over(with_test_targets=bool(attack))
        return NetworksWorkload(
            self.blueprint, feed, self.goals, attack, self.references, self.subject.compiled
        )

    def keep(
        self, found: Findings, weights: Callable[[], Payload], payloads: Payloads, folder: Path
    ) -> Conclusion:
        best = KeptModel(self._card(found), content_of(weights()))
        blend = self.review.blend(best, found, payloads) if self.review else None

        with watching() as seen, self.blueprint.in_use() as opened:
            rows = self.source.open(opened.theirs)
            split = rows.splits[0]
            architecture = (opened.tried_on(rows.example) if rows.stream else opened).architecture()
            alone = self._test_best(best, best.restore(architecture), split)
            tested = alone
            if blend:
                networks = blend.scored.restore(architecture)
                predictions = predict_test_rows(networks, split, "cpu", self.subject.attack)
                predictions = replace(predictions, thresholds=blend.scored.card.thresholds)
                tested = Tested(predictions, blend.held_out)
            if rows.is_steady:
                _refuse_other_loss(found, alone, split)
            if rows.stream:
                _add_probe(best, opened, rows.stream)

        conclusion = self._conclusion(found, tested.test)
        # The files that a stream opens are its data, which no model may carry.
        self._write(blend.shipped if blend else best, found, folder, None if rows.stream else seen)
        if self.review:
            evidence = self.review.evidence(blend.scored if blend else best, tested, folder)
            if blend:
                metric = self.goals[0].metric
                evidence["blend"] = self.review.blend_result(blend, tested, best, alone, metric)
            conclusion = conclusion.model_copy(update=evidence)
        return conclusion

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        return advise(found, conclusion, self.source.summary.rows)

    def _card(self, found: Findings) -> Card:
        design = found.header.design
        recipe = recipe_of(design.kept_params(found.best.params), design.axes, 0)
        return Card(
            trial=found.best.number,
            model=self.blueprint.model,
            params=dict(recipe.params),
            code=self.blueprint.code,
            layers=list(self.blueprint.layers),
            drives_dropout=self.blueprint.drives_dropout,
            arguments=dict(recipe.arguments),
            input_shape=self.source.summary.input_shape,
            **dict(self.source.preprocessing),
        )

    def _test_best(self, best: KeptModel, networks: Model | Blend, split: AnySplit) -> Tested:
        """Give the recommended trial thresholds that suit the validation rows, and test it."""
        predictions = predict_test_rows(networks, split, "cpu", self.subject.attack)
        if best.card.params.get(REFIT):  # It has trained on the validation rows.
            return Tested(predictions, np.empty((0, split.task.outputs)))
        x = inputs_on("cpu", split.validation)
        predicted = predictor_for(split.task).predict(networks, x, is_resampled=False)
        held_out = predicted.astype(np.float64)
        thresholds = truth_of(split.task, split.validation).thresholds(held_out)
        best.card = best.card.model_copy(update={"thresholds": thresholds})
        return Tested(replace(predictions, thresholds=thresholds), held_out)

    def _conclusion(self, found: Findings, predictions: Predictions) -> Conclusion:
        source = self.source
        data = source.summary
        spec = found.header.spec.data
        assert spec
        test = source.truths()[0][0]
        same = source.test_identity, data.target, data.classes, data.weight, spec.positive
        conclusion = conclusion_of(found, predictions, test, source.known_truth(), same)
        target = source.preprocessing.target
        diagnostics = target.diagnose(predictions.plain, test.y, predictions.thresholds)
        return conclusion.model_copy(update={"diagnostics": diagnostics})

    def _write(self, model: KeptModel, found: Findings, folder: Path, seen: Watched | None) -> None:
        """Write the model with its files. `seen` has those that it opened on real rows."""
        if self.dependencies and model.card.code:
            needs = self.dependencies.needs_of_kept(model, seen, found.header.subject.fingerprint)
            code = without_private_text(model.card.code, needs)
            model = KeptModel(model.card.model_copy(update={"code": code}), model.weights)
        write_model(model.files(), model.card.code, folder)


def _add_probe(model: KeptModel, opened: Opened, train: StreamedRows) -> None:
    with globally_seeded(0):
        # Only the first row is read of a dataset without text, which may be large images.
        if made_up(train.items(1)):
            model.add_probe(opened, train.items(ROWS_READ))


def _refuse_other_loss(found: Findings, best: Tested, split: AnySplit) -> None:
    """Catch a module that numbers words for itself, where the driver has its own hash seed."""
    if not sys.flags.hash_randomization or not len(best.held_out):
        return
    scores = Predictions(best.held_out).scores(truth_of(split.task, split.validation))
    there = found.best.outcome.scores["loss"]
    if scores and not math.isclose(scores["loss"], there, rel_tol=0.1, abs_tol=1e-3):
        raise SweepFailed(
            f"the best model has a validation loss of {scores['loss']:.3g} here, and had "
            f"{there:.3g} on its worker. {HASH_ORDER}"
        )
