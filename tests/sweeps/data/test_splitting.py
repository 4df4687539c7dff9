"""Splits leak nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.splitting import (
    SplitKeys,
    bootstrap_blocks,
    choose_folds,
    choose_rotations,
    choose_split,
)
from sweeps.records.spec import DataSpec
from tests.tables import accounts, customers

SPEC = DataSpec(source="")
SEEDS = st.integers(0, 1000)


def parts(split):
    return [split.train, split.validation, split.test]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), SEEDS)
def test_a_split_is_a_stratified_partition(sizes, seed):
    sizes = [40, *sizes]
    keys = SplitKeys(np.repeat(np.arange(len(sizes)), sizes))
    split = choose_split(keys, SPEC, seed)
    assert sorted(np.concatenate(parts(split))) == list(range(sum(sizes)))
    in_test = np.bincount(keys.strata[split.test], minlength=len(sizes))
    assert np.abs(in_test - 0.2 * np.array(sizes)).max() < 2
    assert set(keys.strata[split.train]) == set(keys.strata)
    folds = choose_folds(split, keys, 4, seed)
    assert sorted(np.concatenate([fold.validation for fold in folds])) == sorted(
        np.r_[split.train, split.validation]
    )


@given(st.sampled_from([300, 40]), SEEDS)
def test_rotation_scores_each_row_once_but_no_validation_row_and_splits_no_group(count, seed):
    groups = np.arange(300) % count
    keys = SplitKeys(groups % 2, groups=groups if count < 300 else None)
    split = choose_split(keys, SPEC, seed)
    folds = [split, *choose_rotations(split, keys, SPEC, seed)]
    scored = np.concatenate([fold.test for fold in folds])
    assert len(folds) == 4 and sorted([*scored, *split.validation]) == list(range(300))
    for fold in folds:
        assert sum(len(set(groups[part])) for part in parts(fold)) == count


@pytest.mark.parametrize(
    "options", [{"split": {"test": 0.3}}, {"split": {"time": "joined"}}, {"folds": 3}]
)
def test_a_split_that_the_user_laid_down_is_not_rotated(load, options):
    assert len(load(accounts(), rotate=True).main.rotations) == 3
    assert not load(None, rotate=True, **options).main.rotations


def test_a_scored_rows_label_changes_nothing_that_its_fold_trains_or_stops_on(load):
    """Groups keep the split from following the labels. A number's scaler would show a leak."""
    table, options = accounts(), {"target": "age", "rotate": True, "split": {"group": "id"}}
    before = load(table, **options).main
    table.loc[7, "age"] += 100
    after = load(table, **options).main
    untouched = [
        new
        for old, new in zip(before.scored_folds, after.scored_folds, strict=True)
        if np.array_equal(old.train.x, new.train.x)
        and np.array_equal(old.train.y, new.train.y)
        and np.array_equal(old.validation.y, new.validation.y)
    ]
    assert len(untouched) == 1 and untouched[0].test.y.max() > 5


@given(st.integers(12, 60), SEEDS)
def test_no_group_crosses_a_split_or_a_fold(groups, seed):
    source = np.random.default_rng(seed)
    keys = SplitKeys(source.integers(2, size=300), groups=source.integers(groups, size=300))
    split = choose_split(keys, SPEC, seed)
    for own in [
        parts(split),
        *([fold.train, fold.validation, split.test] for fold in choose_folds(split, keys, 3, seed)),
    ]:
        assert sum(len(set(keys.groups[rows])) for rows in own) == len(set(keys.groups))
    pairs = set(zip(keys.groups[split.test], bootstrap_blocks(split.test, keys), strict=True))
    assert len(pairs) == len(set(keys.groups[split.test])) == len({block for _, block in pairs})


@given(st.integers(30, 500), st.booleans(), SEEDS)
def test_a_time_split_never_trains_on_the_future(moments, grouped, seed):
    source = np.random.default_rng(seed)
    times = source.integers(moments, size=400).astype(float)
    groups = (
        ((times + source.uniform(0, moments / 40, 400)) * 90 // moments).astype(int)
        if grouped
        else None
    )
    keys = SplitKeys(source.integers(2, size=400), groups, times)
    split = choose_split(keys, SPEC, seed)
    for own in [split, *choose_folds(split, keys, 3, seed)]:
        assert (
            times[own.train].max()
            < times[own.validation].min()
            <= times[own.validation].max()
            < times[split.test].min()
        )
        assert not grouped or not set(groups[own.train]) & set(
            groups[np.r_[own.validation, split.test]]
        )
    blocks = bootstrap_blocks(split.test, keys)
    assert blocks.max() >= 2 and (grouped or (np.diff(blocks) >= 0).all())


@pytest.mark.parametrize("target", ["churn", "income"])
def test_no_statistic_of_validation_or_test_rows_reaches_the_preprocessing(load, target):
    table = accounts()
    keys = SplitKeys((table.churn == "Yes").to_numpy(int) * (target == "churn"))
    split = choose_split(keys, SPEC, 0)
    changes = {
        "age": 1e6,
        "spend": np.nan,
        "plan": "new",
        "joined": pd.Timestamp("1999"),
        "id": "k",
        "income": -5.5,
    }

    def fitted(spoilt_rows, fold=None):
        changed = table.copy()
        changed.loc[spoilt_rows, list(changes)] = list(changes.values())
        dataset = load(changed, target, folds=3)
        own = dataset.main if fold is None else dataset.main.folds[fold]
        stored = dataset.preprocessing if fold is None else None
        return stored, own.task, own.train.x.tolist(), own.train.y.tolist()

    assert fitted(np.r_[split.validation, split.test]) == fitted([])
    held_out = np.r_[choose_folds(split, keys, 3, 0)[1].validation, split.test]
    assert fitted(held_out, 1) == fitted([], 1) and fitted(held_out, 0) != fitted([], 0)


def test_the_group_is_no_input_and_unlabelled_rows_keep_to_their_side(load):
    table = customers().assign(family=np.arange(240) // 6)
    table.loc[::6, "churn"] = ""
    dataset = load(table, split={"group": "family"})
    assert "family" not in dataset.summary.inputs and dataset.main.test_blocks.max() == 7
    assert len(dataset.main.unlabelled) == len(dataset.main.train.y) / 5


def test_outer_splits_have_different_test_rows_and_the_first_is_the_usual_one(load):
    first, second = load(customers(), splits=2).splits
    assert np.array_equal(first.test.x, load(customers()).main.test.x)
    assert not np.array_equal(first.test.y, second.test.y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": {"group": "member"}}, "2 groups are too few"),
        ({"split": {"group": "plan"}}, "'plan' is empty in row 7"),
        ({"split": {"time": "town"}}, "must be a date or a number"),
        ({"split": {"time": "joined"}, "splits": 2}, "compare.splits"),
        ({"split": {"group": "town"}, "test_source": "t.csv"}, "3 groups are in the test file too"),
        ({"split": {"time": "joined"}, "test_source": "t.csv"}, "before the last training row"),
    ],
)
def test_a_split_that_cannot_be_clean_is_refused(load, options, message):
    with pytest.raises(BadInput, match=message):
        load(accounts(), **options)
