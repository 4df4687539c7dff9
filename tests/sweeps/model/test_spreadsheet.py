import csv
import io

import pandas as pd

from sweeps.model.spreadsheet import to_csv


def test_formulas_become_text_and_numbers_and_signs_stay():
    cells = ["=A1", "@SUM(A1)", "+cmd", "-2+3", "-1.5", "+", "<=50K", -3]
    written = to_csv(pd.DataFrame({"=x": cells})).split()
    assert written == ["'=x", "'=A1", "'@SUM(A1)", "'+cmd", "'-2+3", "-1.5", "+", "<=50K", "-3"]


def test_line_breaks_and_quotes_stay_within_their_cell():
    cells = ["a\r=1+1", "b\n=1+1", 'c"\r\n"d', "e,=f"]
    written = to_csv(pd.DataFrame({"x\r=1": cells, "y": 1}))
    rows = [*csv.reader(io.StringIO(written, newline=""))]
    assert rows == [["x\r=1", "y"], *([cell, "1"] for cell in cells)] and written.endswith("1\n")
