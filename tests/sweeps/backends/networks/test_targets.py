"""Whole sweeps with a positive class, row weights, or several targets."""

import numpy as np
import pytest
from sklearn import metrics

from sweeps import BadInput, Result
from sweeps.report.kept_model import beaten
from tests.small_sweeps import run
from tests.tables import customers

ALL = customers(400).assign(
    old=lambda table: (table.age > 48).astype(int),
    rich=lambda table: np.where(table.spend > 60, "yes", "no"),
    months=lambda table: 12 * table.age + table.index % 5,
    fee=lambda table: 3.0 * (table.plan == "pro") + table.index % 3 / 10,
    weight=lambda table: table.index % 4,
)
TRAIN, TEST = ALL[:300], ALL[300:]
PARAMS = {"width": 16, "max_epochs": 12, "lr": 0.02, "dropout": [0.1]}


def sweep(folder, metric="loss", keep="best", params=PARAMS, **data):
    TRAIN.to_csv(folder / "t.csv", index=False)
    TEST.to_csv(folder / "test.csv", index=False)
    others = sorted(
        {"churn", "old", "rich", "months", "fee", "weight"}
        - {*np.ravel(data["target"]), data.get("weight")}
    )
    data = {"source": "t.csv", "test_source": "test.csv", "drop": others, **data}
    result, effects, stored = run(
        folder, data=data, params=params, search={"metric": metric}, keep=keep
    )
    assert effects["dropout"]["interval"]
    return result, stored


@pytest.mark.parametrize("keep", ["best", "blend"])
@pytest.mark.parametrize(("given", "label"), [({}, "Yes"), ({"positive": "no"}, "No")])
def test_the_kept_threshold_gives_the_reported_scores_and_can_be_overridden(
    tmp_path, given, label, keep
):
    result, stored = sweep(tmp_path, "f1", keep, target="churn", **given)
    (decision,), predicted = result["thresholds"], Result(stored).predict(TEST, keep="ID")
    truth, said, p = (
        TEST.churn == label,
        predicted.prediction == label,
        predicted[f"probability_{label}"],
    )
    assert decision["label"] == label and said.equals(p >= decision["threshold"])
    assert predicted.columns[0] == "id" and predicted.id.equals(TEST.id)
    assert [
        decision["precision"],
        decision["recall"],
        result["best"]["test"]["f1"],
    ] == pytest.approx(metrics.precision_recall_fscore_support(truth, said, average="binary")[:3])
    assert (Result(stored).predict(TEST, threshold=0.9).prediction == label).equals(p >= 0.9)


def test_weights_are_no_input_and_count_in_every_score(tmp_path):
    result, stored = sweep(tmp_path, target="churn", weight="weight")
    p = Result(stored).predict(TEST.drop(columns="weight")).probability_Yes
    scores, weighted = result["best"]["test"], {"sample_weight": TEST.weight}
    assert scores["loss"] == pytest.approx(metrics.log_loss(TEST.churn, p, **weighted), rel=1e-5)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(TEST.churn, p, **weighted))


@pytest.mark.parametrize("keep", ["best", "blend"])
def test_several_labels_keep_their_spelling_and_get_a_probability_each(tmp_path, keep):
    result, stored = sweep(tmp_path, "f1", keep, target=["old", "rich"])
    predicted = Result(stored).predict(TEST)
    assert [*predicted] == [
        "prediction_old",
        "prediction_rich",
        "probability_old",
        "probability_rich",
    ]
    each = [
        metrics.f1_score(TEST[x], predicted[f"prediction_{x}"], pos_label=y)
        for x, y in (("old", 1), ("rich", "yes"))
    ]
    assert result["best"]["test"]["f1"] == pytest.approx(np.mean(each)) and min(each) > 0.8


def test_several_numbers_come_back_in_their_own_units_and_a_better_learner_is_named(tmp_path):
    result, stored = sweep(tmp_path, target=["months", "fee"])
    predicted = Result(stored).predict(TEST)[["prediction_months", "prediction_fee"]]
    r2 = metrics.r2_score(TEST[["months", "fee"]], predicted)
    assert result["best"]["test"]["r2"] == pytest.approx(r2, rel=1e-5) and r2 > 0.9
    assert "linear model beats the kept model" in beaten(stored.header, stored.conclusion)
    with pytest.raises(BadInput, match="--threshold"):
        Result(stored).predict(TEST, threshold=0.5)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"target": "churn", "positive": "Maybe"}, "'Maybe' is no class"),
        ({"target": "months", "positive": 1}, "data.positive: needs"),
        ({"target": ["old", "plan"]}, "'plan' has more than two values"),
        ({"target": "churn", "weight": "spend"}, "'spend' is empty or negative in row 2"),
    ],
)
def test_what_does_not_fit_the_target_is_refused(tmp_path, data, message):
    with pytest.raises(BadInput, match=message):
        sweep(tmp_path, **data)
