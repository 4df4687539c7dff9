"""Takes a sweep's rows from files: it reads, splits, encodes and describes them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from regmodels.catalogue import unmet_by_model
from regmodels.input_kinds import InputKinds
from regmodels.randomness import derive
from regmodels.settings import Problem
from sweeps.data.arrays import Indices, Split
from sweeps.data.columns.encoders import TableEncoder
from sweeps.data.encoding import SplitEncoder
from sweeps.data.interfaces import ColumnSummaries
from sweeps.data.loading import open_source
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.reading.sources import Sources
from sweeps.data.reading.table import Table
from sweeps.data.sources.base import ArrayFeed, ModelFacts, OpenRows, truth_of
from sweeps.data.sources.table import TableSource
from sweeps.data.splitting import (
    SplitIndices,
    SplitKeys,
    choose_rotations,
    choose_split,
    fold_numbers,
    forward_fold_numbers,
)
from sweeps.data.targets import Target
from sweeps.errors import BadKey, listing, naming
from sweeps.records import Choices, DataSummary
from sweeps.records.spec import DataSpec
from sweeps.records.wording import counted
from sweeps.usercode.loading import Imported
from sweeps.verdict.scores import Truth

# Rotation holds four encoded copies of the data, so it stops at these sizes of the training set.
_ROTATED_ROWS = 15_000
_ROTATED_VALUES = 4_000_000


@dataclass(frozen=True)
class FileSource:
    splits: list[Split]  # The first gives the model, and the others repeat the comparison.
    preprocessing: Preprocessing  # That of the first split.
    summary: DataSummary
    notes: list[str]
    places: dict[str, Indices]  # Where the rows of each part of the first split lie in the table.
    table_rows: int

    @property
    def main(self) -> Split:
        return self.splits[0]

    @property
    def target(self) -> Target:
        return self.preprocessing.target

    def problem(self, model: str) -> Problem:
        main = self.main
        kinds = InputKinds.of(torch.from_numpy(main.train.x))
        shape = self.summary.input_shape
        auxiliary = bool(main.auxiliary_classes)
        problem = Problem(model, main.task.classes, shape, auxiliary, main.task, kinds)
        if lacking := unmet_by_model(problem):
            raise BadKey(
                "model", f"{model!r} needs {lacking}. If each row is an image, set data.shape."
            )
        return problem

    def for_model(self, model: ModelFacts) -> "FileSource":
        """Score no further folds if the model is unfit for them.

        A model to tie to may have trained on any row, and a user's module may assume one width.
        """
        shapes = {fold.train.x.shape[1:] for fold in self.main.scored_folds}
        if model.is_tied or (model.is_users and len(shapes) > 1):
            return replace(self, splits=[replace(self.main, rotations=()), *self.splits[1:]])
        return self

    def truths(self) -> list[list[Truth]]:
        return [[_test_truth(fold) for fold in split.scored_folds] for split in self.splits]

    def hand_over(self, with_test_targets: bool) -> ArrayFeed:
        """Keep only the test inputs, and the validation inputs that the kept model is tuned on."""
        # A blend that is trained again on all rows needs the test targets too.
        handed = [
            split
            if with_test_targets or len(split.blend_folds) > 1
            else _without_test_targets(split)
            for split in self.splits
        ]
        validation = self.main.validation
        self.splits[:] = map(_without_training_inputs, self.splits)
        self.splits[0] = replace(self.main, validation=validation)
        return ArrayFeed(handed)

    def open(self, theirs: Imported | None) -> OpenRows:
        return OpenRows(self.splits)

    @property
    def test_identity(self) -> tuple[str, list[int]]:
        return self.summary.checksum, self.places["test"].tolist()

    def known_truth(self) -> Truth:
        return truth_of(self.main.task, self.main.train)


def _test_truth(split: Split) -> Truth:
    return replace(
        truth_of(split.task, split.test), blocks=split.test_blocks, in_time=split.in_time
    )


def _without_test_targets(split: Split) -> Split:
    test = replace(split.test, y=split.test.y[:0], auxiliary=None, weight=None)
    return replace(split, test=test, rotations=[*map(_without_test_targets, split.rotations)])


def _without_training_inputs(split: Split) -> Split:
    return replace(
        split,
        train=replace(split.train, x=split.train.x[:0].copy()),
        validation=replace(split.validation, x=split.validation.x[:0].copy()),
        folds=[*map(_without_training_inputs, split.folds)],
        rotations=[*map(_without_training_inputs, split.rotations)],
    )


@dataclass(frozen=True)
class Uses:
    """What the rest of the sweep will do with the data."""

    splits: int = 1
    rotate: bool = False  # The only split of a small table gets further folds to score.
    blends: bool = False
    blends_forward: bool = False  # The blend is chosen on later rows than it trains on.
    by_positives: bool = False  # A metric asks how well the positive rows are found.
    many_levels: bool = False  # The network embeds rare levels.
    choices: Choices | None = None  # Those of the first start, if the sweep resumes.


def load_files(spec: DataSpec, sources: Sources, seed: int, uses: Uses | None = None) -> FileSource:
    uses = uses or Uses()
    source, spec = open_source(spec, sources, uses.many_levels, uses.choices)
    table = source.table
    splits = uses.splits
    if splits > 1 and (source.table.given_test or spec.split.time):
        raise BadKey(
            "compare.splits", "the test rows are fixed, by a file or by time. Remove the key."
        )
    seeds = [seed, *(derive(seed, "split", number) % 2**32 for number in range(1, splits))]
    with naming(spec.source):
        encoder = SplitEncoder(source, spec, uses.by_positives, uses.choices)
        chosen = [choose_split(encoder.keys, spec, each) for each in seeds]
        main, preprocessing, columns = encoder.encode(chosen[0])
        repeats = [encoder.encode(indices)[0] for indices in chosen[1:]]
        is_small = len(main.train.y) <= _ROTATED_ROWS and main.train.x.size <= _ROTATED_VALUES
        if uses.rotate and is_small and not repeats:
            rotations = choose_rotations(chosen[0], encoder.keys, spec, seed)
            main = replace(main, rotations=[encoder.encode(each)[0] for each in rotations])
        if uses.blends:
            folds = _blend_folds(chosen[0], encoder.keys, spec, seed, uses.blends_forward)
            main = replace(main, blend_folds=folds)
        features = preprocessing.encoder
        target = preprocessing.target
        ys = {"train": main.train.y, "validation": main.validation.y, "test": main.test.y}
        rows = {name: len(y) for name, y in ys.items()}
        total = len(table.cells)
        warnings = [
            *source.table.warnings,
            *_unused_row_warnings(spec, total, len(encoder.labelled), sum(rows.values())),
            *target.warnings(list(ys.values())),
        ]
        if isinstance(source, TableSource):
            assert isinstance(features, TableEncoder)
            warnings += source.warnings(main, features, columns, target, encoder.target_cells)
    summary = DataSummary(
        source=Path(spec.source).name,
        checksum=sources.checksum(),
        target=target.name,
        task=target.task_name,
        classes=target.classes,
        rows=rows,
        unlabelled=0 if main.unlabelled is None else len(main.unlabelled),
        splitting=_describe_splitting(spec, encoder.keys, splits),
        input_shape=main.train.x.shape[1:],
        inputs=features.input_names,
        columns=columns,
        warnings=warnings,
        split_checksum=_split_checksum(chosen),
        choices=Choices(
            codes=table.likely_codes,
            zoned=table.notation.zoned,
            weightless=len(table.weightless),
            present_first=encoder.present_first,
            by_value=uses.choices.by_value if uses.choices else [],
            many_levels=uses.many_levels,
        ),
        targets=len(target.column_names),
        weight=spec.weight,
        imbalance=target.imbalance(np.concatenate([*ys.values()])),
        log_target=spec.log_target,
    )
    all_rows = total + len(table.weightless)
    in_file = np.delete(np.arange(all_rows), table.weightless)[encoder.labelled]
    places = {name: in_file[getattr(chosen[0], name)] for name in ys}
    notes = [*_reading_notes(table, columns)]
    return FileSource([main, *repeats], preprocessing, summary, notes, places, all_rows)


def _reading_notes(table: Table, columns: ColumnSummaries) -> Iterator[str]:
    if table.units:
        units = [f"{name!r} in {unit}" for name, unit in table.units.items()]
        yield f"Read as numbers without their unit: {listing(units, 10)}."
    numbering = [name for name, column in columns.items() if column.why == "a row number"]
    codes = [repr(name) for name in table.likely_codes if name not in numbering]
    if codes:
        yield f"Read as codes: {listing(codes, 10)}. If one is a quantity, list it in data.numeric."
    if table.weightless:
        yield f"Left out, since the weight is 0: {counted(len(table.weightless), 'row')}."


def _blend_folds(
    split: SplitIndices, keys: SplitKeys, spec: DataSpec, seed: int, forward: bool
) -> list[Indices]:
    """A test file stays unseen, as do the test rows if the user has limited the training rows."""
    pools = [(split.train, split.validation)]
    if not (keys.given_test or spec.train_rows or spec.labelled):
        pools.append((np.r_[split.train, split.validation], split.test))
    if forward:
        return [forward_fold_numbers(earlier, later, keys) for earlier, later in pools]
    return [fold_numbers(np.concatenate(pool), keys, seed) for pool in pools]


def _split_checksum(splits: list[SplitIndices]) -> str:
    digest = hashlib.sha256()
    for split in splits:
        for fold in (split, *split.folds):
            for indices in (fold.train, fold.validation, fold.test):
                digest.update(indices.astype("<i8").tobytes())
    return digest.hexdigest()


def _unused_row_warnings(spec: DataSpec, total: int, labelled: int, used: int) -> Iterator[str]:
    if labelled < total:
        yield (
            f"The target is empty in {counted(total - labelled, 'row')}. Such rows enter no score, "
            "and only methods that need no labels train on them."
        )
    sampled = spec.train_rows or spec.labelled
    if spec.split.group and spec.split.time and not sampled and used < labelled:
        yield (
            f"The split leaves out {counted(labelled - used, 'row')}, whose group has earlier rows "
            "in another part."
        )


def _describe_splitting(spec: DataSpec, keys: SplitKeys, splits: int) -> str:
    columns = (spec.split.time, "the latest last"), (spec.split.group, "each group whole")
    by_columns = " and ".join(f"by {name}, {how}" for name, how in columns if name)
    at_random = "at random, keeping the share of each class" if keys.strata.any() else "at random"
    sentences = [f"Rows were split {by_columns or at_random}."]
    if keys.given_test:
        sentences.append("The test rows came apart from the rest.")
    if spec.folds:
        sentences.append(f"Trials are scored by {spec.folds}-fold cross-validation.")
    if splits > 1:
        sentences.append(f"The comparison is repeated on {splits} splits.")
    return " ".join(sentences)
