import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.reading.parsing import ParseRules, parse_table
from sweeps.data.reading.table import Notation, Table
from sweeps.records.spec import Reading


def parse(texts, decimal=None, delimiter=None):
    table = Table(pd.DataFrame({"c": pd.array(texts, "str")}), delimiter=delimiter)
    return parse_table(table, Reading(), ParseRules(), Notation(decimal=decimal)).cells.c


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=40, unique=True),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    st.lists(st.sampled_from(["", "NA", "?", "null"]), max_size=3),
)
def test_numbers_in_any_convention_keep_their_values(cents, marks, gaps):
    texts = [
        f"{x / 100:,.2f}".translate(str.maketrans({",": marks[0], ".": marks[1]})) for x in cents
    ]
    cells = parse(texts + gaps)
    assert cells[: len(cents)].tolist() == pytest.approx([x / 100 for x in cents])
    assert cells[len(cents) :].isna().all()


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
        cells = parse([day.strftime(spelling) for day in days])
    except BadInput as refusal:
        assert "data.day_first" in str(refusal) and max(day.day for day in days) <= 12
    else:
        assert cells.dt.date.tolist() == days


@pytest.mark.parametrize(("delimiter", "value"), [(",", 1.234), (";", 1234)])
def test_a_models_decimal_comma_decides_except_in_a_file_of_commas(delimiter, value):
    assert parse(["1.234"], ",", delimiter)[0] == value
