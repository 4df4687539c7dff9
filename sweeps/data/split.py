"""The seeded split into training, validation and test rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from sweeps.errors import BadKey
from sweeps.spec.schema import SplitSpec

RowNumbers = NDArray[np.intp]


@dataclass(frozen=True)
class Split:
    train: RowNumbers
    validation: RowNumbers
    test: RowNumbers
    hidden: RowNumbers  # training rows whose labels are not used


def split_rows(
    strata: NDArray[np.int64], given_test: int, shares: SplitSpec, train_rows: int | None, seed: int
) -> Split:
    """Split in proportion to `strata` [rows]. The last `given_test` rows, if any, are the test."""
    rows = np.arange(len(strata))
    if given_test:
        rest, test, validation_share = rows[:-given_test], rows[-given_test:], shares.validation
    else:
        rest, test = _hold_out(rows, strata, shares.test, seed)
        validation_share = round(shares.validation / (1 - shares.test), 12)
    train, validation = _hold_out(rest, strata, validation_share, seed)
    if train_rows is not None and train_rows > len(train):
        raise BadKey(
            "data.train_rows",
            f"{train_rows} is more than the {len(train)} rows that the split leaves for training. "
            "Lower it, or the shares in data.split.",
        )
    if train_rows is not None and train_rows < len(train):
        train, _ = _hold_out(train, strata, len(train) - train_rows, seed)
    return Split(train, validation, test, hidden=rows[:0])


def hide_labels(split: Split, strata: NDArray[np.int64], labelled: int | None, seed: int) -> Split:
    if labelled is None or labelled == len(split.train):
        return split
    if labelled > len(split.train):
        raise BadKey(
            "data.labelled",
            f"{labelled} is more than the {len(split.train)} training rows. Lower it.",
        )
    train, hidden = _hold_out(split.train, strata, len(split.train) - labelled, seed)
    return Split(train, split.validation, split.test, hidden)


def _hold_out(
    rows: RowNumbers, strata: NDArray[np.int64], size: float, seed: int
) -> tuple[RowNumbers, RowNumbers]:
    """The rows that stay, and `size` (a share or a count) of them that go."""
    own = strata[rows]
    counts = np.bincount(own)
    # A class's only row cannot be shared out, so it stays.
    lone, shared = rows[counts[own] == 1], rows[counts[own] > 1]
    going = size if isinstance(size, int) else int(np.ceil(size * len(shared)))
    if not 0 < going < len(shared):
        raise BadKey(
            "data.split",
            f"{len(strata)} rows in {len(np.unique(strata))} class(es) are too few for training, "
            "validation and test rows. Bring more rows, or check the target column.",
        )
    roomy = min(going, len(shared) - going) >= (counts > 1).sum() > 1
    stay, go = train_test_split(
        shared, test_size=going, stratify=strata[shared] if roomy else None, random_state=seed
    )
    return np.concatenate([stay, lone]), go
