"""What in the data could give a confident wrong verdict. Each warning names the change to make."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sweeps.data.columns.cells import Cells
from sweeps.data.columns.features import Inputs
from sweeps.data.target import Target, Targets
from sweeps.errors import listing

_SAMPLE = 2000
_GIVES_AWAY = 0.99
_IMBALANCE = 5
_FEWEST_IN_CLASS = 5
_MOST_FOR_SUMS = 300
_SERIAL_DAYS = (32_874, 51_136)  # 1990 to 2040


def giveaways(x: Inputs, y: Targets, sources: Sequence[str], target: Target) -> Iterator[str]:
    """From training rows: a column that predicts the target alone, or a few that add up to it."""
    x, y = x[:: len(x) // _SAMPLE + 1], y[:: len(x) // _SAMPLE + 1]
    if len(y) < 30:
        return
    places = itertools.groupby(range(len(sources)), key=sources.__getitem__)
    found = [
        name for name, own in places if _score_alone(x[:, list(own)], y, target) >= _GIVES_AWAY
    ]
    how = "alone predicts the target almost perfectly"
    if not found and not target.classes and x.shape[1] <= min(_MOST_FOR_SUMS, len(y) / 3):
        design = np.column_stack([x.astype(np.float64), np.ones(len(x))])
        weights = np.linalg.lstsq(design, y)[0]
        # The median, since taming the tails bends a few rows.
        if np.median(np.abs(design @ weights - y)) < 2e-3:
            large = np.abs(weights[:-1]) * x.std(0) > 0.05
            found, how = (
                list(dict.fromkeys(itertools.compress(sources, large))),
                "together give the target",
            )
    if found:
        yield (
            f"{listing(map(repr, found), 8)}: {how}. If that gives away what would not be known "
            "when predicting, list it in data.drop."
        )


def _score_alone(x: Inputs, y: Targets, target: Target) -> float:
    """Balanced accuracy or R² on every other row, of a tree grown on the rest."""
    tree = DecisionTreeClassifier if target.classes else DecisionTreeRegressor
    predicted, true = (
        tree(max_depth=12, random_state=0).fit(x[::2], y[::2]).predict(x[1::2]),
        y[1::2],
    )
    if not target.classes:
        return float(1 - np.mean((predicted - true) ** 2) / (true.var() or np.nan))
    recalls = [np.mean(predicted[true == label] == label) for label in np.unique(true)]
    return float(np.mean(recalls)) if len(recalls) > 1 else 0.0


def duplicates(train: Inputs, train_y: Targets, test: Inputs, test_y: Targets) -> Iterator[str]:
    def hashes(x: Inputs, y: Targets) -> NDArray[np.uint64]:
        factors = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
        parts = np.array_split(x, len(x) // 10_000 + 1)
        return np.concatenate([part.view(np.uint32) @ factors for part in parts]) + y.view(
            np.uint64
        )

    if repeated := int(np.isin(hashes(test, test_y), hashes(train, train_y)).sum()):
        yield (
            f"{repeated:,} of {len(test):,} test rows are duplicates of training rows, which "
            "flatters the scores. Remove the repeats, or keep them together with data.split.group."
        )


def uneven_classes(classes: Sequence[str], parts: Sequence[Targets]) -> Iterator[str]:
    by_part = np.array([np.bincount(y.astype(int), minlength=len(classes)) for y in parts])
    counts = by_part.sum(0)
    rare = (counts < _FEWEST_IN_CLASS) | (by_part == 0).any(0)
    if rare.any():
        named = (f"{classes[n]!r} ({counts[n]})" for n in np.flatnonzero(rare).tolist())
        yield (
            f"Too rare to split into training, validation and test rows: the class "
            f"{listing(named, 8)}. Merge it with another, or list it in data.missing."
        )
    if (~rare).any() and counts.max() >= _IMBALANCE * (smallest := counts[~rare].min()):
        yield (
            f"The classes are imbalanced: the smallest has {smallest / counts.sum():.1%} of the "
            "rows. Consider params.class_weight: balanced, and search.metric: balanced_accuracy "
            "or auc."
        )


def sentinels(columns: Sequence[Cells]) -> Iterator[str]:
    """A whole number that repeats, far outside a column's other values or on their wrong side."""
    found = defaultdict(list)
    for cells in columns:
        values = cells.numbers()[:: len(cells) // 20_000 + 1]
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])) if len(distinct) > 10 else ():
            value, gap = distinct[end], abs(distinct[end] - rest[end])
            nines = re.fullmatch(r"-?9{3,}", f"{value:.0f}")
            wrong_side = value <= -1 and rest.min() >= 0 and (gap > 1 or counts[0] > 2 * counts[1])
            apart = wrong_side or gap > np.ptp(rest) / (5 if nines else 1)
            if apart and value and value % 1 == 0 and counts[end] >= max(3, len(values) / 500):
                found[f"{value:.0f}"].append(cells.name)
    for mark, names in found.items():
        yield (
            f"{mark} looks like a sentinel for a missing value in {listing(map(repr, names), 6)}. "
            f"If it is, set data.missing: [{mark}]."
        )


def serial_dates(columns: Sequence[Cells]) -> Iterator[str]:
    def could_be(values: NDArray[np.float64]) -> bool:
        days = np.unique(values[:_SAMPLE][~np.isnan(values[:_SAMPLE])])
        return (
            len(days) > 10
            and not (days % 1).any()
            and days[0] >= _SERIAL_DAYS[0]
            and days[-1] <= _SERIAL_DAYS[1]
        )

    if names := [repr(cells.name) for cells in columns if could_be(cells.numbers())]:
        yield (
            f"{listing(names, 6)}: read as numbers, but these could be a spreadsheet's serial "
            "dates. If they are, format them as dates and save the file again."
        )


def near_twins(name: str, levels: Sequence[str]) -> Iterator[str]:
    alike = defaultdict(list)
    for level in levels:
        alike[level.casefold().rstrip(". \0")].append(level)
    if twins := next((own for key, own in alike.items() if key and len(own) > 1), None):
        yield (
            f"{name!r} has the values {listing(map(repr, twins))}, which count as different. "
            "If they mean the same, spell them alike."
        )
