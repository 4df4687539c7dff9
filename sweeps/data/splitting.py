"""Chooses the indices of the training, validation and test rows, and of each fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection

from sweeps.data.arrays import Indices
from sweeps.errors import BadKey
from sweeps.records import BLEND_FOLDS
from sweeps.records.spec import DataSpec, SplitSpec

_FEWEST_TIME_BLOCKS = 8
# The default split has three times as many training rows as test rows.
_ROTATIONS = 3


@dataclass(frozen=True)
class SplitKeys:
    """Holds what a split goes by, for each row. The last `given_test` rows came as test rows."""

    strata: NDArray[np.int64]
    groups: Indices | None = None
    times: NDArray[np.float64] | None = None
    given_test: int = 0


@dataclass(frozen=True)
class SplitIndices:
    train: Indices
    validation: Indices
    test: Indices
    hidden: Indices  # training rows whose labels are not used
    folds: Sequence["SplitIndices"] = ()


def choose_split(keys: SplitKeys, spec: DataSpec, seed: int) -> SplitIndices:
    indices = np.arange(len(keys.strata))
    shares = spec.split
    if keys.given_test:
        rest, test = indices[: -keys.given_test], indices[-keys.given_test :]
        validation_share = shares.validation
        _check_given_test(keys, rest, test)
    else:
        rest, test = _hold_out(indices, keys, shares.test, seed)
        validation_share = round(shares.validation / (1 - shares.test), 12)
    train, validation = _hold_out(rest, keys, validation_share, seed)
    train, _ = _sample("train_rows", train, keys, spec.train_rows, seed)
    train, hidden = _sample("labelled", train, keys, spec.labelled, seed)
    if keys.groups is not None and len(np.unique(keys.groups[test])) < 2:
        raise _too_few_rows(keys)
    split = SplitIndices(train, validation, test, hidden)
    if not spec.folds:
        return split
    return replace(split, folds=choose_folds(split, keys, spec.folds, seed))


def _check_given_test(keys: SplitKeys, rest: Indices, test: Indices) -> None:
    shared = 0 if keys.groups is None else len(np.intersect1d(keys.groups[rest], keys.groups[test]))
    if shared:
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
    key: str, indices: Indices, keys: SplitKeys, count: int | None, seed: int
) -> tuple[Indices, Indices]:
    """Draw `count` of the training rows, and return them and the others."""
    if count is None or count == len(indices):
        return indices, indices[:0]
    if count > len(indices):
        raise BadKey(
            f"data.{key}",
            f"{count} is more than the {len(indices)} rows that the split leaves for training. "
            "Lower it, or the shares in data.split.",
        )
    return _at_random(indices, keys, len(indices) - count, seed)


def _hold_out(
    indices: Indices, keys: SplitKeys, share: float, seed: int
) -> tuple[Indices, Indices]:
    """Hold out about `share` of the rows, and return the rest and those."""
    if keys.times is not None:
        return _by_time(indices, keys, 1 - share, 1)
    if keys.groups is None:
        return _at_random(indices, keys, share, seed)
    groups = len(np.unique(keys.groups[indices]))
    if groups <= math.ceil(share * groups):
        raise _too_few_rows(keys)
    splitter = model_selection.GroupShuffleSplit(1, test_size=share, random_state=seed)
    kept, held_out = next(splitter.split(indices, groups=keys.groups[indices]))
    return indices[kept], indices[held_out]


def _by_time(
    indices: Indices, keys: SplitKeys, start: float, end: float
) -> tuple[Indices, Indices]:
    """Return the rows before the quantile `start` of time, and those from there to `end`.

    Rows of one moment stay together. Later rows of a group that has earlier ones are left out.
    """
    assert keys.times is not None
    indices = indices[np.argsort(keys.times[indices], kind="stable")]
    times = np.append(keys.times[indices], np.inf)
    first, last = (times.searchsorted(times[round(share * len(indices))]) for share in (start, end))
    before, after = indices[:first], indices[first:last]
    if keys.groups is not None:
        after = after[~np.isin(keys.groups[after], keys.groups[before])]
    if not len(before) or not len(after):
        raise _too_few_rows(keys)
    return before, after


def _at_random(
    indices: Indices, keys: SplitKeys, size: float, seed: int
) -> tuple[Indices, Indices]:
    """Hold out a share or a count of the rows, taking from each stratum in proportion."""
    strata = keys.strata[indices]
    counts = np.bincount(strata)
    # A class's only row cannot be shared out, so it stays.
    single, shared = indices[counts[strata] == 1], indices[counts[strata] > 1]
    count = size if isinstance(size, int) else math.ceil(size * len(shared))
    if not 0 < count < len(shared):
        raise _too_few_rows(keys)
    stratified = min(count, len(shared) - count) >= (counts > 1).sum() > 1
    stratify = keys.strata[shared] if stratified else None
    kept, held_out = model_selection.train_test_split(
        shared, test_size=count, stratify=stratify, random_state=seed
    )
    return np.concatenate([kept, single]), held_out


def _too_few_rows(keys: SplitKeys, key: str = "data.split") -> BadKey:
    kinds = {"classes": keys.strata, "groups": keys.groups, "moments": keys.times}
    found = "".join(
        f", {len(np.unique(x))} {name}" for name, x in kinds.items() if x is not None and x.any()
    )
    return BadKey(
        key,
        f"{len(keys.strata)} rows{found} are too few to split in this way. Bring more, or check "
        "the columns of the target and the split.",
    )


def choose_folds(split: SplitIndices, keys: SplitKeys, count: int, seed: int) -> list[SplitIndices]:
    """Cross-validate within the training and validation rows. In time, each fold looks ahead."""
    indices = np.concatenate([split.train, split.validation])
    strata = keys.strata[indices]
    groups = None if keys.groups is None else keys.groups[indices]
    if count > (len(indices) if groups is None else len(np.unique(groups))):
        raise _too_few_rows(keys, "data.folds")
    if keys.times is not None:
        edges = np.linspace(0.5, 1, count + 1)
        pairs = [_by_time(indices, keys, edges[fold], edges[fold + 1]) for fold in range(count)]
    else:
        counts = np.bincount(strata)
        stratified = strata.any() and counts[counts > 0].min() >= count
        splitter = model_selection.StratifiedKFold if stratified else model_selection.KFold
        splitter = splitter if groups is None else model_selection.GroupKFold
        parts = splitter(count, shuffle=True, random_state=seed).split(indices, strata, groups)
        pairs = [(indices[train], indices[validation]) for train, validation in parts]
    return [
        replace(split, train=train, validation=validation, test=indices[:0], folds=())
        for train, validation in pairs
    ]


def choose_rotations(
    split: SplitIndices, keys: SplitKeys, spec: DataSpec, seed: int
) -> list[SplitIndices]:
    """Let each third of the training rows change places with the test rows.

    The validation rows stay, since they have steered the search and may never be scored. So
    there is no rotation under cross-validation, nor for a split that the user has laid down.
    """
    is_default = spec.split == SplitSpec(group=spec.split.group)
    if not is_default or keys.given_test or spec.train_rows or spec.labelled or spec.folds:
        return []
    units = split.train if keys.groups is None else np.unique(keys.groups[split.train])
    if len(units) < 2 * _ROTATIONS:
        return []
    thirds = choose_folds(replace(split, validation=split.validation[:0]), keys, _ROTATIONS, seed)
    return [
        replace(split, train=np.concatenate([third.train, split.test]), test=third.validation)
        for third in thirds
    ]


def fold_numbers(indices: Indices, keys: SplitKeys, seed: int) -> Indices:
    """Deal these rows into folds for a blend: whole groups, stretches of time, or by strata."""
    source = np.random.default_rng(seed)
    if keys.groups is not None:
        groups = _renumbered(keys.groups[indices])
        return source.permutation(groups.max() + 1)[groups] % BLEND_FOLDS
    count = min(BLEND_FOLDS, len(indices))
    numbers = np.empty_like(indices)
    places = np.arange(len(indices))
    if keys.times is not None:
        numbers[np.argsort(keys.times[indices], kind="stable")] = places * count // len(indices)
    else:
        numbers[np.lexsort((source.random(len(indices)), keys.strata[indices]))] = places % count
    return numbers


def forward_fold_numbers(earlier: Indices, later: Indices, keys: SplitKeys) -> Indices:
    """Number the `earlier` rows -1, and the `later` ones by their stretch of time.

    Rows of one moment stay together. A group could span stretches, so with groups there is one.
    """
    assert keys.times is not None
    count = BLEND_FOLDS if keys.groups is None else 1
    return np.r_[np.full(len(earlier), -1), _stretches(keys.times[later], count)]


def bootstrap_blocks(test: Indices, keys: SplitKeys) -> Indices | None:
    """Number the test rows by the group or the stretch of time that they are resampled with."""
    groups = None if keys.groups is None else _renumbered(keys.groups[test])
    if keys.times is None:
        return groups
    times = keys.times[test]
    if groups is not None:
        # A group goes whole into the stretch in which it starts.
        starts = np.full(groups.max() + 1, np.inf)
        np.minimum.at(starts, groups, times)
        times = starts[groups]
    blocks = _stretches(times, max(round(len(test) ** (1 / 3)), _FEWEST_TIME_BLOCKS))
    return blocks if blocks.any() else None


def _stretches(times: NDArray[np.float64], count: int) -> Indices:
    """Number each row by one of `count` stretches of time, which have about equally many rows."""
    return _renumbered(np.sort(times).searchsorted(times) * count // len(times))


def _renumbered(numbers: Indices) -> Indices:
    return np.unique_inverse(numbers).inverse_indices
