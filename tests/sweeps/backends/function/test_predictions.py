"""The predictions of a script or a function: their forms, and the mistakes in them."""

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.special import softmax

from sweeps import SweepFailed
from sweeps.backends.function.arrays import BadPredictions, Given, read_arrays
from sweeps.records import Computed
from sweeps.verdict.own_predictions import computed_as
from tests.predicting import AS_FUNCTION, AS_SCRIPT, FUNCTION, by_hand, runs_in, write_sweep
from tests.scripts import run

SOURCE = np.random.default_rng(0)
LOGITS, TARGETS = SOURCE.normal(size=(20, 3)), SOURCE.integers(3, size=20)
TEST_LOSS = Computed(part="test", metric="loss")
DECAY = {"params": {"lr": 0.1, "decay": {"values": [0.05, 0.2], "off": 0}}}
SMALL = AS_FUNCTION | DECAY | {"budget": {"trainings": 14}}
AT_THE_END = """
from learner import *

def train(params, seed):
    *_, logits = epochs(params["lr"], params["decay"], seed)
    found = arrays(logits) | {"val_loss": loss(logits["validation"], "validation")}
    CHANGE
    return found
"""


def test_logits_probabilities_and_either_file_give_the_same_loss(tmp_path):
    expected = torch.nn.functional.cross_entropy(torch.tensor(LOGITS), torch.tensor(TARGETS))
    np.savez_compressed(tmp_path / "p.npz", test_logits=LOGITS, test_targets=TARGETS[:, None] * 1.0)
    tensors = {"test_probabilities": softmax(LOGITS, 1), "test_targets": TARGETS}
    tensors = {name: torch.tensor(x) for name, x in tensors.items()}
    safetensors.torch.save_file(tensors, tmp_path / "p.safetensors")
    tensors["test_probabilities"] = tensors["test_probabilities"].bfloat16()
    safetensors.torch.save_file(tensors, tmp_path / "narrow.safetensors")
    for name, tolerance in {
        "p.npz": 1e-9,
        "p.safetensors": 1e-9,
        "narrow.safetensors": 1e-2,
    }.items():
        given = Given(read_arrays(tmp_path / name))
        assert given.score(TEST_LOSS, 0) == pytest.approx(expected.item(), rel=tolerance)


@pytest.mark.parametrize("shape", [(20,), (20, 1), (1, 20), (1, 20, 1)])
def test_a_regression_is_scored_by_its_squared_error(shape):
    given = Given({"test_values": LOGITS[:, 0].reshape(shape), "test_targets": LOGITS[:, 1]})
    assert given.score(TEST_LOSS, 0) == pytest.approx(np.mean((LOGITS[:, 0] - LOGITS[:, 1]) ** 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"test_logits": LOGITS.T},
            r"shape \[3, 20\]. For 20 targets they must be \[20, classes\]",
        ),
        ({"test_logits": LOGITS[:, :1]}, "Two classes need a column each"),
        ({"test_logits": LOGITS[:, 0]}, r"shape \[20\]"),
        ({"test_logits": None, "test_values": LOGITS}, r"must be \[20\], or \[epochs, 20\]"),
        ({"test_logits": None, "test_probabilities": LOGITS}, "If they are logits, name them so"),
        ({"test_logits": None, "test_preds": LOGITS}, "lack test_logits, test_probabilities or"),
        ({"test_targets": None}, "lack test_targets"),
        ({"test_targets": None, "test_logits": None, "y": TARGETS}, "have y. They need"),
        ({"test_targets": TARGETS + 1}, "include 3. .* from 0 to 2"),
        ({"test_targets": np.eye(3)[TARGETS]}, r"must be \[rows\]"),
        ({"test_targets": TARGETS * np.nan}, "include NaN"),
        ({"test_targets": TARGETS.astype(str)}, "must be numbers"),
        ({"validation_logits": LOGITS[None], "validation_targets": TARGETS}, "Only their rows"),
        ({"test_logits": np.broadcast_to(0.0, (20, 2**20))}, "the limit is 20,000,000"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(changes, message):
    arrays = {"test_logits": LOGITS, "test_targets": TARGETS} | changes
    with pytest.raises(BadPredictions, match=message):
        Given({name: x for name, x in arrays.items() if x is not None})


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "p.npz", test_logits=np.array([{}]))
    (tmp_path / "q.npz").write_bytes(b"\x80\x04")
    for name in ("p.npz", "q.npz"):
        with pytest.raises(BadPredictions, match="cannot be read as arrays of numbers"):
            read_arrays(tmp_path / name)


def test_a_name_tells_the_rows_and_the_metric():
    assert computed_as("val/acc_epoch") == Computed(part="validation", metric="accuracy")
    assert computed_as("test_MSE") == TEST_LOSS
    assert computed_as("train_loss") is computed_as("val_dice_loss") is None


