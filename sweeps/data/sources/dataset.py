"""Takes a sweep's rows from the user's own `Dataset`, perhaps with a loss and metrics."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from regmodels.catalogue import MODULE, unmet_by_model
from regmodels.models.anatomy import PROBE_ROWS
from regmodels.settings import Problem
from regmodels.streams import Loading
from regmodels.tasks import Task
from sweeps.data.collated import Collated
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.reading.table import Notation
from sweeps.data.sources.any_targets import blocks_for, for_search, other_target
from sweeps.data.sources.base import ModelFacts, OpenRows
from sweeps.data.sources.row_samples import DataRead, read_samples
from sweeps.data.sources.scoring import ScoringCheck, blaming
from sweeps.data.sources.streams import DatasetFeed, Streams
from sweeps.data.targets import AnyTarget, Target
from sweeps.data.targets.given import given_target
from sweeps.errors import BadKey
from sweeps.records import Code, DataSummary
from sweeps.records.spec import SweepSpec
from sweeps.usercode.loading import Imported, imported
from sweeps.usercode.own_files import UserFiles
from sweeps.usercode.watching import watching
from sweeps.verdict.scores import Truth


@dataclass(frozen=True)
class FirstRows:
    """The first training rows, on which the user's functions are tried."""

    item: Any
    x: Any
    y: Tensor
    examples: Mapping[int, Any]  # The inputs of smaller batches, by their number of rows.
    probed_y: Tensor  # The targets of the batch on which a module's `output_shape` is found.


@dataclass(frozen=True)
class DatasetSource:
    spec: SweepSpec
    code: Code
    is_new: bool  # A sweep whose results were accepted once is not refused for its habits.
    feed: DatasetFeed
    preprocessing: Preprocessing
    task: Task
    first: FirstRows
    held_out: Mapping[str, Tensor]  # The targets of the validation and the test rows.
    is_iterable: bool
    reading: DataRead

    @property
    def summary(self) -> DataSummary:
        return self.feed.summary

    @property
    def _has_any_shape(self) -> bool:
        return self.summary.task == "other"

    def problem(self, model: str) -> Problem:
        shape = self.summary.input_shape
        problem = Problem(
            model,
            self.task.classes,
            shape,
            auxiliary=False,
            task=self.task,
            has_floats=torch.is_tensor(self.first.x),
            access="in order" if self.is_iterable else "by index",
        )
        if model != MODULE and (not shape or not problem.has_floats or unmet_by_model(problem)):
            raise BadKey(
                "model",
                f"{model!r} cannot take the inputs of {self.summary.source}. Name a function "
                "that builds your module, as FILE.py:FUNCTION.",
            )
        return problem

    def for_model(self, model: ModelFacts) -> "DatasetSource":
        """Try the user's loss and metrics on outputs of the model's shape, and adopt them."""
        check = self.scoring_check(model.output_shape)
        with imported(self.code) as theirs:
            with blaming(theirs, "data.collate"):
                collate = theirs.optional("data.collate")
                loading = Loading(collate, classes=self.task.classes, any_shape=self._has_any_shape)
                loading.pair([self.first.item] * 2)
            directions = check.directions(check.try_functions(theirs), self.spec.search)
            if self.is_new:
                check.refuse_broadcasting(theirs)
            feed = replace(self.feed, directions=directions, shapes=check.shapes)
            return replace(self, feed=feed, task=feed.task(theirs))

    def scoring_check(self, output_shape: tuple[int, ...]) -> ScoringCheck:
        if self._has_any_shape:
            # The outputs of any other batch may have another shape.
            y = self.first.probed_y
            return ScoringCheck(self.feed.base, output_shape, y, y)
        return ScoringCheck(self.feed.base, output_shape, self.first.y, self.held_out["validation"])

    def truths(self) -> list[list[Truth]]:
        y = self.held_out["test"].numpy()
        return [[Truth(self.task, y, blocks_for(self.task, len(y)))]]

    def hand_over(self, with_test_targets: bool) -> DatasetFeed:
        """Each worker calls the user's function for itself, and so has all targets."""
        return replace(self.feed, loads_in_parallel=True)

    def open(self, theirs: Imported | None) -> OpenRows:
        return self.feed.open(theirs)

    @property
    def test_identity(self) -> str:
        return self.summary.checksum

    def known_truth(self) -> Truth:
        """The validation rows stand in for the training rows, which may be too many to read."""
        return Truth(self.task, self.held_out["validation"].numpy())


def load_dataset(spec: SweepSpec, files: UserFiles, is_new: bool) -> DatasetSource:
    """Call the user's function, and read enough of its rows to describe and recognize them."""
    assert spec.data
    any_shape = spec.data.task == "other"
    with imported(files.code) as theirs:
        with watching(files.code) as seen:
            with blaming(theirs, "data.collate"):
                theirs.optional("data.collate")
            with blaming(theirs, "data.source"):
                streams = Streams.load(theirs, spec.data.split, spec.seed, any_shape=any_shape)
                target = other_target(streams, spec.data) if any_shape else _target(streams, spec)
                shape = streams.input_shape()
        task = for_search(target.task, spec.search)
        streams = streams.loaded_as(input_shape=shape, classes=task.classes)
        train = streams.parts["train"]
        with blaming(theirs, "data.source"):
            # Rows and outputs differ in number, so that a loss cannot mistake one for the other.
            x, y = train.first(4 if task.outputs == 5 else 5)
            examples = {rows: train.first(rows)[0] for rows in (2, 3, 5)}
            _, probed_y = train.first(PROBE_ROWS[0])
            summary = _summary(spec.data.source, streams, target)
            if is_new:
                streams.refuse_augmented_held_out_rows()
            feed = DatasetFeed(summary, spec.data.split, spec.seed, task, streams.steady_sketch())
            (item,) = train.items(1)
            reading = read_samples(streams, files, seen)
    features = Collated(items_are_pairs=isinstance(item, tuple) and len(item) == 2)
    return DatasetSource(
        spec=spec,
        code=files.code,
        is_new=is_new,
        feed=feed,
        preprocessing=Preprocessing(
            features=features, target=target, unnamed_columns=None, habits=Notation(), encoding=None
        ),
        task=task,
        first=FirstRows(item, x, y, examples, probed_y),
        held_out=streams.held_out_targets(),
        is_iterable=train.is_iterable,
        reading=reading,
    )


def _target(streams: Streams, spec: SweepSpec) -> AnyTarget:
    assert spec.data
    targets = torch.cat([*streams.held_out_targets().values()])
    return given_target(targets.numpy(), spec.data, spec.search.metric)


def _summary(source: str, streams: Streams, target: Target) -> DataSummary:
    splitting = "It gave the training, validation and test rows apart."
    if streams.carved:
        carved = " and ".join(streams.carved)
        splitting = f"The {carved} rows were drawn at random from its training rows."
        if "test" not in streams.carved:
            splitting += " The test rows came apart from the rest."
    checksum = streams.checksum()
    return DataSummary(
        source=source,
        checksum=checksum,
        split_checksum=checksum,
        target=target.name,
        task=target.task_name,
        classes=target.classes,
        rows={name: len(rows) for name, rows in streams.parts.items()},
        splitting=splitting,
        unlabelled=0,
        input_shape=streams.parts["train"].loading.input_shape,
        inputs=[],
        columns={},
        warnings=[],
        targets=len(target.column_names),
    )
