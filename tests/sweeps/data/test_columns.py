"""What columns are taken to mean, and the warnings about them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.columns.cells import Cells
from sweeps.data.columns.features import Features
from sweeps.data.columns.fitting import fit_column
from sweeps.data.reading.spelling import Habits, Roles, settle
from sweeps.spec.schema import DataSpec, Reading
from tests.tables import accounts, customers

ROWS = np.arange(240)


def infer(texts, **reading):
    """The summary of one column of text, its settled cells, and its encoding."""
    table, _ = settle(
        pd.DataFrame({"c": pd.array(texts, "str")}), Reading(**reading), Roles(), Habits()
    )
    column, summary = fit_column(Cells(table.c), np.arange(len(table)), DataSpec(source=""))
    return summary, table.c, column and Features(columns=[column], missing=[]).encode(table)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=40, unique=True),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    st.lists(st.sampled_from(["", "NA", "?", "null"]), max_size=3),
)
def test_numbers_in_any_convention_keep_their_values(cents, marks, gaps):
    texts = [
        f"{x / 100:,.2f}".translate(str.maketrans({",": marks[0], ".": marks[1]})) for x in cents
    ]
    summary, cells, inputs = infer(texts + gaps)
    assert cells[: len(cents)].tolist() == pytest.approx([x / 100 for x in cents])
    assert summary.kind in ("number", "dropped") and (inputs is None or np.isfinite(inputs).all())


@given(
    st.lists(
        st.dates(pd.Timestamp("1971").date(), pd.Timestamp("2060").date()),
        min_size=2,
        max_size=20,
        unique=True,
    ),
    st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y", "%Y/%m/%d"]
    ),
)
def test_dates_are_read_right_or_refused_as_ambiguous(days, spelling):
    try:
        summary, cells, _ = infer([day.strftime(spelling) for day in days])
    except BadInput as refusal:
        assert "data.day_first" in str(refusal) and max(day.day for day in days) <= 12
    else:
        assert summary.kind == "date" and cells.dt.date.tolist() == days


@given(
    st.lists(
        st.text(max_size=6) | st.sampled_from(["1", "2,5", "1/2/2020", "inf", "true"]),
        min_size=1,
        max_size=30,
    )
)
def test_any_cells_are_encoded_finitely_or_dropped_with_a_reason_or_refused(texts):
    try:
        summary, _, inputs = infer(texts * 2)
    except BadInput as refusal:
        assert "'c'" in str(refusal)
    else:
        assert summary.why if inputs is None else np.isfinite(inputs).all()


def test_numbers_categories_booleans_and_dates_are_told_apart(load):
    table = accounts().assign(doors=["2", "3", "4", "5more"] * 30, aid=["none", "bank"] * 60)
    columns = load(table).summary.columns
    kinds = {
        "age": "number",
        "plan": "category",
        "member": "boolean",
        "joined": "date",
        "doors": "category",
    }
    assert {name: columns[name].kind for name in kinds} == kinds
    assert (columns["aid"].levels, columns["aid"].missing) == (2, 0)


USELESS = {
    "line": (ROWS[::-1] + 1, "a row number"),
    "customer_id": (ROWS * 977, "an identifier: unique in every row"),
    "ticket": ([f"t{min(n, 220)}" for n in ROWS], "an identifier: different in most rows"),
    "remark": ([f"called about bill {n % 200}" for n in ROWS], "free text"),
    "planet": ("Earth", "the same in every training row"),
    "fax": ("", "empty"),
}


def test_useless_columns_are_dropped_with_their_reason_unless_the_user_keeps_them(load):
    table = customers().assign(
        price=ROWS * 977, **{name: cells for name, (cells, _) in USELESS.items()}
    )
    columns = load(table).summary.columns
    assert {name: columns[name].why for name in USELESS} == {
        n: why for n, (_, why) in USELESS.items()
    }
    assert columns["price"].kind == "number"
    assert set(load(table, keep=[*USELESS, "id"]).summary.inputs) >= {*USELESS, "id"} - {"fax"}


def test_rare_categories_share_one_input(load):
    table = customers(3000).assign(town=[f"t{n % 400}" for n in range(3000)])[["town", "churn"]]
    dataset = load(table, max_levels=20)
    assert dataset.summary.input_shape == (21,) and dataset.summary.columns["town"].pooled == 380
    assert (dataset.main.test.x.sum(1) == 1).all()


def test_a_gap_is_filled_and_flagged(load):
    x = load(customers()[["spend", "churn"]]).main.train.x
    assert x[:, 1].any() and (x[x[:, 1] == 1, 0] == 0).all()


def test_a_few_huge_values_neither_flatten_the_rest_nor_stay_huge(load):
    table = customers()[["age", "churn"]]
    table.loc[::40, "age"] = 1e9
    x = load(table).main.train.x[:, 0]
    assert x.max() < 30 and 0.7 < x[x < 4].std() < 1.3


def test_a_date_gives_a_trend_and_the_cycles_that_its_rows_cover(load):
    (column,) = load(accounts()[["joined", "churn"]]).main.features.columns
    assert column.periods == [7, 365.2425]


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
            BASE.assign(churn=ROWS % 10 == 0),
            "churn",
            ["imbalanced", "10.0%", "class_weight", "auc"],
        ),
        (
            BASE.assign(age=BASE.age.mask(ROWS % 9 == 0, -200)),
            "churn",
            ["'age'", "data.missing: [-200]"],
        ),
        (BASE.assign(plan=["Pro", *BASE.plan[1:]]), "churn", ["'Pro', 'pro'", "spell them alike"]),
        (BASE.assign(day=44_000 + ROWS // 2), "churn", ["'day'", "serial dates"]),
    ],
    ids=range(8),
)
def test_each_hazard_gets_one_warning_and_a_sound_table_none(load, table, target, parts):
    (warning,) = load(table, target).summary.warnings
    assert [part for part in parts if part not in warning] == []
    assert load(BASE).summary.warnings == []


def test_a_word_that_fills_many_rows_of_a_column_of_numbers_is_named(load):
    table = BASE.assign(age=BASE.age.astype(str).mask(ROWS % 3 == 1, "unknown"))
    with pytest.raises(BadInput, match=r"'age', row 3: 'unknown'.*data\.missing"):
        load(table)
    assert load(table, missing="unknown").summary.columns["age"].missing == 80


def test_whole_numbers_that_are_unique_by_chance_in_few_training_rows_are_kept(load):
    table = customers(3000).assign(
        line=range(3000), price=np.random.default_rng(0).integers(2500, size=3000)
    )
    columns = load(table, train_rows=20).summary.columns
    assert (columns["price"].kind, columns["line"].why) == ("number", "a row number")


@pytest.mark.parametrize(("delimiter", "value"), [(",", 1.234), (";", 1234)])
def test_a_models_decimal_comma_settles_doubt_except_in_a_file_of_commas(delimiter, value):
    table, _ = settle(
        pd.DataFrame({"c": ["1.234"]}), Reading(), Roles(), Habits(decimal=","), delimiter
    )
    assert table.c[0] == value
