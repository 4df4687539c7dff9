"""Whole sweeps of a script or a function pick the right winner, or say why they cannot."""

import pytest

from regmodels.randomness import derive
from sweeps import BadInput, SweepFailed
from sweeps.verdict.directions import usual_direction
from tests.scripts import interrupt_after_one_trial, run, values, write_function, write_project
from tests.small_sweeps import follow

PRINTS = """
    for epoch, loss in enumerate({}[int(x)]):
        print(f"epoch {{epoch}} val_loss={{loss}}")
    Path("best.pt").write_text(str(x))
    """
SEARCH = {"sampler": "grid", "metric": "val_loss"}
STOPS_EARLY = [[0.9, 0.6, 0.7], [0.9, 0.5, 0.4, 0.8]]
COMPARED = {
    "params": {"x": {"values": [0.5], "off": 0}},
    "compare": {"seeds": 4, "metric": "test_loss"},
    "search": SEARCH,
}


def printing(folder, curves):
    return write_project(folder, PRINTS.format(curves), params={"x": [0, 1]}, search=SEARCH)


def test_a_script_that_stops_early_is_scored_at_its_best_epoch(tmp_path):
    file = printing(tmp_path, STOPS_EARLY)
    interrupt_after_one_trial(file)
    result = run(file)
    assert values(result) == [0.6, 0.4] and result.to_dict()["score"] == "best"
    # The winner's files were held while the rule was open, so it did not train again.
    assert (result.files / "best.pt").read_text() == "1.0" and not result._sweep.runs
    assert values(run(file, "search.score=best")) == [0.6, 0.4]
    last = run(file, "search.score=last", name="last")
    assert values(last) == [0.7, 0.8] and last.verdict.startswith("Use trial 0")


def test_two_winners_open_the_result_with_the_way_to_the_other(tmp_path):
    result = run(printing(tmp_path, [[0.9, 0.6, 0.7], [0.9, 0.4, 0.8]]))
    assert "By the last epoch it is trial 0 (x=0), whose val_loss is 0.7" in result.verdict
    assert "By the best epoch it is trial 1 (x=1), whose val_loss is 0.4" in result.verdict
    other = follow(result.to_dict()["decision"][0]["command"], tmp_path / "regsweep-runs")
    assert values(other) == [0.6, 0.4] and all(trial.reused for trial in other._sweep.trials)
    assert other.verdict.startswith("Use trial 1")


def test_trials_whose_length_is_swept_do_not_seem_to_stop_early(tmp_path):
    code = "def train(params, seed):\n    yield from range(params['x'])"
    assert values(run(write_function(tmp_path, code))) == [0, 1, 2]


def test_a_logged_value_beats_a_printed_one(tmp_path):
    script = """
        store = Path(os.environ["MLFLOW_TRACKING_URI"][len("file://"):], "0/run/metrics")
        store.mkdir(parents=True)
        print("val_loss=0.1")
        (store / "val_loss").write_text(f"1 0.5 10\\n2 0.125 20\\n3 0.01 20\\n")
        """
    (trial,) = run(write_project(tmp_path, script, params={"x": 1}, search=SEARCH))._sweep.trials
    assert trial.value == 0.125 and trial.outcome.series == {"val_loss": [(10, 0.5), (20, 0.125)]}


def test_redraws_of_a_bar_do_not_get_a_slow_starter_pruned(tmp_path):
    script = """
        for epoch in range(4):
            for n in range(10):
                loss = x if epoch == 0 else 10 - x
                print(f"\\rEpoch {epoch}: 1%|#| {n}/9 [00:00<00:00, val_loss={loss}]", end="")
        """
    search = SEARCH | {"prune": {"after": 2, "factor": 2}, "wave": 1}
    assert values(run(write_project(tmp_path, script, search=search))) == [9, 8, 7]


def test_a_name_that_could_be_two_metrics_is_refused_and_one_that_could_not_is_read(tmp_path):
    search = SEARCH | {"metric": "loss"}
    file = write_project(tmp_path, "print(f'val loss: {x} | train loss: 0.2')", search=search)
    with pytest.raises(SweepFailed, match=r"(?s)val_loss, train_loss.*val loss: 1.0 \| train"):
        run(file)
    write_project(tmp_path, "print(f'Validation loss: {x}')", search=search)
    assert values(run(file)) == [1, 2, 3]


def test_nan_in_the_verdicts_score_leaves_the_trial_complete_and_is_named(tmp_path):
    code = """
        import random
        def train(params, seed):
            is_lost = params["x"] and (seed == 0 or seed == SEED)
            loss = 1 - params["x"] + random.gauss(0, 0.01)
            return {"val_loss": loss, "test_loss": float("nan") if is_lost else loss}
        """
    seed = derive(0, "confirmation", 1) % 2**31
    result = run(write_function(tmp_path, code.replace("SEED", str(seed)), **COMPARED), report=True)
    assert set(result.trials.state) == {"complete"} and result.effects.verdict.iloc[0] == "helps"
    (warning,) = (text for text in result.warnings if "test_loss was not" in text)
    assert "1 of 8 runs" in warning and f"x with seed {seed}" in warning


def test_seeds_that_change_nothing_give_no_verdict(tmp_path):
    code = (
        "def train(params, seed):\n    return {'val_loss': 1, 'test_loss': 1 + params['x'] / 100}"
    )
    result = run(write_function(tmp_path, code, **COMPARED), report=True)
    assert result.verdict.startswith("There is no verdict, since every seed gave the same scores")
    assert not {"helps", "hurts"} & set(result.effects.verdict)


@pytest.mark.parametrize(
    ("direction", "names"),
    [
        ("max", "val_dice val_mIoU top1 val_acc mAP50 metrics/mAP50-95 valAcc Acc@5 val_f1_macro"),
        ("min", "loss dice_loss top1_error Loss/val valLoss neg_log_likelihood val_cross_entropy"),
        (None, "score fitness neg_mean_squared_error reward_std loss_reduction acc_drop 1-acc"),
    ],
)
def test_the_names_that_settle_a_direction(direction, names):
    assert {name: usual_direction(name) for name in names.split()} == dict.fromkeys(
        names.split(), direction
    )


def test_a_direction_is_told_from_the_name_or_asked_for(tmp_path):
    code = "def train(params, seed):\n    return dict.fromkeys(['val_acc', 'score'], params['x'])"
    file = write_function(tmp_path, code)
    assert run(file, "search.metric=val_acc").best.value == 3
    with pytest.raises(BadInput, match=r"search\.direction: missing"):
        run(file, "search.metric=score", name="other")
    with pytest.raises(BadInput, match=r"compare\.direction: missing"):
        run(file, "search.metric=val_acc", "compare={metric: score}", name="other")
