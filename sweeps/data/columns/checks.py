"""Warns of data that could give a confident but wrong verdict, and names the change to make."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sweeps.data.arrays import Inputs, Part, Targets
from sweeps.data.columns.cells import Cells
from sweeps.data.spelling import alike, exact_key, is_number, loose_key
from sweeps.errors import listing
from sweeps.records.remedies import flow, with_remedy

_SAMPLE = 2000
_LEAK_SCORE = 0.99
_MAX_LINEAR_INPUTS = 300
_SERIAL_DAYS = (32_874, 51_136)  # 1990 to 2040
_MANY_SUBJECTS = 20
_SUBJECTS = (
    "customer|cust|client|user|member|account|acct|patient|subject|participant|person|student|"
    "employee|household|device|session|speaker|player|author|respondent|visitor|order|case"
)
_NAMES_A_SUBJECT = re.compile(
    rf"(?:^|[\W_])(?:(?:id|uuid|guid|mrn)|(?:{_SUBJECTS})[\W_]*(?:id|key|code|no|nr|nbr|num|number|"
    r"name)?)\W*$|^id[\W_]"
)
_FEW_AMOUNTS = 10
# A time or a duration, or numbers with signs and short units: 22:20, 2h 50m, 19M, PT5M, 10,000+.
_AMOUNT = re.compile(r"(?:PT?|[^\w\s]{1,2} ?)?(?:\d[\d.,:]*+ ?(?:[^\W\d]{1,8}+)?+[^\w]{0,3}+){1,5}")


def leaks(
    x: Inputs,
    y: Targets,
    input_names: Sequence[str],
    score: Callable[[Inputs, Targets], float],
    linear: bool = False,
) -> Iterator[str]:
    """Warn of columns that alone predict the target, for which `score` is close to 1.

    With `linear`, also look for a few columns whose weighted sum is the target.
    """
    step = len(x) // _SAMPLE + 1
    x, y = x[::step], y[::step]
    if len(y) < 30:
        return
    places = itertools.groupby(range(len(input_names)), key=input_names.__getitem__)
    found = [name for name, inputs in places if score(x[:, list(inputs)], y) >= _LEAK_SCORE]
    how = "alone predicts the target almost perfectly"
    if not found and linear and x.shape[1] <= min(_MAX_LINEAR_INPUTS, len(y) / 3):
        design = np.column_stack([x.astype(np.float64), np.ones(len(x))])
        weights = np.linalg.lstsq(design, y)[0]
        # The median, since compressing the tails bends a few rows.
        if np.median(np.abs(design @ weights - y)) < 2e-3:
            large = np.abs(weights[:-1]) * x.std(0) > 0.05
            found = list(dict.fromkeys(itertools.compress(input_names, large)))
            how = "together give the target"
    if found:
        yield with_remedy(
            f"{listing(map(repr, found), 8)}: {how}. If that gives away what would not be known "
            "when predicting, leave it out:",
            [f"data.drop+={flow(found)}"],
        )


def duplicates(train: Part, test: Part) -> Iterator[str]:
    def hashes(part: Part) -> NDArray[np.uint64]:
        rows, width = part.x.shape
        factors = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
        sums = [x.view(np.uint32) @ factors for x in np.array_split(part.x, rows // 10_000 + 1)]
        return np.concatenate(sums) + part.y.view(np.uint64).reshape(rows, -1).sum(1)

    if repeated := int(np.isin(hashes(test), hashes(train)).sum()):
        yield (
            f"{repeated:,} of {len(test.y):,} test rows are duplicates of training rows, which "
            "flatters the scores. Remove the repeats, or keep them together with data.split.group."
        )


def sentinels(columns: Sequence[Cells]) -> Iterator[str]:
    """Warn of a whole number that repeats far from a column's other values, or is alone below 0."""
    found = defaultdict(list)
    for cells in columns:
        values = cells.numbers()[:: len(cells) // 20_000 + 1]
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(distinct) <= 10:
            continue
        for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])):
            value = distinct[end]
            gap = abs(value - rest[end])
            nines = re.fullmatch(r"-?9{3,}", f"{value:.0f}")
            wrong_side = value <= -1 and rest.min() >= 0 and (gap > 1 or counts[0] > 2 * counts[1])
            apart = wrong_side or gap > np.ptp(rest) / (5 if nines else 1)
            if apart and value and value % 1 == 0 and counts[end] >= max(3, len(values) / 500):
                found[f"{value:.0f}"].append(cells.name)
    for mark, names in found.items():
        yield with_remedy(
            f"{mark} looks like a sentinel for a missing value in {listing(map(repr, names), 6)}. "
            "If it is, read it as missing:",
            [f"data.missing+={mark}"],
        )


def serial_dates(columns: Sequence[Cells]) -> Iterator[str]:
    def could_be(values: NDArray[np.float64]) -> bool:
        days = np.unique(values[:_SAMPLE][~np.isnan(values[:_SAMPLE])])
        first, last = _SERIAL_DAYS
        return len(days) > 10 and not (days % 1).any() and first <= days[0] <= days[-1] <= last

    if names := [repr(cells.name) for cells in columns if could_be(cells.numbers())]:
        yield (
            f"{listing(names, 6)}: read as numbers, but these could be a spreadsheet's serial "
            "dates. If they are, format them as dates and save the file again."
        )


def unread_amounts(cells: Cells) -> Iterator[str]:
    """Warn of a column of text whose many values are mostly amounts, durations or times of day."""
    if cells.are_numbers or cells.are_times:
        return
    texts = cells.distinct.texts[~cells.distinct.missing][:_SAMPLE]
    amounts = [text for text in texts if _AMOUNT.fullmatch(text)]
    unread = [text for text in amounts if not is_number(text)]
    if len(amounts) > len(texts) / 2 and len(unread) > _FEW_AMOUNTS:
        yield (
            f"{cells.name!r} is not read as numbers, but has values such as "
            f"{listing(map(repr, unread[:3]))}. If these are amounts or times, write them as "
            "plain numbers in one unit. If they are labels, list the column in data.categorical."
        )


def repeated_identifiers(columns: Iterable[Cells]) -> Iterator[str]:
    """Warn of a column that seems to name people or things which have several rows each."""
    for cells in columns:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cells.name).lower()
        if cells.are_times or not _NAMES_A_SUBJECT.search(words):
            continue
        found = cells.distinct
        counts = np.bincount(found.codes)[~found.missing]
        fractions = (found.numbers[~found.missing] % 1 > 0).any()
        if len(counts) >= _MANY_SUBJECTS and counts.mean() >= 1.25 and not fractions:
            yield with_remedy(
                f"{cells.name!r} looks like an identifier, with {counts.mean():,.1f} rows for each "
                "value. Rows of one value lie in both the training and the test rows, which "
                "flatters the scores. Keep them together:",
                [f"data.split.group={flow(cells.name)}"],
            )


def similar_levels(name: str, levels: Iterable[str]) -> Iterator[str]:
    """Warn of levels that differ only in their spelling, such as in case or by a leading zero."""
    groups = alike({*map(exact_key, levels)} - {""}, loose_key).values()
    if similar := min((sorted(group) for group in groups if len(group) > 1), default=None):
        yield (
            f"{name!r} has the values {listing(map(repr, similar))}, which count as different. "
            "If they mean the same, spell them alike."
        )
