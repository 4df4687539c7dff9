"""A sweep's data: read, split and encoded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.cells import Cells
from sweeps.data.features import Features, Inputs, fit_column
from sweeps.data.read import read_bundled, read_table
from sweeps.data.sources import Sources
from sweeps.data.split import split_rows
from sweeps.data.target import Target, has_target, infer_task, read_classes, standardize
from sweeps.errors import BadInput, BadKey, listing, naming, suggestion
from sweeps.records import ColumnSummary, DataSummary
from sweeps.spec.schema import DataSpec


@dataclass(frozen=True)
class Part:
    x: Inputs
    y: NDArray[np.int64] | NDArray[np.float64]


@dataclass(frozen=True)
class Dataset:
    train: Part
    validation: Part
    test: Part
    features: Features
    target: Target
    unnamed_columns: list[str] | None  # all columns in order, if the file has no header
    summary: DataSummary


def load_dataset(spec: DataSpec, sources: Sources, seed: int) -> Dataset:
    main = sources.main
    table = read_bundled(main) if isinstance(main, str) else read_table(main, spec.header)
    name = _target_name(spec, table, bundled=isinstance(main, str))
    tables = [table]
    if sources.test:
        tables.append(_matching(read_table(sources.test, spec.header), table, spec))
    labelled = [t[has_target(Cells(t[name], spec.missing))] for t in tables]
    unlabelled = sum(map(len, tables)) - sum(map(len, labelled))
    if any(t.empty for t in labelled):
        raise BadKey("data.target", f"the column {name!r} is empty. Choose another.")
    table = pd.concat(labelled)
    given_test = len(labelled[1]) if sources.test else 0

    with naming(spec.source):
        cells = Cells(table[name], spec.missing)
        y: NDArray[np.int64] | NDArray[np.float64]
        if (spec.task or infer_task(cells)) == "classification":
            target, y = read_classes(cells)
            split = split_rows(y, given_test, spec.split, spec.train_rows, seed)
        else:
            alike = np.zeros(len(table), dtype=np.int64)
            split = split_rows(alike, given_test, spec.split, spec.train_rows, seed)
            target, y = standardize(cells, split.train)
        features, columns = _fit_features(table.drop(columns=name), split.train, spec)

    parts = {
        part: Part(features.encode(table.iloc[rows]), y[rows]) for part, rows in vars(split).items()
    }
    summary = DataSummary(
        source=Path(spec.source).name,
        checksum=sources.checksum(),
        target=name,
        task=target.task,
        classes=target.classes,
        rows={part: len(rows.y) for part, rows in parts.items()},
        splitting=_splitting(spec, target),
        inputs=parts["train"].x.shape[1],
        columns=columns,
        warnings=[f"{unlabelled:,} rows have no target and are left out."] if unlabelled else [],
    )
    return Dataset(
        **parts,
        features=features,
        target=target,
        unnamed_columns=None if spec.header else list(table.columns),
        summary=summary,
    )


def _splitting(spec: DataSpec, target: Target) -> str:
    how = "Rows were split at random" + (", keeping the share of each class" * bool(target.classes))
    return how + (f"; the test rows are those of {spec.test_source}." if spec.test_source else ".")


def _target_name(spec: DataSpec, table: pd.DataFrame, bundled: bool) -> str:
    """The target column, once every column that the spec names is known to exist."""
    name = spec.target or ("target" if bundled else None)
    columns = f"The columns are {listing(table.columns, 100)}."
    if name is None:
        raise BadKey("data.target", f"missing. Name the column to predict (--target). {columns}")
    named = {"target": [name], "drop": spec.drop, "categorical": spec.categorical}
    for key, wanted in named.items():
        for column in wanted:
            if column not in table.columns:
                raise BadKey(
                    f"data.{key}",
                    f"{spec.source} has no column {column!r}."
                    f"{suggestion(column, table.columns)} {columns}",
                )
    return name


def _matching(test: pd.DataFrame, table: pd.DataFrame, spec: DataSpec) -> pd.DataFrame:
    if absent := [c for c in table.columns if c not in test.columns and c not in spec.drop]:
        raise BadKey(
            "data.test_source",
            f"{spec.test_source} lacks the column {listing(map(repr, absent))}. "
            "Add it there, or list it in data.drop.",
        )
    return test.reindex(columns=table.columns)


def _fit_features(
    table: pd.DataFrame, train: NDArray[np.intp], spec: DataSpec
) -> tuple[Features, dict[str, ColumnSummary]]:
    fitted = {
        name: (None, ColumnSummary(kind="dropped", why="listed in data.drop"))
        if name in spec.drop
        else fit_column(Cells(table[name], spec.missing), train, spec.categorical)
        for name in table.columns
    }
    columns = [column for column, _ in fitted.values() if column]
    if not columns:
        reasons = listing(f"{name} ({summary.why})" for name, (_, summary) in fitted.items())
        raise BadInput(f"no column is left to predict from. Dropped: {reasons or 'none'}.")
    summaries = {name: summary for name, (_, summary) in fitted.items()}
    return Features(columns=columns, missing=spec.missing), summaries
