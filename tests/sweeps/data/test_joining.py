"""A test file is read as the main file was, however it was saved."""

import numpy as np
import pytest

from sweeps import BadInput
from tests.tables import accounts

TABLE = accounts().assign(
    churn=lambda table: (table.churn == "Yes").astype(int),
    doors=["2", "3", "5more"] * 30 + ["2", "3"] * 15,
    weight=[f"{n * 7 % 53}kg" for n in range(120)],
)
TRAIN, TEST = TABLE[:90], TABLE[90:]


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")
def test_other_types_and_spellings_give_the_same_test_rows(load, tmp_path):
    TEST.to_csv(tmp_path / "clean.csv", index=False)
    other = TEST.astype({"churn": float, "doors": float}).assign(plan=TEST.plan.str.upper())
    other.rename(columns=str.title).to_json(tmp_path / "other.json")
    clean, found = (load(TRAIN, test_source=name) for name in ("clean.csv", "other.json"))
    assert found.summary.classes == ["0", "1"]
    assert np.array_equal(found.main.test.y, clean.main.test.y)
    np.testing.assert_allclose(found.main.test.x, clean.main.test.x, atol=1e-6)


def test_classes_with_a_unit_are_the_same_in_a_small_test_file(load, tmp_path):
    table = TABLE.assign(term=[f"{n % 12 + 1} months" for n in range(120)])
    table[100:].to_csv(tmp_path / "test.csv", index=False)
    assert len(load(table[:100], "term", test_source="test.csv").summary.classes) == 12


def test_another_unit_is_refused(load, tmp_path):
    TEST.assign(weight=TEST.weight.str.replace("kg", "lb")).to_csv(tmp_path / "lb.csv")
    with pytest.raises(BadInput, match=r"lb\.csv: column 'weight' is in lb"):
        load(TRAIN, test_source="lb.csv")
