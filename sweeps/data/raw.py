"""A sweep's sources as one table, with the images beside it if there are any."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from sweeps.data.images.files import Array, is_images, read_labelled
from sweeps.data.reading.read import read_bundled, read_table
from sweeps.data.reading.sources import Sources
from sweeps.data.reading.spelling import Habits, Roles, settle
from sweeps.errors import BadKey, listing, naming, suggestion
from sweeps.spec.schema import DataSpec, Reading

LABEL = "label"


@dataclass(frozen=True)
class Raw:
    table: pd.DataFrame
    target: str
    images: Array | None
    given_test: int  # the last rows, which came as test rows
    habits: Habits = field(default_factory=Habits)
    notes: list[str] = field(default_factory=list)
    nominal: list[str] = field(default_factory=list)  # the columns that the file calls categories


def read_sources(spec: DataSpec, sources: Sources) -> Raw:
    main = sources.main
    if isinstance(main, Path) and is_images(main):
        return _read_images(spec, main, sources.test)
    read = read_bundled(main) if isinstance(main, str) else read_table(main, spec)
    target, nominal = (
        _target(spec, read.cells, "target" if isinstance(main, str) else None),
        read.cells.attrs.get("nominal", []),
    )
    labels = [*spec.categorical, *nominal, *filter(None, [spec.split.group])]
    roles = Roles(
        [n for n in spec.drop if n != spec.split.time],
        labels,
        [target, *spec.auxiliary],
        spec.missing,
    )
    with naming(spec.source):
        table, habits = settle(read.cells, spec, roles, Habits(), read.delimiter)
    if sources.test is None:
        return Raw(table, target, None, 0, habits, read.notes, nominal)

    more = read_table(sources.test, spec)
    with naming(spec.test_source):
        test, _ = settle(more.cells, spec, roles, habits, more.delimiter)
    optional = {*test.columns, *spec.drop, *spec.auxiliary}
    if absent := [repr(name) for name in table.columns if name not in optional]:
        raise BadKey(
            "data.test_source",
            f"{spec.test_source} lacks the column {listing(absent)}. "
            "Add it there, or list it in data.drop.",
        )
    # A column that has a type in only one of the files becomes text, and is settled anew.
    both = pd.concat([table, test.reindex(columns=table.columns)])
    with naming(f"{spec.source} and {spec.test_source}"):
        both, _ = settle(both, Reading(decimal="."), roles, habits)
    return Raw(both, target, None, len(test), habits, [*read.notes, *more.notes], nominal)


def _read_images(spec: DataSpec, main: Path, test: Path | None) -> Raw:
    parts = read_labelled(main)
    if test:
        parts = [parts[0], read_labelled(test)[-1]]
    if len(shapes := {part.x.shape[1:] for part in parts}) > 1:
        raise BadKey(
            "data.source", f"its training and test images differ in shape: {listing(shapes)}."
        )
    x, given_test = (
        np.concatenate([part.x for part in parts]),
        sum(len(part.x) for part in parts[1:]),
    )
    table = pd.DataFrame(
        {LABEL: np.concatenate([part.labels for part in parts])}, index=range(1, len(x) + 1)
    )
    if x.ndim == 2:  # rows of plain numbers
        table = pd.DataFrame(x, index=table.index).add_prefix("c").join(table)
    return Raw(table, _target(spec, table, LABEL), None if x.ndim == 2 else x, given_test)


def _target(spec: DataSpec, table: pd.DataFrame, default: str | None) -> str:
    """The target column, once every column that the spec names is known to exist."""
    name, columns = spec.target or default, f"The columns are {listing(table.columns, 100)}."
    if name is None:
        raise BadKey("data.target", f"missing. Name the column to predict (--target). {columns}")
    if name in spec.auxiliary:
        raise BadKey("data.auxiliary", f"{name!r} is the target itself. Remove it from the list.")
    named = {
        "target": [name],
        "drop": spec.drop,
        "categorical": spec.categorical,
        "auxiliary": spec.auxiliary,
        "keep": spec.keep,
        "split.group": list(filter(None, [spec.split.group])),
        "split.time": list(filter(None, [spec.split.time])),
    }
    for key, wanted in named.items():
        for column in wanted:
            if column not in table.columns:
                raise BadKey(
                    f"data.{key}",
                    f"{spec.source} has no column {column!r}."
                    f"{suggestion(column, table.columns)} {columns}",
                )
    return name
