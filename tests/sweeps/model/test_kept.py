import json
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

from sweeps import BadInput, DataWarning
from sweeps.model.files import CARD_FILE
from sweeps.model.kept import KeptModel

STORED = Path(__file__).parents[2] / "stored/format-1"
MODEL = STORED / "home/sweeps/finished/model"
ROWS = pd.read_csv(STORED / "customers.csv")


def test_a_stored_model_predicts_what_it_did_from_a_file_or_a_frame():
    model, then = KeptModel.load(MODEL), pd.read_csv(STORED / "predictions.csv")
    for rows in (STORED / "customers.csv", ROWS.iloc[:, ::-1].rename(columns=str.upper)):
        pd.testing.assert_frame_equal(model.predict(rows), then, atol=1e-5)


def test_a_card_is_written_with_the_keys_and_values_that_were_stored():
    stored = json.loads((MODEL / CARD_FILE).read_bytes())
    written = json.loads(KeptModel.load(MODEL).files()[CARD_FILE])
    for old, new in zip(*(x["features"].pop("columns") for x in (stored, written)), strict=True):
        assert old.items() <= new.items()
    assert stored.pop("target").items() <= written.pop("target").items()
    assert stored.pop("habits").items() <= written.pop("habits").items()
    assert (stored | {"format": 3}).items() <= written.items()


def test_a_stored_model_matches_spellings_and_warns_the_line_that_called_it():
    model = KeptModel.load(MODEL)
    with warnings.catch_warnings(action="error", category=DataWarning):
        assert model.predict(ROWS.assign(plan=ROWS.plan.str.upper())).equals(model.predict(ROWS))
    with pytest.warns(DataWarning, match="'age' is far out of range") as caught:
        model.predict(ROWS.assign(age=ROWS.age * 12))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("rows", "message"),
    [(ROWS.drop(columns="age"), "needs the column 'age'"), (STORED, "takes no images")],
)
def test_rows_that_do_not_fit_are_refused(rows, message):
    with pytest.raises(BadInput, match=message):
        KeptModel.load(MODEL).predict(rows)


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        (
            f"from sweeps.model.card import *; Card.load(Path({str(MODEL)!r})).target.output_types",
            {"torch", "sklearn"},
        ),
        ("import sweeps.data.arrays", {"pandas", "sklearn"}),
        ("import sweeps.data.reading.sources", {"numpy", "pandas", "torch"}),
    ],
    ids=["card", "arrays", "sources"],
)
def test_light_modules_import_no_heavy_library(code, heavy):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert heavy.isdisjoint(subprocess.check_output(command, text=True).split())
