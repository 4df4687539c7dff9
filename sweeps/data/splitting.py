"""The seeded split into training, validation and test rows, and into folds."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection

from sweeps.errors import BadKey
from sweeps.spec.schema import DataSpec

RowNumbers = NDArray[np.intp]

_FEWEST_TIME_BLOCKS = 8


@dataclass(frozen=True)
class Keys:
    """What a split goes by, for each row. The last `given_test` rows came as test rows."""

    strata: NDArray[np.int64]
    groups: RowNumbers | None = None
    times: NDArray[np.float64] | None = None
    given_test: int = 0


@dataclass(frozen=True)
class Split:
    train: RowNumbers
    validation: RowNumbers
    test: RowNumbers
    hidden: RowNumbers  # training rows whose labels are not used


def split_rows(keys: Keys, spec: DataSpec, seed: int) -> Split:
    rows, shares = np.arange(len(keys.strata)), spec.split
    if keys.given_test:
        rest, test, validation_share = (
            rows[: -keys.given_test],
            rows[-keys.given_test :],
            shares.validation,
        )
        _check_given_test(keys, rest, test)
    else:
        rest, test = _hold_out(rows, keys, shares.test, seed)
        validation_share = round(shares.validation / (1 - shares.test), 12)
    train, validation = _hold_out(rest, keys, validation_share, seed)
    train, _ = _sample("train_rows", train, keys, spec.train_rows, seed)
    train, hidden = _sample("labelled", train, keys, spec.labelled, seed)
    if keys.groups is not None and len(np.unique(keys.groups[test])) < 2:
        raise _too_few(keys)
    return Split(train, validation, test, hidden)


def _check_given_test(keys: Keys, rest: RowNumbers, test: RowNumbers) -> None:
    if keys.groups is not None and (
        shared := len(np.intersect1d(keys.groups[rest], keys.groups[test]))
    ):
        raise BadKey(
            "data.split.group",
            f"{shared} groups are in the test file too. Remove them from one file.",
        )
    if keys.times is not None and keys.times[test].min() < keys.times[rest].max():
        raise BadKey(
            "data.split.time",
            "the test file has rows from before the last training row. Remove them.",
        )


def _sample(
    key: str, rows: RowNumbers, keys: Keys, count: int | None, seed: int
) -> tuple[RowNumbers, RowNumbers]:
    """`count` of the training rows, and the others."""
    if count is None or count == len(rows):
        return rows, rows[:0]
    if count > len(rows):
        raise BadKey(
            f"data.{key}",
            f"{count} is more than the {len(rows)} rows that the split leaves for training. "
            "Lower it, or the shares in data.split.",
        )
    return _at_random(rows, keys, len(rows) - count, seed)


def _hold_out(
    rows: RowNumbers, keys: Keys, share: float, seed: int
) -> tuple[RowNumbers, RowNumbers]:
    """The rows that stay, and about `share` of them that go."""
    if keys.times is not None:
        stay, go = _by_time(rows, keys, 1 - share, 1)
    elif keys.groups is None:
        stay, go = _at_random(rows, keys, share, seed)
    elif (groups := len(np.unique(keys.groups[rows]))) > math.ceil(share * groups):
        splitter = model_selection.GroupShuffleSplit(1, test_size=share, random_state=seed)
        stay, go = (rows[part] for part in next(splitter.split(rows, groups=keys.groups[rows])))
    else:
        raise _too_few(keys)
    return stay, go


def _by_time(
    rows: RowNumbers, keys: Keys, start: float, end: float
) -> tuple[RowNumbers, RowNumbers]:
    """The rows before the quantile `start`, and those from there to `end`, in order of time.

    Rows of one moment stay together. Later rows of a group that has earlier ones are left out.
    """
    assert keys.times is not None
    rows = rows[np.argsort(keys.times[rows], kind="stable")]
    times = np.append(keys.times[rows], np.inf)
    first, last = (times.searchsorted(times[round(share * len(rows))]) for share in (start, end))
    before, after = rows[:first], rows[first:last]
    if keys.groups is not None:
        after = after[~np.isin(keys.groups[after], keys.groups[before])]
    if not len(before) or not len(after):
        raise _too_few(keys)
    return before, after


def _at_random(
    rows: RowNumbers, keys: Keys, size: float, seed: int
) -> tuple[RowNumbers, RowNumbers]:
    """`size` is a share or a count. Each class is shared out in proportion."""
    own = keys.strata[rows]
    counts = np.bincount(own)
    # A class's only row cannot be shared out, so it stays.
    lone, shared = rows[counts[own] == 1], rows[counts[own] > 1]
    going = size if isinstance(size, int) else math.ceil(size * len(shared))
    if not 0 < going < len(shared):
        raise _too_few(keys)
    roomy = min(going, len(shared) - going) >= (counts > 1).sum() > 1
    stay, go = model_selection.train_test_split(
        shared, test_size=going, stratify=keys.strata[shared] if roomy else None, random_state=seed
    )
    return np.concatenate([stay, lone]), go


def _too_few(keys: Keys, key: str = "data.split") -> BadKey:
    kinds = {"classes": keys.strata, "groups": keys.groups, "moments": keys.times}
    found = "".join(
        f", {len(np.unique(x))} {name}" for name, x in kinds.items() if x is not None and x.any()
    )
    return BadKey(
        key,
        f"{len(keys.strata)} rows{found} are too few to split in this way. Bring more, or check "
        "the columns of the target and the split.",
    )


def folds_of(split: Split, keys: Keys, count: int, seed: int) -> list[Split]:
    """Cross-validation within the training and validation rows. In time, each fold looks ahead."""
    rows = np.concatenate([split.train, split.validation])
    strata, groups = keys.strata[rows], None if keys.groups is None else keys.groups[rows]
    if count > (len(rows) if groups is None else len(np.unique(groups))):
        raise _too_few(keys, "data.folds")
    if keys.times is not None:
        edges = np.linspace(0.5, 1, count + 1)
        pairs = [_by_time(rows, keys, edges[fold], edges[fold + 1]) for fold in range(count)]
    else:
        counts = np.bincount(strata)
        stratified = strata.any() and counts[counts > 0].min() >= count
        splitter = model_selection.StratifiedKFold if stratified else model_selection.KFold
        splitter = splitter if groups is None else model_selection.GroupKFold
        parts = splitter(count, shuffle=True, random_state=seed).split(rows, strata, groups)
        pairs = [(rows[train], rows[validation]) for train, validation in parts]
    return [
        replace(split, train=train, validation=validation, test=rows[:0])
        for train, validation in pairs
    ]


def blocks_of(test: RowNumbers, keys: Keys) -> RowNumbers | None:
    """For each test row, the group or stretch of time that is resampled with it."""
    if keys.times is None:
        return None if keys.groups is None else np.unique(keys.groups[test], return_inverse=True)[1]
    times = keys.times[test]
    if keys.groups is not None:
        # A group goes whole into the stretch in which it starts.
        own = np.unique(keys.groups[test], return_inverse=True)[1]
        np.minimum.at(starts := np.full(own.max() + 1, np.inf), own, times)
        times = starts[own]
    count = max(round(len(test) ** (1 / 3)), _FEWEST_TIME_BLOCKS)
    blocks = np.unique(
        np.sort(times).searchsorted(times) * count // len(test), return_inverse=True
    )[1]
    return blocks if blocks.any() else None