@pytest.mark.parametrize(
    ("change", "message", "most_runs"),
    [
        ("found['test_logits'][3] = np.nan", "test_logits include NaN", 1),
        ("found['test_logits'] = found['test_logits'][1:]", r"shape \[139, 3\]", 1),
        ("found['test_targets'] = np.roll(found['test_targets'], seed)", "test_targets differ", 2),
    ],
)
def test_a_mistake_stops_the_first_trial_and_a_mended_one_runs(
    tmp_path, monkeypatch, change, message, most_runs
):
    function = AT_THE_END.replace("CHANGE", change)
    with pytest.raises(SweepFailed, match=message):
        run(write_sweep(tmp_path, monkeypatch, function=function, **SMALL))
    assert len(runs_in(tmp_path)) == most_runs
    function = AT_THE_END.replace("CHANGE", "")
    found = run(write_sweep(tmp_path, monkeypatch, function=function, **SMALL)).to_dict()
    assert {trial["state"] for trial in found["trials"]} == {"complete"}
    assert found["scored"]["rows"] == 140


def test_a_file_from_before_the_sweep_is_not_taken_for_a_runs(tmp_path, monkeypatch):
    file = write_sweep(tmp_path, monkeypatch, predictions="old.npz", **AS_SCRIPT, **DECAY)
    np.savez(file.with_name("old.npz"), test_logits=LOGITS, test_targets=TARGETS)
    with pytest.raises(SweepFailed, match=r"wrote no old\.npz.* It wrote every\.npz, kept\.npz"):
        run(file)


@pytest.mark.parametrize(
    "diverging",
    [
        "found = arrays({k: x * np.nan for k, x in logits.items()}) | {'val_acc': 0.3}",
        "return np.nan",
    ],
)
def test_a_first_run_that_diverges_is_no_mistake(tmp_path, monkeypatch, diverging):
    diverging = diverging.replace(
        "return np.nan", "return {'val_acc': np.nan, 'test_loss': np.nan}"
    )
    change = "found['test_loss'] = loss(logits['test'], 'test')\n"
    change += f"    if params['decay'] > 0.1: {diverging}"
    search = {"metric": "val_acc", "first": {"decay": 0.2}}
    sweep = SMALL | {"search": search, "compare": {"metric": "test_loss"}}
    file = write_sweep(
        tmp_path, monkeypatch, function=AT_THE_END.replace("CHANGE", change), **sweep
    )
    found = run(file).to_dict()
    assert {x["state"] for x in found["trials"] if x["params"]["decay"] == 0.2} == {"diverged"}
    assert found["scored"]["rows"] == 140


def test_a_score_of_its_own_is_never_replaced_by_one_that_shares_its_name(tmp_path, monkeypatch):
    function = FUNCTION.replace('"val_loss": loss(logits["validation"], "validation"), ', "")
    function += "    return {'val_loss': 10 + seed % 2}"
    sweep = AS_FUNCTION | {"params": {"lr": 0.1, "ensemble_size": 2}}
    result = run(write_sweep(tmp_path, monkeypatch, function=function, **sweep))
    assert result.best.value == np.mean([10 + seed % 2 for *_, seed in runs_in(tmp_path)])
    assert "is the mean of its runs'" in result.warnings[0]


def test_predictions_alone_give_the_searchs_score_at_either_point(tmp_path, monkeypatch):
    function = FUNCTION.replace('"val_loss": loss(logits["validation"], "validation"), ', "")
    sweep = AS_FUNCTION | {"params": {"lr": 0.1}, "search": {"metric": "value"}}
    file = write_sweep(tmp_path, monkeypatch, function=function, **sweep)
    for point, patience in {"last": None, "best": 30}.items():
        result = run(file, f"search.score={point}", name=point)
        assert result.best.value == pytest.approx(by_hand(0.1, 0, [0], patience)["validation"])


@pytest.mark.parametrize(
    ("score", "rows"),
    [
        ("100 * (found['test_logits'].argmax(1) == found['test_targets']).mean()", 140),
        ("seed % 7", None),
    ],
)
def test_a_named_score_rests_on_the_rows_only_if_it_is_what_they_give(
    tmp_path, monkeypatch, score, rows
):
    function = AT_THE_END.replace("CHANGE", f"found['test_acc'] = {score}")
    sweep = SMALL | {"compare": {"metric": "test_acc"}}
    found = run(write_sweep(tmp_path, monkeypatch, function=function, **sweep)).to_dict()
    assert (found["scored"] or {}).get("rows") == rows
    assert found["effects"][0]["interval"]
