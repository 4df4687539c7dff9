import weakref

import numpy as np
import pandas as pd
import pytest

from sweeps import BadInput
from sweeps.data.reading.sources import BUNDLED, locate
from sweeps.data.sources.files import load_files
from sweeps.records.spec import DataSpec
from sweeps.spec.paths import Paths
from tests.tables import customers


def test_columns_are_told_apart_and_gaps_counted(load):
    table = customers()
    summary = load(table).summary
    assert (summary.task, summary.classes) == ("classification", ["No", "Yes"])
    assert summary.rows == {"train": 144, "validation": 48, "test": 48}
    assert {name: c.model_dump(exclude_none=True) for name, c in summary.columns.items()} == {
        "id": {"kind": "dropped", "why": "unique in every row"},
        "age": {"kind": "number", "missing": 0, "mean": pytest.approx(table.age.mean())},
        "spend": {"kind": "number", "missing": 12, "mean": pytest.approx(table.spend.mean())},
        "plan": {"kind": "category", "missing": 6, "levels": 3},
    }


def test_a_regression_target_is_standardized_on_training_rows(load):
    dataset = load(customers(), target="age")
    assert dataset.summary.task == "regression" and dataset.summary.classes is None
    assert (dataset.main.train.y.mean(), dataset.main.train.y.std()) == pytest.approx((0, 1))
    ages = np.concatenate(
        [p.y for p in (dataset.main.train, dataset.main.validation, dataset.main.test)]
    )
    assert sorted(ages * dataset.target.scale + dataset.target.mean) == pytest.approx(
        sorted(customers().age)
    )


def test_in_a_text_target_only_empty_cells_are_missing(load):
    table = customers().replace({"churn": {"No": "None", "Yes": "NA"}})
    table.loc[:2, "churn"] = ""
    summary = load(table).summary
    assert summary.classes == ["NA", "None"] and sum(summary.rows.values()) == 237
    assert summary.unlabelled == 3 and summary.warnings[0].startswith(
        "The target is empty in 3 rows."
    )


def test_the_user_overrules_how_columns_are_read(load):
    table = customers().assign(zip=[10115, 20095] * 120, hint=[-200, 1, 2] * 80)
    columns = load(table, drop="age", categorical=["zip"], missing=[-200]).summary.columns
    assert (columns["age"].kind, columns["zip"].kind) == ("dropped", "category")
    assert (columns["hint"].missing, columns["hint"].mean) == (80, 1.5)


def test_a_separate_test_file_and_fewer_training_rows(load, tmp_path):
    customers(31, seed=1).iloc[:, ::-1].to_csv(tmp_path / "later.csv", index=False)
    rows = load(customers(), test_source="later.csv", train_rows=50).summary.rows
    assert rows == {"train": 50, "validation": 48, "test": 31}


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_sets_need_no_target(name, tmp_path):
    spec = DataSpec(source=name)
    task = load_files(spec, locate(spec, Paths(tmp_path)), 0).summary.task
    assert task == ("regression" if name == "diabetes" else "classification")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (customers(), {"target": "Chrun"}, "no column 'Chrun'. Did you mean 'churn'.*id, age"),
        (customers(), {"target": None}, "--target.*id, age"),
        (customers(), {"drop": ["idd"]}, "data.drop.*'idd'"),
        (customers(), {"train_rows": 999}, "999 is more than the 144"),
        (customers().assign(churn="No"), {}, "one value"),
        (customers().replace({"age": {41.3: np.inf}}), {}, "'age', row 2: 'inf'"),
        (
            customers().to_csv(sep=";", decimal=",", index=False),
            {"decimal": "."},
            "'age', row 2: '41,3'",
        ),
        (customers(2), {"target": "age"}, "too few"),
        (customers()[["id", "churn"]], {}, "no column is left"),
        (pd.concat([customers()] * 2, axis=1), {}, "more than one column is named 'id'"),
        ("a,churn\n", {}, "no rows"),
        ("", {}, "is empty"),
    ],
    ids=range(12),
)
def test_bad_data_is_refused_with_its_cause(load, table, options, message):
    with pytest.raises(BadInput, match=message):
        load(table, **options)


def test_all_but_some_training_labels_can_be_hidden(load):
    whole, few = load(customers()).main, load(customers(), labelled=20).main
    assert (len(few.train.y), len(few.unlabelled)) == (20, 124)
    assert np.array_equal(few.validation.x, whole.validation.x) and set(few.train.y) == {0, 1}


def test_auxiliary_columns_are_targets_with_gaps_and_never_inputs(load):
    dataset = load(customers(), auxiliary=["spend", "plan"])
    assert dataset.summary.inputs == ["age"] and dataset.main.auxiliary_classes == (0, 3)
    spend, plan = dataset.main.train.auxiliary.T
    assert np.isnan(spend).any() and np.nanstd(spend) == pytest.approx(1)
    assert set(plan[~np.isnan(plan)]) == {0, 1, 2}


def test_each_split_and_fold_has_the_task_with_its_own_scale(load):
    dataset = load(customers(), target="age", folds=2, splits=2)
    scales = [each.task.scale for split in dataset.splits for each in (split, *split.folds)]
    assert scales[0] == dataset.target.scale and len(set(scales)) == 6


def test_forgotten_training_inputs_are_freed_and_the_rest_stays(load):
    dataset = load(customers(), folds=2, splits=2)
    inputs = [
        weakref.ref(part.x)
        for split in dataset.splits
        for each in (split, *split.folds)
        for part in (each.train, each.validation)
    ]
    dataset.hand_over(with_test_targets=False)
    assert inputs.pop(1)() is dataset.main.validation.x
    assert [each() for each in inputs] == [None] * 11
    assert (len(dataset.main.train.y), len(dataset.main.test.x)) == (144, 48)
