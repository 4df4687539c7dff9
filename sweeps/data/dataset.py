"""A sweep's data: read, split and encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.data.cells import Cells
from sweeps.data.features import Features, Inputs, fit_column
from sweeps.data.pixels import Pixels, table_values
from sweeps.data.raw import Raw, read_sources
from sweeps.data.sources import Sources
from sweeps.data.split import RowNumbers, Split, hide_labels, split_rows
from sweeps.data.target import (
    Target,
    Targets,
    auxiliary_targets,
    has_target,
    infer_task,
    read_classes,
    standardize,
)
from sweeps.errors import BadInput, BadKey, listing, naming
from sweeps.records import ColumnSummary, DataSummary
from sweeps.spec.schema import DataSpec


@dataclass(frozen=True)
class Part:
    x: Inputs
    y: Targets
    auxiliary: NDArray[np.float32] | None = None  # [rows, tasks], NaN where not known


@dataclass(frozen=True)
class Dataset:
    train: Part
    validation: Part
    test: Part
    unlabelled: Inputs | None
    auxiliary_classes: tuple[int, ...]
    features: Features | Pixels
    target: Target
    unnamed_columns: list[str] | None  # all columns in order, if the file has no header
    summary: DataSummary


def load_dataset(spec: DataSpec, sources: Sources, seed: int) -> Dataset:
    raw = read_sources(spec, sources)
    with naming(spec.source):
        target, y, split, unlabelled = _split(raw, spec, seed)
        features, encode, columns = _fit_inputs(raw, np.r_[split.train, split.hidden], spec)
        extra = [Cells(raw.table[name], spec.missing) for name in spec.auxiliary]
        auxiliary, auxiliary_classes = auxiliary_targets(extra, split.train)
        parts = {
            name: Part(encode(rows), y[rows], auxiliary[rows] if extra else None)
            for name, rows in (
                ("train", split.train),
                ("validation", split.validation),
                ("test", split.test),
            )
        }
        spare = np.r_[split.hidden, unlabelled[unlabelled < len(raw.table) - raw.given_test]]
        spare_inputs = encode(spare) if len(spare) else None

    warning = (
        f"{len(unlabelled):,} rows have no target. They enter no score, and only methods that "
        "need no labels train on them."
    )
    how = "Rows were split at random" + (", keeping the share of each class" * bool(target.classes))
    summary = DataSummary(
        source=Path(spec.source).name,
        checksum=sources.checksum(),
        target=raw.target,
        task=target.task,
        classes=target.classes,
        rows={name: len(part.y) for name, part in parts.items()},
        unlabelled=len(spare),
        splitting=how + ("; the test rows came apart from the rest." if raw.given_test else "."),
        input_shape=parts["train"].x.shape[1:],
        inputs=features.sources if isinstance(features, Features) else features.columns or [],
        columns=columns,
        warnings=[warning] if len(unlabelled) else [],
    )
    return Dataset(
        **parts,
        unlabelled=spare_inputs,
        auxiliary_classes=auxiliary_classes,
        features=features,
        target=target,
        unnamed_columns=None if spec.header else list(raw.table.columns),
        summary=summary,
    )


def _split(raw: Raw, spec: DataSpec, seed: int) -> tuple[Target, Targets, Split, RowNumbers]:
    """The target, its value for each row, the split of the rows that have one, and the others."""
    present = has_target(column := Cells(raw.table[raw.target], spec.missing))
    known, first_test = np.flatnonzero(present), len(present) - raw.given_test
    given_test = int(present[first_test:].sum())
    if not present[:first_test].any() or (raw.given_test and not given_test):
        raise BadKey("data.target", f"the column {raw.target!r} is empty. Choose another.")

    cells, values = column.only(known), None
    strata = np.zeros(len(known), dtype=np.int64)
    if (spec.task or infer_task(cells)) == "classification":
        target, strata = read_classes(cells)
    split = split_rows(strata, given_test, spec.split, spec.train_rows, seed)
    split = hide_labels(split, strata, spec.labelled, seed)
    if not strata.any():
        target, values = standardize(cells, split.train)

    y: NDArray[Any] = np.zeros(len(present), dtype=strata.dtype if values is None else values.dtype)
    y[known] = strata if values is None else values
    return (
        target,
        y,
        Split(*(known[rows] for rows in vars(split).values())),
        np.flatnonzero(~present),
    )


def _fit_inputs(
    raw: Raw, train: RowNumbers, spec: DataSpec
) -> tuple[Features | Pixels, Callable[[RowNumbers], Inputs], dict[str, ColumnSummary]]:
    """The encoding, a way to apply it to any rows, and what became of each column."""
    table = raw.table.drop(columns=raw.target)
    reasons = dict.fromkeys(spec.drop, "listed in data.drop")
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

    columns = []
    for name in names:
        column, summaries[name] = fit_column(
            Cells(table[name], spec.missing), train, spec.categorical
        )
        columns += [column] if column else []
    if not columns:
        dropped = listing(f"{name} ({summary.why})" for name, summary in summaries.items())
        raise BadInput(f"no column is left to predict from. Dropped: {dropped or 'none'}.")
    features = Features(columns=columns, missing=spec.missing)
    return (
        features,
        lambda rows: features.encode(table.iloc[rows]),
        {n: summaries[n] for n in table.columns},
    )
