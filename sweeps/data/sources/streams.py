"""Loads the datasets that the user's function returns, alike in the driver and in every worker."""

import hashlib
import itertools
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, Subset

from regmodels.randomness import globally_seeded
from regmodels.streams import Loading, StreamedRows, UnfitData
from regmodels.tasks import Task
from sweeps.data.arrays import SplitOf
from sweeps.data.collated import HASH_ORDER
from sweeps.data.sources.base import OpenRows, StreamedPart
from sweeps.data.sources.scoring import own_task
from sweeps.errors import BadKey, listing
from sweeps.records import DataSummary, Direction, Sketch
from sweeps.records.spec import SplitSpec
from sweeps.usercode.loading import Imported
from sweeps.usercode.sketches import sketch_of

PARTS = ("train", "validation", "test")
_OTHER_NAMES = {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
}
_ROWS_TO_COMPARE = 64


@dataclass(frozen=True)
class Streams:
    parts: dict[str, StreamedRows]
    carved: list[str]  # The parts that were taken from the training rows.

    @classmethod
    def load(
        cls,
        theirs: Imported,
        split: SplitSpec,
        seed: int,
        counts: Mapping[str, int] | None = None,
        any_shape: bool = False,
    ) -> "Streams":
        """Call the user's function. A dataset without a length is read once to count it."""
        with globally_seeded(seed):
            given = _named(theirs.function("data.source")())
            carved = [name for name in PARTS if name not in given]
            if carved:
                given = _with_carved(given, {name: getattr(split, name) for name in carved}, seed)
            counts = counts or {name: _count(given[name]) for name in PARTS}
        for name in PARTS:
            count = counts[name]
            if count < 2:
                raise UnfitData(f"its {name!r} dataset needs at least 2 rows, and has {count}")
        loading = Loading(theirs.optional("data.collate"), any_shape=any_shape)
        return cls({x: StreamedRows(given[x], counts[x], loading) for x in PARTS}, carved)

    def loaded_as(self, **changes: Any) -> "Streams":
        parts = {
            name: StreamedRows(rows.dataset, rows.count, replace(rows.loading, **changes))
            for name, rows in self.parts.items()
        }
        return replace(self, parts=parts)

    def held_out_targets(self) -> dict[str, torch.Tensor]:
        return {name: self.parts[name].y for name in ("validation", "test")}

    def input_shape(self) -> tuple[int, ...]:
        """Return the shape of one row's inputs. It is empty if they are no tensor, or vary."""
        shapes = set()
        for rows in self.parts.values():
            for x, _ in itertools.islice(rows.parts(1), _ROWS_TO_COMPARE):
                x = getattr(x, "given", x)
                shapes.add(tuple(x.shape[1:]) if torch.is_tensor(x) else ())
        return shapes.pop() if len(shapes) == 1 else ()

    def sketch(self, part: str, reading_seed: int = 0, collating_seed: int = 0) -> Sketch:
        """Sum up a part's first rows. Each is collated alone, so that shuffling has no effect."""
        rows = self.parts[part]
        with globally_seeded(reading_seed):
            items = rows.items(_ROWS_TO_COMPARE)
        with globally_seeded(collating_seed):
            return sketch_of([rows.loading.pair([item]) for item in items])

    def steady_sketch(self) -> Sketch | None:
        """Sum up the first validation rows, unless they differ from one reading to the next."""
        sketch = self.sketch("validation")
        return sketch if sketch.matches(self.sketch("validation")) else None

    def refuse_augmented_held_out_rows(self) -> None:
        for part in self.carved:
            if not self.sketch(part).matches(self.sketch(part, reading_seed=1)):
                wanted = ", ".join(f'"{name}": ...' for name in PARTS)
                raise BadKey(
                    "data.source",
                    f"its training rows change at random, so the {' and '.join(self.carved)} rows "
                    "that are drawn from them would be augmented too. Give those as datasets of "
                    f"their own, without the augmentation: return {{{wanted}}}.",
                )
        steady = self.steady_sketch() if self.parts["validation"].loading.collate else None
        if steady and not steady.matches(self.sketch("validation", collating_seed=1)):
            raise BadKey(
                "data.collate",
                "it changes rows at random, so the validation and test rows would be augmented "
                'too. Augment in the "train" dataset, and give a "validation" and a "test" one.',
            )

    def checksum(self) -> str:
        """Digest the sizes and the held-out targets. The inputs may be too many to read."""
        digest = hashlib.sha256(repr([len(rows) for rows in self.parts.values()]).encode())
        for y in self.held_out_targets().values():
            digest.update(y.double().numpy().round(4).tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class DatasetFeed:
    """Holds what the driver has found out, from which any process builds the same rows and task."""

    summary: DataSummary
    split: SplitSpec
    seed: int
    base: Task
    first_rows: Sketch | None  # Those of the validation part, as the driver reads them.
    directions: Mapping[str, Direction] = field(default_factory=dict)  # Of the user's metrics.
    shapes: tuple[tuple[int, ...], tuple[int, ...]] = ((-1,), ())  # As `OwnTask` takes them.
    loads_in_parallel: bool = False

    def task(self, theirs: Imported) -> Task:
        loss = theirs.optional("loss")
        measure = theirs.optional("metrics")
        if loss is None and measure is None:
            return self.base
        return cast("Task", own_task(self.base, loss, measure, self.directions, self.shapes))

    def open(self, theirs: Imported | None) -> OpenRows:
        assert theirs
        any_shape = self.summary.task == "other"
        streams = Streams.load(theirs, self.split, self.seed, self.summary.rows, any_shape)
        streams = streams.loaded_as(
            input_shape=self.summary.input_shape,
            classes=self.base.classes,
            workers=torch.get_num_threads() - 1 if self.loads_in_parallel else 0,
        )
        is_same = streams.checksum() == self.summary.checksum
        if is_same and self.first_rows:
            is_same = self.first_rows.matches(streams.sketch("validation"))
        if not is_same:
            raise UnfitData(
                f"the held-out rows here differ from those that the sweep began with. {HASH_ORDER}"
            )
        train, validation, test = (StreamedPart(streams.parts[name]) for name in PARTS)
        split = SplitOf(self.task(theirs), train, validation, test)
        return OpenRows([split], train.rows, is_steady=self.first_rows is not None)


def _named(given: object) -> dict[str, Any]:
    expected = 'a dictionary of datasets, such as {"train": ..., "validation": ..., "test": ...}'
    if not isinstance(given, Mapping):
        raise UnfitData(f"it returns a {type(given).__name__}, and must return {expected}")
    named = {_OTHER_NAMES.get(name, str(name)): rows for name, rows in given.items()}
    if "train" not in named or set(named) - set(PARTS):
        raise UnfitData(f"it returns the keys {listing(given)}, and must return {expected}")
    for name, rows in named.items():
        is_indexed = isinstance(rows, Sized) and hasattr(rows, "__getitem__")
        if isinstance(rows, DataLoader) or not (is_indexed or isinstance(rows, IterableDataset)):
            raise UnfitData(
                f"its {name!r} is a {type(rows).__name__}, and must be a Dataset with a length, or "
                "an IterableDataset. regsweep makes the DataLoader itself"
            )
    return named


def _count(dataset: Any) -> int:
    return len(dataset) if isinstance(dataset, Sized) else sum(1 for _ in dataset)


def _with_carved(given: dict[str, Any], shares: Mapping[str, float], seed: int) -> dict[str, Any]:
    whole = given["train"]
    if isinstance(whole, IterableDataset):
        raise UnfitData(
            f"it must also return {listing(shares)}, since an IterableDataset cannot be split"
        )
    order = np.random.default_rng(seed).permutation(len(whole))
    ends = np.cumsum([round(share * len(whole)) for share in shares.values()])
    indices = zip([*shares, "train"], np.split(order, ends), strict=True)
    return given | {name: Subset(whole, rows.tolist()) for name, rows in indices}
