"""A sweep's data: read, split and encoded."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from regmodels.randomness import derive
from sweeps.data.columns import hazards
from sweeps.data.columns.features import Features
from sweeps.data.encoding import Encoded, KnownRows
from sweeps.data.raw import Raw, read_sources
from sweeps.data.reading.sources import Sources
from sweeps.data.reading.spelling import Habits
from sweeps.data.target import Target
from sweeps.errors import BadKey, naming
from sweeps.records import DataSummary
from sweeps.spec.schema import DataSpec


@dataclass(frozen=True)
class Dataset:
    splits: list[Encoded]  # the first gives the model; the others repeat the comparison
    habits: Habits
    unnamed_columns: list[str] | None  # all columns in order, if the file has no header
    summary: DataSummary

    @property
    def main(self) -> Encoded:
        return self.splits[0]

    def forget_training_inputs(self) -> None:
        """Once the workers' shared copy exists, the driver needs only the test rows' inputs."""
        for split in self.splits:
            for own in (split, *split.folds):
                for part in (own.train, own.validation):
                    part.x = part.x[:0].copy()


def load_dataset(spec: DataSpec, sources: Sources, seed: int, splits: int = 1) -> Dataset:
    raw = read_sources(spec, sources)
    if splits > 1 and (raw.given_test or spec.split.time):
        raise BadKey(
            "compare.splits", "the test rows are fixed, by a file or by time. Remove the key."
        )
    with naming(spec.source):
        rows = KnownRows(raw, spec)
        seeds = [seed, *(derive(seed, "split", number) % 2**32 for number in range(1, splits))]
        encoded = [rows.split(each) for each in seeds]
        warnings = [*raw.notes, *_warnings(rows, encoded[0])]
    main = encoded[0]
    summary = DataSummary(
        source=Path(spec.source).name,
        checksum=sources.checksum(),
        target=raw.target,
        task=main.target.task,
        classes=main.target.classes,
        rows={name: len(getattr(main, name).y) for name in ("train", "validation", "test")},
        unlabelled=0 if main.unlabelled is None else len(main.unlabelled),
        splitting=_splitting(spec, raw, main.target, splits),
        input_shape=main.train.x.shape[1:],
        inputs=main.features.sources
        if isinstance(main.features, Features)
        else main.features.columns or [],
        columns=main.columns,
        warnings=warnings,
        split_checksum=_split_checksum(encoded),
    )
    return Dataset(
        encoded, raw.habits, list(raw.table.columns) if spec.header is False else None, summary
    )


def _split_checksum(splits: list[Encoded]) -> str:
    digest = hashlib.sha256()
    for own in (each for split in splits for each in (split, *split.folds)):
        for numbers in (own.rows.train, own.rows.validation, own.rows.test):
            digest.update(numbers.astype("<i8").tobytes())
    return digest.hexdigest()


def _warnings(rows: KnownRows, main: Encoded) -> Iterator[str]:
    raw, parts = rows.raw, (main.train, main.validation, main.test)
    if without := len(raw.table) - len(rows.known):
        yield (
            f"{without:,} rows have no target. They enter no score, and only methods that need no "
            "labels train on them."
        )
    spec, used = rows.spec, sum(len(part.y) for part in parts)
    if (
        spec.split.group
        and spec.split.time
        and not (spec.train_rows or spec.labelled)
        and used < len(rows.known)
    ):
        yield (
            f"{len(rows.known) - used:,} rows are left out: their group has earlier rows in "
            "another part of the split."
        )
    if classes := main.target.classes:
        yield from hazards.uneven_classes(classes, [part.y for part in parts])
        yield from hazards.near_twins(raw.target, classes)
    if isinstance(main.features, Features):
        yield from hazards.duplicates(main.train.x, main.train.y, main.test.x, main.test.y)
        yield from hazards.giveaways(main.train.x, main.train.y, main.features.sources, main.target)
        numbers = [name for name, column in main.columns.items() if column.kind == "number"]
        yield from hazards.sentinels(
            [*([] if classes else [rows.target_cells]), *map(rows.cells, numbers)]
        )
        yield from hazards.serial_dates([*map(rows.cells, numbers)])
        for name, column in main.columns.items():
            if column.kind == "category":
                yield from hazards.near_twins(name, list(rows.cells(name).distinct.texts[:1000]))


def _splitting(spec: DataSpec, raw: Raw, target: Target, splits: int) -> str:
    ways = [
        f"by {name}{how}"
        for name, how in (
            (spec.split.time, ", the latest last"),
            (spec.split.group, ", each group whole"),
        )
        if name
    ]
    at_random = "at random" + ", keeping the share of each class" * bool(target.classes)
    sentences = [
        f"Rows were split {' and '.join(ways) or at_random}.",
        "The test rows came apart from the rest." * bool(raw.given_test),
        f"Trials are scored by {spec.folds}-fold cross-validation." * bool(spec.folds),
        f"The comparison is repeated on {splits} splits." * (splits > 1),
    ]
    return " ".join(filter(None, sentences))
