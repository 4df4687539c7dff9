"""Whole sweeps that keep a blend."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from regmodels.fitting import fit_together
from sweeps import BadInput, Result
from sweeps.api.in_process import run_in_process
from sweeps.backends.networks import blending
from sweeps.ledger.database import Ledger
from sweeps.model.card import Card
from sweeps.records import Difference
from sweeps.report.decision import points
from sweeps.report.story import story
from sweeps.verdict.blending import OUT_OF_FOLD
from tests.small_sweeps import run
from tests.tables import customers

pytestmark = pytest.mark.usefixtures("few_trees")

TABLE = customers(200)
QUICK = {"params": None, "overrides": {"max_epochs": 4, "width": 8, "ensemble_size": 1}}
DATA = {"source": "t.csv", "target": "churn"}


def sweep(folder, *sets, table=TABLE, data=DATA, **changes):
    table.to_csv(folder / "t.csv", index=False)
    result, _, stored = run(folder, *sets, data=data, **(QUICK | {"compare": False} | changes))
    return result, stored


def log_loss(predicted, table):
    return -np.log(
        np.where(table.churn == "Yes", predicted.probability_Yes, predicted.probability_No)
    ).mean()


def test_a_default_sweep_blends_presets_that_follow_the_users_keys_and_ships_all_rows(tmp_path):
    result, stored = sweep(tmp_path)
    blend, rows = result["blend"], Result(stored).rows
    assert blend["retrained"] and sum(x["share"] for x in blend["members"]) == pytest.approx(1)
    networks = [x for x in stored.runs if x.role == "candidate" and not x.learner]
    assert {(x.params["width"], x.params["max_epochs"]) for x in networks} == {(8, 4)}
    assert blend["gain"]["gain"] == pytest.approx(
        blend["single"]["loss"] - result["best"]["test"]["loss"]
    )
    test = rows.part == "test"
    assert rows.prediction.notna().all() and test.sum() == 40
    assert log_loss(rows[test], TABLE[test]) == pytest.approx(
        result["best"]["test"]["loss"], rel=1e-5
    )
    assert not np.allclose(
        Result(stored).predict(TABLE).probability_Yes[test], rows.probability_Yes[test]
    )
    assert set(result["peers"]) == {"linear model", "gradient boosting"}
    assert list(result["importances"])[2] == "spend"


def test_test_labels_change_no_candidate_and_no_choice_but_only_the_retraining(tmp_path):
    data = DATA | {"split": {"group": "id"}}
    result, first = sweep(tmp_path, data=data)
    test = Result(first).rows.part == "test"
    flipped = TABLE.assign(
        churn=TABLE.churn.mask(test, TABLE.churn.map({"Yes": "No", "No": "Yes"}))
    )
    other, second = sweep(tmp_path, table=flipped, data=data, name="flipped")
    assert other["blend"]["members"] == result["blend"]["members"]
    assert Result(first).rows.equals(Result(second).rows)
    with Ledger(first.folder.ledger) as ours, Ledger(second.folder.ledger) as theirs:
        for each in first.runs:
            a, b = (safetensors.numpy.load(x.payload(each.number)) for x in (ours, theirs))
            is_same = all(np.array_equal(a[name], b[name]) for name in a if name != OUT_OF_FOLD)
            assert is_same == (each.role == "candidate")


def test_the_kept_networks_train_on_every_row_for_a_quarter_longer_than_their_folds(
    tmp_path, monkeypatch
):
    trained_on = []

    def watched(data, *more, **options):
        trained_on.append(len(data.train))
        return fit_together(data, *more, **options)

    monkeypatch.setattr(blending, "fit_together", watched)
    params = {"width": 8, "lr": 0.05, "batch_size": 10, "max_epochs": 40, "patience": 8}
    _, stored = sweep(tmp_path, params=params, keep="blend", overrides={})
    candidate, retrained = stored.runs
    kept = candidate.outcome.kept_epochs
    assert len(kept) == 5 and len(set(kept)) > 1
    assert candidate.outcome.epochs == sum(kept) + 5 * 8
    assert trained_on == [len(TABLE)]
    assert retrained.outcome.epochs == pytest.approx(1.25 * sum(kept), abs=5 * 0.5 / 20)


def test_boosted_networks_keep_their_folds_since_each_stage_needs_rows_to_stop_on(tmp_path):
    params = {"width": 8, "max_epochs": 4, "patience": 2, "boosting": 1}
    result, stored = sweep(tmp_path, params=params, keep="blend")
    assert result["blend"]["retrained"]
    with Ledger(stored.folder.ledger) as ledger:
        tensors = safetensors.numpy.load(ledger.payload(stored.runs[-1].number))
    assert len(tensors[OUT_OF_FOLD]) == len(TABLE)


def test_a_test_file_stays_unseen_so_that_predict_gives_the_reported_score(tmp_path):
    (test := customers(60, seed=1)).to_csv(tmp_path / "test.csv", index=False)
    result, stored = sweep(tmp_path, data=DATA | {"test_source": "test.csv"})
    assert not result["blend"]["retrained"]
    loss = log_loss(Result(stored).predict(test), test)
    assert loss == pytest.approx(result["best"]["test"]["loss"], rel=1e-5)


def test_with_params_it_blends_only_trials_and_only_if_asked_and_more_seeds_repeat_none(tmp_path):
    assert run(tmp_path, name="plain")[0]["blend"] is None
    result, _, before = run(tmp_path, keep="blend")
    assert all(member["name"].startswith("trial ") for member in result["blend"]["members"])
    more, _, after = run(tmp_path, "compare.seeds=4", keep="blend")
    assert more["blend"] == result["blend"]
    assert all(x.role in ("winner", "twin") for x in after.runs[len(before.runs) :])


def test_the_recommended_settings_run_as_a_sweep_file_and_give_that_trial(tmp_path):
    result, stored = sweep(tmp_path)
    (file := tmp_path / "again.yaml").write_text(Result(stored).settings())
    (trial,) = run_in_process(file, tmp_path / "home").to_dict()["trials"]
    assert trial["params"] == result["best"]["params"]
    assert trial["value"] == pytest.approx(result["best"]["value"], rel=1e-3)


@pytest.mark.parametrize(
    "sets",
    [
        ["search.metric=attacked_accuracy"],
        ["data.split.time=age"],
        ["data.folds=2", "data.target=age"],
        ["compare.splits=2", "compare.seeds=2", "search.trials=1"],
    ],
    ids=lambda sets: sets[0],
)
def test_it_goes_with_other_metrics_and_splits(tmp_path, sets):
    result, _ = sweep(tmp_path, *sets)
    learners = 0 if result["metric"] == "attacked_accuracy" else 3
    assert result["blend"]["candidates"] == 8 + learners
    assert result["metric"] in result["best"]["test"]


def test_a_retrained_blend_predicts_with_the_threshold_that_is_reported(tmp_path):
    result, stored = sweep(tmp_path, "search.metric=f1")
    assert Card.load(stored.model()).thresholds == [result["thresholds"][0]["threshold"]]


def test_a_limit_on_the_labels_is_not_broken_by_default(tmp_path):
    assert sweep(tmp_path, "data.labelled=30")[0]["blend"] is None


@pytest.mark.parametrize("changes", [{"model": "tangent_knn", "params": None}, {"code": ""}])
def test_what_has_no_networks_cannot_be_blended(tmp_path, changes):
    with pytest.raises(BadInput, match="keep: "):
        run(tmp_path, keep="blend", **changes)


def test_in_time_it_is_chosen_on_later_rows_and_is_not_advised_if_clearly_worse(tmp_path):
    data = DATA | {"split": {"time": "day"}}
    table = TABLE.assign(day=np.arange(200)[::-1] // 2)
    result, stored = sweep(tmp_path, table=table, data=data)
    rows = Result(stored).rows
    assert result["blend"]["retrained"] and result["blend"]["folds"] == 5
    assert rows.prediction.isna().equals(rows.part == "train")

    worse = stored.conclusion.blend.model_copy(
        update={"gain": Difference(gain=-0.2, interval=(-0.3, -0.1))}
    )
    conclusion = stored.conclusion.model_copy(update={"blend": worse})
    status = stored.status.model_copy(update={"conclusion": conclusion})
    opening = story(stored.header, status, stored.best).opening
    assert opening.startswith(f"Use trial {conclusion.best}.")
    (point,) = [x for x in points(replace(stored, status=status)) if x.command]
    assert "alone is clearly better" in point.text and "keep=best" in point.command
