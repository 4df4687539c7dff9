"""What MLflow shows of a trial while it runs, and once it has ended."""

import json
import math

import pytest

from sweeps.ledger.database import Ledger
from sweeps.records import Curves, Outcome
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking.runs import confirmation_run, saved_view, trial_run
from sweeps.tracking.store import Store
from tests.small_sweeps import FUNCTION, run

with variables(PRIVATE_MLFLOW):
    from sweeps.tracking import mirror
    from sweeps.tracking.client import connect


def so_far(*values):
    series = {"value": list(enumerate(values, 1))}
    return Outcome(state="pending", epochs=len(values), series=series)


def with_outcome(record, outcome):
    return record.model_copy(update={"outcome": outcome, "value": None, "ended": None})


def test_a_running_trial_shows_its_latest_score_until_its_end_replaces_that(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_SECONDS_BETWEEN_CURVES", 0)
    sweep = run(tmp_path, "compare=false", code=FUNCTION)[2]
    client = connect(store := Store(sweep.folder.home, None))
    first, second, third = sweep.trials

    def shown(copier):
        copier.catch_up(lambda: False)
        runs = client.search_runs(["1"], "tags.`regsweep.trial` != ''", order_by=["metrics.value"])
        return [(each.info.status, each.data.metrics["value"]) for each in runs]

    with Ledger(sweep.folder.ledger) as ledger:
        ledger.write_trials(with_outcome(trial, so_far(9)) for trial in sweep.trials)
        copier = mirror.Mirror(sweep.folder, ledger, store)
        assert shown(copier) == [("RUNNING", 9)] * 3
        ledger.note_curves("trials", {0: so_far(9, 7), 1: so_far(9, -5), 2: so_far(9, -6)})
        assert shown(copier) == [("RUNNING", -6), ("RUNNING", -5), ("RUNNING", 7)]

        failed = with_outcome(second, Outcome(state="failed"))
        pruned = with_outcome(third, Outcome(state="pruned"))
        ledger.write_trials([first, failed, pruned])
        # Another process carries on, as after a kill.
        best, *others = shown(mirror.Mirror(sweep.folder, ledger, store))
    assert best == ("FINISHED", first.value)
    assert {status for status, _ in others} == {"FAILED", "FINISHED"}
    assert all(math.isnan(value) for _, value in others)


@pytest.mark.parametrize("metric", ["loss", "accuracy"])
def test_the_view_has_a_column_for_the_score_of_each_running_network(tmp_path, metric):
    sweep = run(tmp_path, f"search.metric={metric}", "search.trials=2", "compare.seeds=2")[2]
    curves = Curves(epochs=[1, 2], train_loss=[9, 8], validation_loss=[0.5, 0.75], kept_epoch=1)
    running = Outcome(state="pending", epochs=2, curves=curves)
    view = json.loads(saved_view(sweep.header, "parent"))
    assert view["orderByKey"] == f"metrics.`val_{metric}`" and view["autoRefreshEnabled"]

    def in_view(described):
        columns = view["selectedColumns"]
        return {key: x for key, x, _ in described.metrics if f"metrics.`{key}`" in columns}

    trial = with_outcome(sweep.trials[0], running)
    assert in_view(trial_run(sweep.header, trial)) == {"epochs": 2, "val_loss": 0.5}
    with Ledger(sweep.folder.ledger) as ledger:
        final = with_outcome(ledger.run(0), running)
    shown = in_view(confirmation_run(sweep.header, final, trial))
    assert shown == {"epochs": 2, "final_val_loss": 0.5}
