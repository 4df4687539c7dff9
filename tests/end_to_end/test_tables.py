"""An awkward table, cross-validated by groups on several splits, and predicted from."""

import numpy as np
import pytest

import sweeps
from tests.end_to_end.commands import assert_one_run_for_each_trial
from tests.tables import accounts

TABLE = accounts(150).assign(family=np.arange(150) // 3)
SPELLING = {"index": False, "sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "header": False}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    TABLE.to_csv(folder / "t.csv", encoding="cp1252", **SPELLING)
    data = {"source": folder / "t.csv", "target": "c0", "header": False, "encoding": "cp1252"}
    sweep = {
        "data": {**data, "folds": 3, "split": {"group": "c9"}},
        "params": {"max_epochs": 15, "lr": [0.003, 0.03], "weight_decay": [30]},
        "compare": {"seeds": 2, "splits": 3},
    }
    return sweeps.run(sweep, home=folder)


def test_each_split_has_its_own_search_and_the_first_gives_the_model(result):
    trials = result.trials
    assert trials.groupby("split").size().tolist() == [6, 6, 6] and trials.value.nunique() == 12
    assert result.best.value == trials[trials.split == 0].value.min()
    assert result.best.test["accuracy"] > 0.6
    assert_one_run_for_each_trial(result.to_dict())
    effect = result.to_dict()["effects"][0]
    assert effect["seeds"] == 6 and effect["interval"][0] < effect["gain"] < effect["interval"][1]


def test_rows_that_are_ambiguous_alone_are_read_as_the_training_file_was(result, tmp_path):
    row = TABLE[4:5].assign(
        joined=np.datetime64("2021-03-02"), age=41.125, spend=np.nan, income=50000
    )
    row.drop(columns="churn").to_csv(tmp_path / "new.csv", encoding="cp1252", **SPELLING)
    expected = result.predict(row.set_axis([f"C{n}" for n in range(10)], axis=1))
    assert result.predict(tmp_path / "new.csv").probability_Yes[0] == pytest.approx(
        expected.probability_Yes[4]
    )
    swapped = result.predict(tmp_path / "new.csv", overrides=["data.day_first=false"])
    assert swapped.probability_Yes[0] != pytest.approx(expected.probability_Yes[4])
