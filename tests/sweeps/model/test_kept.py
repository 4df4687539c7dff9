import pandas as pd
import pytest

from sweeps.data.target import Target
from sweeps.model.card import Card
from sweeps.model.spreadsheet import to_csv


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (["-1", "10"], [-1, 10]),
        (["0.5", "1.0"], [0.5, 1.0]),
        (["False", "True"], [False, True]),
        (["007", "1"], ["007", "1"]),
        (["1.50", "2.00"], ["1.50", "2.00"]),
        (["FALSE", "TRUE"], ["FALSE", "TRUE"]),
    ],
)
def test_labels_keep_the_users_spelling(classes, labels):
    found = Card.model_construct(target=Target(name="y", classes=classes)).labels
    assert found == labels and list(map(str, found)) == classes


def test_formulas_become_text_and_numbers_and_signs_stay():
    cells = ["=A1", "@SUM(A1)", "+cmd", "-2+3", "-1.5", "+", "<=50K", -3]
    written = to_csv(pd.DataFrame({"=x": cells})).split()
    assert written == ["'=x", "'=A1", "'@SUM(A1)", "'+cmd", "'-2+3", "-1.5", "+", "<=50K", "-3"]
