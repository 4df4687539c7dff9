"""Rows and their line numbers do not depend on where a large file is cut into blocks."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeps import BadInput
from sweeps.data.reading import delimited
from sweeps.data.reading.formats import read_table
from sweeps.records.spec import Reading
from sweeps.spec import limits

CELLS = ["a", " é ", "", '"x,y"', ' "x, ""y"""', '"two\nlines"', '"3\r\n\r\nlines"', '5" pipe']
# The first block is the 100 lines that the separator is guessed from.
HEAD = "a,b\n" + "1,x\n" * 97


def read(folder, text, block=10**6, **reading):
    (path := folder / "t.csv").write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        return read_table(path, Reading(**reading)).cells


@given(
    st.lists(st.tuples(*map(st.sampled_from, (CELLS, CELLS, ["", "", ",", ", ,", "\n"])))),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(",; §"),
    st.sampled_from([1, 20, 10**6]),
)
def test_it_agrees_with_pythons_reader(tmp_path_factory, rows, end, delimiter, block):
    body = "".join(f"{a},{b}{extra}{end}" for a, b, extra in rows)
    if delimiter == " ":
        body = "".join(f'"{len(a)}"   "{len(b)} x"{end}' for a, b, _ in rows)
    text = (HEAD + body).replace(",", delimiter)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    expected, line = {}, 1
    for cells in reader:
        if line > 1 and any(map(str.strip, cells)):
            expected[line] = [cell.strip() for cell in cells[:2]]
        line = reader.line_num + 1
    table = read(tmp_path_factory.mktemp("csv"), text, block, delimiter=delimiter)
    assert list(zip(table.index, table.to_numpy().tolist(), strict=True)) == list(expected.items())


@pytest.mark.parametrize("block", [1, 20, 10**6])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1", "line 104: it has 1 cell,"),
        ("1,2,3", "line 104: it has 3"),
        ('1,"x', "line 104: a quote"),
    ],
)
def test_a_fault_below_cells_with_line_breaks_has_its_line(tmp_path, block, fault, message):
    text = HEAD + '1,"x\ny\nz"\n\n1,x,\n' + fault + "\n" + "1,x\n" * 5
    with pytest.raises(BadInput, match=message):
        read(tmp_path, text, block)


@pytest.mark.parametrize(
    ("rest", "message"),
    [("1," + "x" * 60, "characters in a line"), ('1,"x\n' + "y\n" * 60, "line 104: a quote")],
)
def test_an_endless_line_or_cell_is_refused(tmp_path, monkeypatch, rest, message):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 50)
    start = HEAD + "1,x\n" * 5
    assert len(read(tmp_path, start + "1," + "x" * 45, 20)) == 103
    with pytest.raises(BadInput, match=message):
        read(tmp_path, start + rest, 20)
