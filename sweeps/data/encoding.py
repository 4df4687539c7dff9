"""Fits the preprocessing to a split's training rows, and encodes all its parts as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.data.arrays import Indices, Part, Split, Targets
from sweeps.data.columns.cells import Cells
from sweeps.data.interfaces import ColumnSummaries, InputSource
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.splitting import SplitIndices, SplitKeys, bootstrap_blocks
from sweeps.data.targets import AnyTarget, encode_auxiliary, fit_target, with_target
from sweeps.data.targets.several import find_present_first
from sweeps.errors import BadKey, listing
from sweeps.records import Choices
from sweeps.records.spec import DataSpec


class SplitEncoder:
    """Encodes any split of a source's labelled rows, which are those that have a target.

    `keys` are what a split is chosen by. They, and a split's indices, count labelled rows only.
    """

    def __init__(
        self,
        source: InputSource[Any],
        spec: DataSpec,
        by_positives: bool = False,
        choices: Choices | None = None,
    ) -> None:
        self._source = source
        self._spec = spec
        self._by_positives = by_positives
        names = spec.target or []
        columns = [self._cells(name) for name in names]
        present = np.all([*map(with_target, columns)], axis=0)
        first_test = len(present) - source.table.given_test
        self.labelled = labelled = np.flatnonzero(present)
        self._unlabelled = np.flatnonzero(~present[:first_test])
        given_test = int(present[first_test:].sum())
        if not present[:first_test].any() or (source.table.given_test and not given_test):
            raise BadKey(
                "data.target", f"the column {listing(map(repr, names))} is empty. Choose another."
            )
        self.target_cells = [column.take(labelled) for column in columns]
        labels = [*source.table.codes, *source.table.likely_codes, *spec.categorical]
        self._task = "classification" if names[0] in labels and not spec.task else spec.task
        self._weights = None if spec.weight is None else self._row_weights(spec.weight)
        if choices is None:
            self.present_first = find_present_first(self.target_cells, self._task, spec.positive)
        else:
            self.present_first = choices.present_first
        # This fit sees all rows, so it serves only to stratify them.
        overall, y = self._fit_target(np.arange(len(labelled)))

        # These cover all rows, since one without a target must keep to its side of the split too.
        self._groups = self._times = None
        if spec.split.group is not None:
            self._groups = self._split_column("group", spec.split.group).label_numbers()
        if spec.split.time is not None:
            cells = self._split_column("time", spec.split.time)
            self._times = cells.numbers("A time must be a date or a number")
        groups = None if self._groups is None else self._groups[labelled]
        times = None if self._times is None else self._times[labelled]
        self.keys = SplitKeys(overall.task.strata(y), groups, times, given_test)

    def encode(self, indices: SplitIndices) -> tuple[Split, Preprocessing, ColumnSummaries]:
        """Fit to the training rows, and encode every part. Each fold is fitted anew."""
        source, spec = self._source, self._spec
        folds = [self.encode(fold)[0] for fold in indices.folds]
        target, y = self._fit_target(indices.train)
        train, hidden = self.labelled[indices.train], self.labelled[indices.hidden]
        encoder, columns = source.fit(np.r_[train, hidden])
        auxiliary, auxiliary_classes = encode_auxiliary([*map(self._cells, spec.auxiliary)], train)

        def part(chosen: Indices) -> Part:
            in_source = self.labelled[chosen]
            x = source.encode(encoder, in_source)
            weight = None if self._weights is None else self._weights[chosen]
            if weight is not None and len(weight) and not weight.any():
                raise BadKey(
                    "data.weight",
                    f"{spec.weight!r} is 0 in a whole part of the split. Remove the rows with 0.",
                )
            return Part(x, y[chosen], auxiliary[in_source] if spec.auxiliary else None, weight)

        unlabelled = np.r_[hidden, self._usable_unlabelled(train)]
        split = Split(
            task=target.task,
            train=part(indices.train),
            validation=part(indices.validation),
            test=part(indices.test),
            test_blocks=bootstrap_blocks(indices.test, self.keys) if len(indices.test) else None,
            in_time=self.keys.times is not None,
            unlabelled=source.encode(encoder, unlabelled) if len(unlabelled) else None,
            auxiliary_classes=auxiliary_classes,
            folds=folds,
        )
        preprocessing = Preprocessing(
            features=encoder,
            target=target,
            unnamed_columns=list(source.table.cells.columns) if spec.header is False else None,
            habits=source.table.notation,
            encoding=spec.encoding,
        )
        return split, preprocessing, columns

    def _fit_target(self, train: Indices) -> tuple[AnyTarget, Targets]:
        target, y = fit_target(
            self.target_cells, train, self._task, self._spec.log_target, self.present_first
        )
        return target.judged(self._spec.positive, self._by_positives), y

    def _row_weights(self, name: str) -> NDArray[np.float32]:
        weights = self._cells(name).take(self.labelled).numbers("A weight must be a number")
        bad = ~(weights >= 0)
        if bad.any():
            row = self._source.table.cells.index[self.labelled[bad.argmax()]]
            raise BadKey("data.weight", f"{name!r} is empty or negative in row {row}. Correct it.")
        return (weights / (weights.max() or 1)).astype(np.float32)

    def _cells(self, name: str) -> Cells:
        return Cells(self._source.table.cells[name], self._spec.missing)

    def _split_column(self, key: str, name: str) -> Cells:
        cells = self._cells(name)
        gaps = cells.empty[self.labelled]
        if gaps.any():
            row = self._source.table.cells.index[self.labelled[gaps.argmax()]]
            raise BadKey(
                f"data.split.{key}",
                f"{name!r} is empty in row {row}. Fill it in, or remove the row.",
            )
        return cells

    def _usable_unlabelled(self, train: Indices) -> Indices:
        """Select the unlabelled rows that are of no held-out group, and no later than `train`."""
        usable, groups, times = self._unlabelled, self._groups, self._times
        if groups is not None:
            held_out = np.setdiff1d(groups[self.labelled], groups[train])
            usable = usable[~np.isin(groups[usable], held_out)]
        return usable if times is None else usable[times[usable] <= times[train].max()]
