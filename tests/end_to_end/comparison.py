"""A small comparison in which every name that a user chooses tries to be markup or a formula."""

import json

from tests.tables import customers

NAME = "it's <img src=x onerror=alert(1)> *q* `x`"
TARGET = "<script>alert(2)</script> [a](b)"
COLUMN = "$\\frac{$ <b>age</b>"
LABELS = {"Yes": "=1+1", "No": "</text><i>$no$"}


def hostile(rows, seed):
    table = customers(rows, seed).replace({"churn": LABELS})
    table["visits"] = table.index % 7
    return table.rename(columns={"churn": TARGET, "age": COLUMN})


def write_comparison(folder, test_rows=None):
    hostile(200, 0).to_csv(folder / "train.csv", index=False)
    (hostile(150, 1) if test_rows is None else test_rows).to_csv(folder / "test.csv", index=False)
    sweep = {
        "name": NAME,
        "data": {"source": "train.csv", "test_source": "test.csv", "target": TARGET},
        "params": {
            "width": 16,
            "max_epochs": 20,
            "lr": {"min": 0.003, "max": 0.03, "log": True},
            "weight_decay": [0, 1e9],
            "dropout": {"min": 0, "max": 0.5},
            "ensemble_size": [1, 3],
        },
        "search": {"trials": 24},
        "compare": {"seeds": 3, "leave_one_out": True},
        "tracking": {"register": "churn's model"},
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep))
