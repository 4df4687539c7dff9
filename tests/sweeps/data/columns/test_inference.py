"""What columns are taken to mean, and how each kind is encoded."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.columns.cells import Cells
from sweeps.data.columns.encoders import TableEncoder
from sweeps.data.columns.inference import fit_column
from sweeps.data.reading.parsing import ParseRules, parse_table
from sweeps.data.reading.table import Notation, Table
from sweeps.records.spec import DataSpec, Reading
from tests.tables import accounts, customers

ROWS = np.arange(240)


def infer(texts):
    """Return the summary of one column of text, and its inputs unless it is dropped."""
    table = Table(pd.DataFrame({"c": pd.array(texts, "str")}))
    cells = parse_table(table, Reading(), ParseRules(), Notation()).cells
    column, summary = fit_column(Cells(cells.c), np.arange(len(cells)), DataSpec(source=""))
    return summary, column and TableEncoder(columns=[column], missing=[]).encode_table(cells)


@given(
    st.lists(
        st.text(max_size=6) | st.sampled_from(["1", "2,5", "1/2/2020", "inf", "true"]),
        min_size=1,
        max_size=30,
    )
)
def test_any_cells_are_encoded_finitely_or_dropped_with_a_reason_or_refused(texts):
    try:
        summary, inputs = infer(texts * 2)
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
    (column,) = load(accounts()[["joined", "churn"]]).preprocessing.features.columns
    assert column.periods == [7, 365.2425]


def test_a_word_that_fills_many_rows_of_a_column_of_numbers_is_named(load):
    table = customers().assign(age=customers().age.astype(str).mask(ROWS % 3 == 1, "unknown"))
    with pytest.raises(BadInput, match=r"'age', row 3: 'unknown'.*data\.missing"):
        load(table)
    assert load(table, missing="unknown").summary.columns["age"].missing == 80


def test_whole_numbers_that_are_unique_by_chance_in_few_training_rows_are_kept(load):
    table = customers(3000).assign(
        line=range(3000), price=np.random.default_rng(0).integers(2500, size=3000)
    )
    columns = load(table, train_rows=20).summary.columns
    assert (columns["price"].kind, columns["line"].why) == ("number", "a row number")
