"""The ONNX file gives what `predict` gives, from raw columns."""

import json
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from sweeps import BadInput, Result
from tests.manual import blocks
from tests.small_sweeps import run
from tests.tables import accounts

TABLE = accounts().assign(old=lambda table: table.age > 45, code=[-9, 1, 2, 3, 500] * 24)
SMALL = {"width": 8, "max_epochs": 3}
MODULE = """
from torch import nn

def build(params, input_shape, outputs):
    first = nn.Linear(input_shape[0], 5), nn.Tanh()
    second = nn.Linear(5, 5), nn.LayerNorm(5), nn.GELU()
    third = nn.Linear(5, 5), nn.SiLU()
    return nn.Sequential(*first, *second, *third, nn.Linear(5, outputs))
"""


def exported(folder, data, **changes):
    TABLE.to_csv(folder / "t.csv", index=False)
    (folder / "net.py").write_text(MODULE)
    result = Result(run(folder, data=data, compare=False, **changes)[2])
    result.export(folder / "out", format="onnx")
    session = onnxruntime.InferenceSession(file := folder / "out/model.onnx")
    assert b".py" not in file.read_bytes()
    return result, session, json.loads((folder / "out/model.json").read_text())


def as_input(column, about):
    if about["type"] == "string":
        return column.astype(str).to_numpy(object)
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return column.to_numpy(float)


@pytest.mark.parametrize(
    ("data", "changes"),
    [
        ({"target": "churn"}, {"params": None, "overrides": SMALL | {"depth": 1}}),
        ({"target": "income", "log_target": True}, {"params": SMALL | {"batch_norm": True}}),
        ({"target": ["old", "member"]}, {"params": SMALL | {"ensemble_size": 2, "pca": 3}}),
        (
            {"target": ["age", "income"]},
            {"model": "net.py:build", "params": {"max_epochs": 3, "ensemble_size": 2}},
        ),
    ],
    ids=["blend", "log target", "labels", "numbers and a module"],
)
@pytest.mark.usefixtures("few_trees")
def test_a_table_model_agrees_with_predict_on_any_number_of_rows(tmp_path, data, changes):
    result, session, about = exported(
        tmp_path, {"source": "t.csv", "missing": -9, **data}, **changes
    )
    unusual = TABLE[:3].assign(plan=["new", "?", "-9"], spend=1e5)
    for rows in (TABLE, pd.concat([TABLE] * 3), unusual):
        feed = {name: as_input(rows[name], own) for name, own in about["inputs"].items()}
        with warnings.catch_warnings(action="ignore"):
            expected = result.predict(rows)[about["output"]["columns"]]
        np.testing.assert_allclose(session.run(None, feed)[0], expected, rtol=1e-5, atol=1e-6)


def test_a_cnn_takes_unscaled_pixels(tmp_path):
    changes = {"model": "cnn", "params": {"channels": 3, "max_epochs": 1, "ensemble_size": 2}}
    result, session, _ = exported(tmp_path, {"source": "digits", "shape": [8, 8]}, **changes)
    rows = load_digits(as_frame=True).data[:7]
    (found,) = session.run(None, {"pixels": rows.to_numpy(np.float32).reshape(7, 1, 8, 8)})
    np.testing.assert_allclose(found, result.predict(rows).iloc[:, 1:], atol=1e-6)


def test_a_model_that_cannot_be_traced_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(BadInput, match="cannot be written as ONNX"):
        exported(tmp_path, "wine", model="tangent_knn", params={"neighbours": 1})
    assert not (tmp_path / "out").exists()


def test_the_manuals_example_agrees_with_predict_on_levels_that_pandas_would_change(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    levels = ["None", "", "NA", "Null", "#NA", "-nan", " Full", "TRUE"]
    table = TABLE[["churn", "spend"]].assign(cover=levels * 15, branch=["01", "1", "001"] * 40)
    table.to_csv("new-rows.csv", index=False)
    data = {"source": "new-rows.csv", "target": "churn"}
    result = Result(run(tmp_path, data=data, compare=False, params=SMALL)[2])
    result.export("DIR", format="onnx")
    (example,) = [block for block in blocks("py", "model") if "onnxruntime" in block]
    exec(example, names := {})
    expected = result.predict("new-rows.csv").iloc[:, 1:]
    np.testing.assert_allclose(names["probabilities"], expected, atol=1e-6)
