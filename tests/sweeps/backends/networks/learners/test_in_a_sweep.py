"""Whole sweeps whose blend has learners, and those that must have none."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from sweeps import Result
from sweeps.api.in_process import run_in_process
from sweeps.backends.networks.learners.registry import LEARNERS
from sweeps.driver.plan import make_plan
from sweeps.model.card import Card
from sweeps.report.kept_model import beaten, blend_in_brief, sentences
from sweeps.report.summary import score_rows
from sweeps.spec.request import read_request
from sweeps.verdict.blending import complete_runs
from tests.small_sweeps import run, write_sweep
from tests.tables import accounts

TABLE = accounts()
QUICK = {
    "data": {"source": "t.csv", "target": "churn"},
    "params": None,
    "overrides": {"max_epochs": 1, "width": 4, "depth": 1, "ensemble_size": 1},
    "compare": False,
}
MODULE = """
from torch import nn

def build(params, input_shape, outputs):
    return nn.Sequential(nn.Linear(input_shape[0], 4), nn.ReLU(), nn.Linear(4, outputs))
"""


def sweep(folder, *sets, **changes):
    TABLE.to_csv(folder / "t.csv", index=False)
    result, _, stored = run(folder, *sets, **(QUICK | changes))
    return result, stored


def planned(folder, *sets, **changes):
    TABLE.to_csv(folder / "t.csv", index=False)
    (folder / "net.py").write_text(MODULE)
    return make_plan(read_request(write_sweep(folder, **(QUICK | changes)), sets=sets))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learners")
    return *sweep(folder), folder


def test_learners_make_up_for_poor_networks_and_the_result_scores_those_alone(swept):
    result, stored, _ = swept
    blend = result["blend"]
    learners = {member["name"] for member in blend["members"] if not member["is_network"]}
    assert learners == {each.name for each in Card.load(stored.model()).blend.learners}
    assert learners == {x.learner for x in stored.runs if x.role == "retrained" and x.learner}
    assert result["best"]["test"]["loss"] < 0.9 * blend["networks"]["loss"]
    assert dict(score_rows(stored, stored.best))["test, the networks alone"] == blend["networks"]
    assert "the networks alone" in " ".join(sentences(stored.header, stored.conclusion))
    assert all(name in blend_in_brief(stored.conclusion.blend) for name in learners)


def test_the_note_on_a_better_learner_says_that_it_was_a_candidate(swept):
    _, stored, _ = swept
    conclusion = stored.conclusion.model_copy(update={"peers": {"linear model": {"loss": 0.0}}})
    assert "It was a candidate, and makes up" in beaten(stored.header, conclusion)


def test_each_fold_is_a_training_on_the_bill(swept):
    _, stored, _ = swept
    assert {x.charge for x in stored.runs if x.role == "candidate"} == {5}
    assert stored.status.bill.blend == (2 + 6 + 3) * 5 * 2


def test_a_new_sweep_from_it_fits_no_learner_again(swept):
    _, stored, folder = swept
    copy = run_in_process("copy", folder / "home", start_from="small")
    assert copy.to_dict()["budget"]["trainings"] == 0
    assert copy.predict(TABLE).equals(Result(stored).predict(TABLE))


@pytest.mark.slow
def test_the_networks_alone_score_what_a_blend_without_learners_does(swept, tmp_path, monkeypatch):
    for name in [*LEARNERS]:
        monkeypatch.setattr(LEARNERS[name], "suits", lambda size: False)
    without, _ = sweep(tmp_path)
    assert without["blend"]["networks"] is None
    assert swept[0]["blend"]["networks"] == pytest.approx(without["best"]["test"])


@pytest.mark.slow
def test_a_learner_that_fails_is_named_and_the_blend_does_without_it(tmp_path, monkeypatch):
    monkeypatch.setattr(LEARNERS["gradient boosting"], "fit", lambda *given: 1 / 0)
    result, stored = sweep(tmp_path)
    assert result["blend"]["candidates"] == 10
    assert any("'gradient boosting' failed: ZeroDivisionError" in x for x in stored.advice)


@pytest.mark.parametrize(
    ("sets", "changes", "has_learners"),
    [
        (["params.patience=5", "params.mixup=auto"], {}, True),
        (["params.input_lasso=0.01"], {}, False),
        (["params.class_weight=auto"], {}, False),
        (["search.attack=0.1"], {}, False),
        ([], {"params": {"lr": "auto"}, "overrides": {}, "keep": "blend"}, False),
        ([], {"model": "net.py:build", "overrides": {}}, False),
        ([], {"data": {"source": "digits", "shape": [8, 8]}}, False),
    ],
    ids=["more methods", "a fixed method", "class weights", "attack", "params", "module", "images"],
)
def test_they_stay_out_where_the_sweep_asks_for_networks(tmp_path, sets, changes, has_learners):
    blend = planned(tmp_path, *sets, **changes).header.design.blend
    assert blend.learners == ([*LEARNERS] if has_learners else [])


@pytest.mark.parametrize(("trainings", "learners"), [(80, 0), (200, 1), (400, 3)])
def test_a_small_budget_is_shared_with_the_presets(tmp_path, trainings, learners):
    plan = planned(tmp_path, f"budget.trainings={trainings}", search={"trials": 400})
    assert plan.header.design.blend.learners == [*LEARNERS][:learners]
    assert plan.costs.blend == trainings // 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "picked"),
    [
        ({"target": "plan"}, ["smooth", *LEARNERS]),
        ({"target": "income", "log_target": True, "weight": "age"}, ["gradient boosting"]),
        ({"target": ["churn", "member"]}, [*LEARNERS]),
        ({"target": ["age", "income"], "split": {"time": "joined"}}, ["smooth", *LEARNERS]),
    ],
    ids=["classes", "weighted logarithms and only trees", "labels", "numbers in time"],
)
def test_predict_onnx_and_mlflow_agree(tmp_path, data, picked, monkeypatch):
    def chosen(offered, runs, truth, payloads):
        complete = complete_runs(offered, runs, "candidate")
        return [(run, 1) for run in [x for x in complete if x.name in picked] or complete[:1]]

    monkeypatch.setattr("sweeps.stages.blend.chosen", chosen)
    monkeypatch.setattr("sweeps.backends.networks.assembling.chosen", chosen)
    described, stored = sweep(tmp_path, data={"source": "t.csv", **data})
    assert [member["name"] for member in described["blend"]["members"]] == picked
    result = Result(stored)
    result.export(tmp_path / "onnx", format="onnx")
    about = json.loads((tmp_path / "onnx/model.json").read_text())
    columns = about["output"]["columns"]
    expected = result.predict(TABLE)[columns]

    days = (TABLE.joined - pd.Timestamp(0)) / pd.Timedelta(days=1)
    feed = {}
    for name, kind in about["inputs"].items():
        column = days if name == "joined" else TABLE[name]
        is_text = kind["type"] == "string"
        feed[name] = column.astype(str).to_numpy(object) if is_text else column.to_numpy(float)
    (found,) = onnxruntime.InferenceSession(tmp_path / "onnx/model.onnx").run(None, feed)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)

    result.export(tmp_path / "mlflow")
    script = (
        "import sys, mlflow, pandas\n"
        "model = mlflow.pyfunc.load_model('mlflow')\n"
        "model.predict(pandas.read_csv('t.csv')).to_csv('out.csv')\n"
        "assert not {'sweeps', 'regmodels'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")[columns], expected, rtol=1e-6)
    carried = {file.name for file in (tmp_path / "mlflow").rglob("*.py")}
    assert "trees.py" in carried and not carried & {"tuning.py", "sklearn_internals.py"}
