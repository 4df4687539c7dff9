import pandas as pd

from sweeps.model.spreadsheet import to_csv


def test_formulas_become_text_and_numbers_and_signs_stay():
    cells = ["=A1", "@SUM(A1)", "+cmd", "-2+3", "-1.5", "+", "<=50K", -3]
    written = to_csv(pd.DataFrame({"=x": cells})).split()
    assert written == ["'=x", "'=A1", "'@SUM(A1)", "'+cmd", "'-2+3", "-1.5", "+", "<=50K", "-3"]
