import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.dataset import load_dataset
from sweeps.data.sources import BUNDLED, locate
from sweeps.data.split import split_rows
from sweeps.spec.schema import DataSpec, SplitSpec
from tests.tables import customers


@pytest.fixture
def load(tmp_path):
    def dataset(table, target="churn", seed=0, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "t.csv").write_bytes(text.encode())
        spec = DataSpec(source="t.csv", target=target, **options)
        return load_dataset(spec, locate(spec, tmp_path), seed)

    return dataset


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


def test_only_training_rows_reach_the_encoding(load):
    table = customers()
    split = split_rows((table.churn == "Yes").to_numpy(int), 0, SplitSpec(), None, 0)
    changed, held_out = table.copy(), np.r_[split.validation, split.test]
    changed.loc[held_out, ["age", "spend", "plan"]] = [1e6, np.nan, "new"]
    before, after = load(table), load(changed)
    assert before.features == after.features and np.array_equal(before.train.x, after.train.x)
    assert np.isfinite(after.test.x).all()
    assert (before.train.x[:, 0].mean(), before.train.x[:, 0].std()) == pytest.approx(
        (0, 1), abs=1e-5
    )


def test_a_regression_target_is_standardized_on_training_rows(load):
    dataset = load(customers(), target="age")
    assert dataset.summary.task == "regression" and dataset.summary.classes is None
    assert (dataset.train.y.mean(), dataset.train.y.std()) == pytest.approx((0, 1))
    ages = np.concatenate([p.y for p in (dataset.train, dataset.validation, dataset.test)])
    assert sorted(ages * dataset.target.scale + dataset.target.mean) == pytest.approx(
        sorted(customers().age)
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
        lambda t: t.to_csv(index=False, sep=";", quoting=1),
        lambda t: t.to_csv(index=False, sep="\t", na_rep="NA"),
        lambda t: t.to_csv(index=False).replace(",", ", ") + "\n,,,,\n",
    ],
)
def test_common_spellings_give_the_same_data(load, save):
    table = customers()[["churn", "id", "age", "spend", "plan"]]
    assert np.array_equal(load(save(table)).train.x, load(table).train.x)


def test_in_a_text_target_only_empty_cells_are_missing(load):
    table = customers().replace({"churn": {"No": "None", "Yes": "NA"}})
    table.loc[:2, "churn"] = ""
    summary = load(table).summary
    assert summary.classes == ["NA", "None"] and sum(summary.rows.values()) == 237
    assert summary.unlabelled == 3 and summary.warnings[0].startswith("3 rows have no target.")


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
    task = load_dataset(spec, locate(spec, tmp_path), 0).summary.task
    assert task == ("regression" if name == "diabetes" else "classification")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (customers(), {"target": "Churn"}, "no column 'Churn'. Did you mean 'churn'.*id, age"),
        (customers(), {"target": None}, "--target.*id, age"),
        (customers(), {"drop": ["idd"]}, "data.drop.*'idd'"),
        (customers(), {"train_rows": 999}, "999 is more than the 144"),
        (customers().assign(churn="No"), {}, "one value"),
        (customers().replace({"age": {41.3: np.inf}}), {}, "'age', row 2: 'inf'"),
        (customers().to_csv(sep=";", decimal=",", index=False), {}, "'age', row 2: '41,3'"),
        (customers(2), {"target": "age"}, "too few"),
        (customers()[["id", "churn"]], {}, "no column is left"),
        (pd.concat([customers()] * 2, axis=1), {}, "more than one column is named 'id'"),
        ("a,churn\n", {}, "no rows"),
        ("", {}, "no table"),
    ],
    ids=range(12),
)
def test_bad_data_is_refused_with_its_cause(load, table, options, message):
    with pytest.raises(BadInput, match=message):
        load(table, **options)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(0, 1000))
def test_a_split_is_a_stratified_partition(sizes, seed):
    sizes = [40, *sizes]
    strata = np.repeat(np.arange(len(sizes)), sizes)
    split = split_rows(strata, 0, SplitSpec(), None, seed)
    assert sorted(np.concatenate(list(vars(split).values()))) == list(range(len(strata)))
    in_test = np.bincount(strata[split.test], minlength=len(sizes))
    assert np.abs(in_test - 0.2 * np.array(sizes)).max() < 2
    assert set(strata[split.train]) == set(strata)
    assert np.array_equal(split.test, split_rows(strata, 0, SplitSpec(), None, seed).test)


def test_all_but_some_training_labels_can_be_hidden(load):
    whole, few = load(customers()), load(customers(), labelled=20)
    assert (len(few.train.y), len(few.unlabelled)) == (20, 124)
    assert np.array_equal(few.validation.x, whole.validation.x) and set(few.train.y) == {0, 1}


def test_auxiliary_columns_are_targets_with_gaps_and_never_inputs(load):
    dataset = load(customers(), auxiliary=["spend", "plan"])
    assert dataset.summary.inputs == ["age"] and dataset.auxiliary_classes == (0, 3)
    spend, plan = dataset.train.auxiliary.T
    assert np.isnan(spend).any() and np.nanstd(spend) == pytest.approx(1)
    assert set(plan[~np.isnan(plan)]) == {0, 1, 2}
