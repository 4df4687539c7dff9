import numpy as np
import pandas as pd
import pytest

from tests.tables import customers

ROWS = np.arange(240)
BASE = customers()


@pytest.mark.parametrize(
    ("table", "target", "parts"),
    [
        (
            BASE.assign(left=BASE.churn.str.lower()),
            "churn",
            ["'left': alone predicts", "data.drop"],
        ),
        (BASE.assign(a=ROWS % 17, y=BASE.age + ROWS % 17), "y", ["'age', 'a': together give"]),
        (pd.concat([BASE, BASE[:60]]).drop(columns="id"), "churn", ["test rows are duplicates"]),
        (
            BASE.assign(churn=[*BASE.churn[:-2], "Maybe", "Maybe"]),
            "churn",
            ["Too rare", "'Maybe' (2)"],
        ),
        (
            BASE.assign(age=BASE.age.mask(ROWS % 9 == 0, -200)),
            "churn",
            ["'age'", "data.missing+=-200"],
        ),
        (BASE.assign(plan=["Pro", *BASE.plan[1:]]), "churn", ["'Pro', 'pro'", "spell them alike"]),
        (BASE.assign(day=44_000 + ROWS // 2), "churn", ["'day'", "serial dates"]),
        (customers(2000, seed=1).eval("twice = age * 2"), "age", ["'twice': alone predicts"]),
        (BASE.assign(age=BASE.age.mask(ROWS % 9 == 0, -200)), "age", ["'age'", "+=-200"]),
        (BASE.assign(churn=BASE.churn.mask(ROWS % 4 == 0, "no")), "churn", ["'No', 'no'"]),
        (BASE.assign(customer_id=ROWS // 4), "churn", ["'customer_id'", "4.0 rows", "split.group"]),
        (BASE.assign(PatientNo=[f"p{n // 3}" for n in ROWS]), "churn", ["data.split.group"]),
        (BASE.assign(code=["01", "1"] * 120), "churn", ["'01', '1'", "count as different"]),
    ],
    ids=range(13),
)
def test_each_problem_gets_one_warning_and_a_sound_table_none(load, table, target, parts):
    (warning,) = load(table, target).summary.warnings
    assert [part for part in parts if part not in warning] == []
    assert load(BASE).summary.warnings == []


def test_the_share_of_a_small_class_is_recorded(load):
    assert load(BASE.assign(churn=ROWS % 10 == 0), "churn").summary.imbalance == 0.1
    assert load(BASE).summary.imbalance is None
