"""The driver's side of a sweep of a project: its own datasets, and perhaps its loss and metrics."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from regmodels import Recipe
from regmodels.catalogue import MODULE, unmet_by_model
from regmodels.randomness import globally_seeded
from regmodels.settings import Problem
from regmodels.streams import UnfitData
from regmodels.tasks.broadcasting import refuse_broadcasting, refuse_unpaired_metrics
from regmodels.tasks.own import OwnTask, UnfitFunction
from sweeps.backends.networks.observing import Exercise
from sweeps.backends.networks.outcomes import predict
from sweeps.backends.networks.params import model_kind
from sweeps.backends.networks.project_worker import Project, ProjectWorkload
from sweeps.backends.networks.trainer import NetworksTrainer
from sweeps.data.collated import Collated
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.reading.table import Notation
from sweeps.data.sources.row_samples import read_samples
from sweeps.data.sources.streams import ProjectData
from sweeps.data.targets.given import given_target
from sweeps.errors import BadKey, SweepFailed
from sweeps.model.kept import KeptModel
from sweeps.model.probes import HASH_ORDER, ROWS_READ, made_up
from sweeps.records import REFIT, Conclusion, DataSummary, Header
from sweeps.records.spec import SweepSpec
from sweeps.spec.request import Request
from sweeps.usercode.loading import Imported, imported
from sweeps.usercode.watching import Watched, watching
from sweeps.verdict.advice import Findings
from sweeps.verdict.directions import usual_direction
from sweeps.verdict.scores import Predictions, Truth, reference_scores

_MEMORY_TO_CACHE = 96
_MOST_ON_A_CPU = 16


class ProjectTrainer(NetworksTrainer):
    by_seed = True  # Each seed loads its own batches.

    def __init__(self, backend: str, request: Request, recorded: Header | None) -> None:
        self._find_code(request)
        assert self._own
        spec, code = request.spec, self._own.code
        assert spec.data
        # A sweep of an older release has no fingerprint, and resumes as it was accepted.
        is_strict = not recorded or bool(recorded.subject.fingerprint)
        with imported(code) as theirs:
            with watching(code) as seen:
                data, shape = self._load(theirs, spec)
            train, base = data.parts["train"], self._target.task
            with _blaming(theirs, "data.source"):
                x, y = train.first(4 if base.outputs == 5 else 5)
                examples = {rows: train.first(rows)[0] for rows in (2, 3, 5)}
                summary = self._summary(spec, data)
                self._validation, test = (data.parts[k].y.numpy() for k in ("validation", "test"))
                if is_strict:
                    data.refuse_augmented_held_out_rows()
                first_rows = data.steady_sketch()
                (item,) = train.items(1)
                reading = read_samples(data, self._own, seen)
        self._are_pairs = isinstance(item, tuple) and len(item) == 2
        problem = Problem(
            model_kind(spec),
            base.classes,
            summary.input_shape,
            auxiliary=False,
            task=base,
            has_floats=torch.is_tensor(x),
            access="in order" if train.is_iterable else "by index",
        )
        if problem.model != MODULE and not (
            shape and problem.has_floats and not unmet_by_model(problem)
        ):
            raise BadKey(
                "model",
                f"{spec.model!r} cannot take the inputs of {spec.data.source}. Name a function "
                "that builds your module, as FILE.py:FUNCTION.",
            )
        self._settle(backend, request, recorded, problem, summary, examples.__getitem__)
        shapes = self._model.output_shape, tuple(y.shape[1:])
        self._project = Project(summary, spec.data.split, spec.seed, base, {}, shapes, first_rows)
        with imported(code) as theirs:
            with _blaming(theirs, "data.collate"):
                replace(train.loading, collate=theirs.optional("data.collate")).pair([item, item])
            self._try_functions(theirs, spec, y)
            if is_strict:
                self._refuse_broadcasting(theirs, y)
            task = self._project.task(theirs)
        exercise = Exercise(problem, x, [item, item], lambda own: self._try_functions(own, spec, y))
        self._take_fingerprint(recorded, exercise, reading)
        self._set_goals(spec.search, task)
        self._truths = [[Truth(task, test)]]

    def _load(
        self, theirs: Imported, spec: SweepSpec
    ) -> tuple[ProjectData, tuple[int, ...] | None]:
        assert spec.data
        with _blaming(theirs, "data.collate"):
            theirs.optional("data.collate")
        with _blaming(theirs, "data.source"):
            data = ProjectData.load(theirs, spec.data.split, spec.seed)
            held_out = torch.cat([data.parts[name].y for name in ("validation", "test")])
            self._target = given_target(held_out.numpy(), spec.data, spec.search.metric)
            shape = data.input_shape()
        return data.loaded_as(input_shape=shape or (), classes=self._target.task.classes), shape

    def _summary(self, spec: SweepSpec, data: ProjectData) -> DataSummary:
        assert spec.data
        carved = " and ".join(data.carved)
        return DataSummary(
            source=spec.data.source,
            checksum=(checksum := data.checksum()),
            split_checksum=checksum,
            target=self._target.name,
            task=self._target.task_name,
            classes=self._target.classes,
            rows={name: len(rows) for name, rows in data.parts.items()},
            splitting=f"The {carved} rows were drawn at random from its training rows."
            + " The test rows came apart from the rest." * ("test" not in data.carved)
            if carved
            else "It gave the training, validation and test rows apart.",
            unlabelled=0,
            input_shape=data.parts["train"].loading.input_shape,
            inputs=[],
            columns={},
            warnings=[],
            targets=len(self._target.column_names),
        )

    def _try_functions(self, theirs: Imported, spec: SweepSpec, y: Tensor) -> None:
        """Call the loss and the metrics on made-up outputs, and learn the metrics' names."""
        project = self._project
        outputs = torch.rand(
            len(y), project.base.outputs, generator=torch.Generator()
        ).requires_grad_()
        y = y.float() if y.is_floating_point() else y
        with _blaming(theirs, "loss"):
            own = OwnTask(project.base, theirs.optional("loss"), shapes=project.shapes)
            if own.loss and not own.row_losses(outputs, y).requires_grad:
                raise UnfitFunction(own.loss, "its result has no gradient. Compute it with torch")
        with _blaming(theirs, "metrics"):
            own = replace(own, measure=theirs.optional("metrics"))
            # All validation rows are given, since a metric may need to see every class.
            truth = torch.tensor(self._validation)
            guess = torch.rand(len(truth), project.base.outputs, generator=torch.Generator())
            names = own.measured(guess, truth.to(y.dtype)) if own.measure else {}
        asked = dict(zip(spec.search.metric, spec.search.direction or (), strict=False))
        known = {name: metric.direction for name, metric in project.base.metrics.items()}
        for name in names.keys() & {"loss"}:
            raise BadKey(
                "metrics", f"it returns {name!r}. Give your loss under `loss`, or rename it."
            )
        for name in (names.keys() & set(spec.search.metric)) - asked.keys() - known.keys():
            if not usual_direction(name):
                raise BadKey(
                    "search.direction", f"missing. Say whether {name!r} is best at min or max."
                )
        ways = {x: asked.get(x) or known.get(x) or usual_direction(x) or "min" for x in names}
        self._project = replace(project, directions=ways)

    def _refuse_broadcasting(self, theirs: Imported, first: Tensor) -> None:
        """Try the loss on the `first` training targets, and the metrics on all validation rows."""
        project = self._project
        output_shape, target_shape = project.shapes
        for key, y in (("loss", first), ("metrics", torch.tensor(self._validation))):
            function = theirs.optional(key)
            if function is None:
                continue
            outputs = torch.rand(len(y), project.base.outputs, generator=torch.Generator())
            outputs = outputs.reshape(len(y), *output_shape)
            targets = (y.float() if y.is_floating_point() else y).reshape(len(y), *target_shape)
            with _blaming(theirs, key):
                refuse_broadcasting(function, outputs, targets)
                if key == "metrics":
                    refuse_unpaired_metrics(function, outputs, targets)

    def capacity(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        """Members share the loading and any frozen layers, which matters more than the cache."""
        room = pack_bytes if on_gpu else pack_bytes * _MEMORY_TO_CACHE
        members = super().capacity(recipe, room, on_gpu=True)
        return members if on_gpu or self._pack_size else min(members, _MOST_ON_A_CPU)

    def member_seconds(self, recipe: Recipe) -> float | None:
        """Nothing is known of the time that loading takes."""
        return None

    def work_ahead(self) -> None:
        """Do nothing, since no other learner can take these inputs."""

    def hand_over(self, project: object) -> ProjectWorkload:
        attack = self.subject.attack
        return ProjectWorkload(
            self._model.blueprint, [], self.goals, attack, {}, project=self._project
        )

    def keep(
        self,
        found: Findings,
        weights: Callable[[], bytes],
        payload: Callable[[int], bytes],
        folder: Path,
    ) -> Conclusion:
        features, ((test,),) = Collated(items_are_pairs=self._are_pairs), self._truths
        preprocessing = Preprocessing(
            features=features,
            target=self._target,
            unnamed_columns=None,
            habits=Notation(),
            encoding=None,
        )
        kept, validation = (
            KeptModel(self._card(found, preprocessing), weights()),
            Truth(test.task, self._validation),
        )
        with self._model.blueprint.in_use() as opened:
            assert opened.theirs
            rows = self._project.data(opened.theirs).parts
            model = kept.restore(
                opened.tried_on(lambda n: rows["train"].first(n)[0]).architecture()
            )
            predictions = predict(model, rows["test"].x, rows["test"].y, self.subject.attack)
            if not kept.card.params.get(REFIT):
                seen = model.predict(rows["validation"].x).numpy()
                if self._project.first_rows:
                    _refuse_other_loss(found, Predictions(seen, None), validation)
                thresholds = validation.thresholds(seen)
                kept.card = kept.card.model_copy(update={"thresholds": thresholds})
                predictions = replace(predictions, thresholds=thresholds)
            with globally_seeded(0):
                # Only the first row is read of a dataset without text, which may be large images.
                if made_up(rows["train"].items(1)):
                    kept.add_probe(opened, rows["train"].items(ROWS_READ))
        if (scores := predictions.scores(test)) is None:
            raise SweepFailed("the best model's scores on the test rows are not finite.")
        self._write(kept, found, folder, Watched())
        constant = reference_scores(validation, test)
        return Conclusion(
            best=found.best.number,
            test=scores,
            samples=self._samples(predictions, test, self._project.summary.checksum),
            reference={name: constant[name] for name in scores if name in constant},
            diagnostics=self._target.diagnose(predictions.plain, test.y, predictions.thresholds),
        )


def _refuse_other_loss(found: Findings, predictions: Predictions, validation: Truth) -> None:
    """Catch a module that numbers words for itself, where the driver has its own hash seed."""
    scores = predictions.scores(validation) if sys.flags.hash_randomization else None
    if scores and found.best.outcome:
        here, there = scores["loss"], found.best.outcome.scores["loss"]
        if not math.isclose(here, there, rel_tol=0.1, abs_tol=1e-3):
            raise SweepFailed(
                f"the best model has a validation loss of {here:.3g} here, and had {there:.3g} on "
                f"its worker. {HASH_ORDER}"
            )


@contextlib.contextmanager
def _blaming(theirs: Imported, key: str) -> Iterator[None]:
    """Turn an error in the user's code into a message that names the key and their line."""
    try:
        yield
    except BadKey:
        raise
    except UnfitData as error:
        key = (
            "data.collate" if error.is_of_batch and "data.collate" in theirs.code.functions else key
        )
        function = theirs.optional(key)
        raise BadKey(key, f"{error}.{theirs.place_of(function)}") from None
    except (Exception, SystemExit) as error:
        own_words = isinstance(error, UnfitFunction)
        raise BadKey(key, ("" if own_words else "it failed:\n") + theirs.explain(error)) from None
