"""One split of the rows as arrays, with all preprocessing fitted to its training rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.columns.cells import Cells
from sweeps.data.columns.features import Features, Inputs
from sweeps.data.columns.fitting import fit_column
from sweeps.data.images.pixels import Pixels, table_values
from sweeps.data.raw import Raw
from sweeps.data.splitting import Keys, RowNumbers, Split, blocks_of, folds_of, split_rows
from sweeps.data.target import (
    Target,
    Targets,
    auxiliary_targets,
    has_target,
    infer_task,
    read_classes,
    standardize,
)
from sweeps.errors import BadInput, BadKey, listing
from sweeps.records import ColumnSummary
from sweeps.spec import limits
from sweeps.spec.schema import DataSpec


@dataclass
class Part:
    x: Inputs
    y: Targets
    auxiliary: NDArray[np.float32] | None = None  # [rows, tasks], NaN where not known


@dataclass(frozen=True)
class Encoded:
    """One split of the rows, with everything fitted to its own training rows."""

    train: Part
    validation: Part
    test: Part
    test_blocks: RowNumbers | None  # rows of one block are resampled together
    unlabelled: Inputs | None
    auxiliary_classes: tuple[int, ...]
    features: Features | Pixels
    target: Target
    columns: dict[str, ColumnSummary]
    folds: list["Encoded"]
    rows: Split


class KnownRows:
    """The rows that have a target, ready to be split in any number of ways."""

    def __init__(self, raw: Raw, spec: DataSpec) -> None:
        self.raw, self.spec = raw, spec
        present = has_target(column := self.cells(raw.target))
        first_test = len(present) - raw.given_test
        self.known, self.unlabelled = np.flatnonzero(present), np.flatnonzero(~present[:first_test])
        given_test = int(present[first_test:].sum())
        if not present[:first_test].any() or (raw.given_test and not given_test):
            raise BadKey("data.target", f"the column {raw.target!r} is empty. Choose another.")
        self.target_cells, self.classes = column.only(self.known), None
        strata = np.zeros(len(self.known), dtype=np.int64)
        if (spec.task or infer_task(self.target_cells)) == "classification":
            self.classes, strata = read_classes(self.target_cells)
        # For all rows, since one without a target must keep to its side of the split too.
        self._groups, self._times = self._group_numbers(), self._moments()
        groups = None if self._groups is None else self._groups[self.known]
        times = None if self._times is None else self._times[self.known]
        self.keys = Keys(strata, groups, times, given_test)

    def cells(self, name: str) -> Cells:
        return Cells(self.raw.table[name], self.spec.missing)

    def _split_column(self, key: str, name: str) -> Cells:
        if (gaps := (cells := self.cells(name)).empty[self.known]).any():
            row = self.raw.table.index[self.known[gaps.argmax()]]
            raise BadKey(
                f"data.split.{key}",
                f"{name!r} is empty in row {row}. Fill it in, or remove the row.",
            )
        return cells

    def _group_numbers(self) -> RowNumbers | None:
        name = self.spec.split.group
        return (
            None
            if name is None
            else pd.factorize(self._split_column("group", name).labels(), sort=True)[0]
        )

    def _moments(self) -> NDArray[np.float64] | None:
        name = self.spec.split.time
        return (
            None
            if name is None
            else self._split_column("time", name).numbers("A time must be a date or a number")
        )

    def split(self, seed: int) -> Encoded:
        split = split_rows(self.keys, self.spec, seed)
        folds = folds_of(split, self.keys, self.spec.folds, seed) if self.spec.folds else []
        return self._encode(split, [self._encode(fold, []) for fold in folds])

    def _encode(self, split: Split, folds: list[Encoded]) -> Encoded:
        y: Targets
        target, y = (
            (self.classes, self.keys.strata)
            if self.classes
            else standardize(self.target_cells, split.train)
        )
        train, hidden = self.known[split.train], self.known[split.hidden]
        features, encode, columns = _fit_inputs(self.raw, np.r_[train, hidden], self.spec)
        extra = list(map(self.cells, self.spec.auxiliary))
        auxiliary, auxiliary_classes = auxiliary_targets(extra, train)
        parts = [
            Part(encode(self.known[rows]), y[rows], auxiliary[self.known[rows]] if extra else None)
            for rows in (split.train, split.validation, split.test)
        ]
        spare = np.r_[hidden, self._unlabelled_for(split)]
        return Encoded(
            parts[0],
            parts[1],
            parts[2],
            blocks_of(split.test, self.keys) if len(split.test) else None,
            encode(spare) if len(spare) else None,
            auxiliary_classes,
            features,
            target,
            columns,
            folds,
            split,
        )

    def _unlabelled_for(self, split: Split) -> RowNumbers:
        rows, train = self.unlabelled, self.known[split.train]
        if self._groups is not None:
            others = np.setdiff1d(self._groups[self.known], self._groups[train])
            rows = rows[~np.isin(self._groups[rows], others)]
        return rows if self._times is None else rows[self._times[rows] <= self._times[train].max()]


def _fit_inputs(
    raw: Raw, train: RowNumbers, spec: DataSpec
) -> tuple[Features | Pixels, Callable[[RowNumbers], Inputs], dict[str, ColumnSummary]]:
    """The encoding, a way to apply it to any rows, and what became of each column."""
    table = raw.table.drop(columns=raw.target)
    reasons = (
        {spec.split.group: "the groups of the split"} if spec.split.group not in spec.keep else {}
    )
    reasons |= dict.fromkeys(spec.drop, "listed in data.drop")
    reasons |= dict.fromkeys(spec.auxiliary, "an auxiliary target, never an input")
    summaries = {
        n: ColumnSummary(kind="dropped", why=reasons[n]) for n in table.columns if n in reasons
    }
    names = [name for name in table.columns if name not in reasons]

    if raw.images is not None or spec.shape:
        values = table_values(table, names) if raw.images is None else raw.images
        pixels = Pixels.fit(values[train], spec.shape, names or None)
        shaped = values.reshape(-1, *pixels.given_shape)
        return pixels, lambda rows: pixels.encode(shaped[rows]), summaries

    nominal = [name for name in raw.nominal if Cells(raw.table[name]).are_numbers]
    spec = spec.model_copy(update={"categorical": [*spec.categorical, *nominal]})
    columns = []
    for name in names:
        column, summaries[name] = fit_column(Cells(table[name], spec.missing), train, spec)
        columns += [column] if column else []
    if not columns:
        dropped = listing(f"{name} ({summary.why})" for name, summary in summaries.items())
        raise BadInput(
            f"no column is left to predict from. Dropped: {dropped or 'none'}. See data.keep."
        )
    features = Features(columns=columns, missing=spec.missing)
    values_in_all = len(table) * len(features.sources)
    limits.check(
        "encoded",
        values_in_all,
        limits.INPUT_VALUES,
        "values",
        "Lower data.max_levels, or drop columns",
    )
    return (
        features,
        lambda rows: features.encode(table, rows),
        {n: summaries[n] for n in table.columns},
    )
