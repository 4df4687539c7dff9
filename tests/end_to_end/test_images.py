"""Images, and methods that change prediction, from the sweep file to the exported model."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import sweeps
from regmodels import Recipe
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home
from sweeps.spec.request import read_request
from tests.end_to_end.commands import regsweep
from tests.small_sweeps import worker

NAMES = np.array(["zero", "one", "two"])


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """The folder, the result, and the test images with their labels."""
    folder, digits = tmp_path_factory.mktemp("images"), load_digits(n_class=3)
    images, labels = (digits.images[:200] * 15).astype(np.uint8), NAMES[digits.target[:200]]
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        place = folder / "pictures" / ("train" if number < 120 else "test") / label
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(place / f"{number}.png")
    fixed = {
        "k_sparse": 3,
        "pca": 20,
        "dropout": 0.1,
        "dropout_inference": "mc_geometric",
        "mc_samples": 2,
    }
    stopping = {"max_epochs": 6, "patience": 2, "refit": "epochs", "ensemble_size": 2}
    sweep = {
        "data": str(folder / "pictures"),
        "model": "cnn",
        "params": {
            "channels": 4,
            "lr": 0.03,
            **fixed,
            **stopping,
            "l1": [1e-3],
            "adversarial": [0.1],
        },
        "search": {"metric": "attacked_accuracy"},
        "compare": {"seeds": 2},
    }
    return folder, sweeps.run(sweep, home=folder / "regsweep-runs"), images[120:], labels[120:]


def test_a_folder_of_pictures_is_predicted_with_the_reported_accuracy(swept):
    folder, result, _, _ = swept
    predicted = pd.read_csv(
        io.StringIO(regsweep(folder, "predict", "pictures", "pictures/test").stdout)
    )
    accuracy = (predicted.prediction == predicted.file.str.split("/").str[0]).mean()
    assert len(predicted) == 80 and accuracy == pytest.approx(result.best.test["accuracy"])
    assert accuracy > 0.8 and accuracy >= result.best.test["attacked_accuracy"]


def test_the_exported_model_takes_images_and_keeps_what_changes_prediction(swept, tmp_path):
    import mlflow

    _, result, images, labels = swept
    result.export(tmp_path / "model")
    predicted = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(images)
    given = [predicted[f"probability_{label}"][row] for row, label in enumerate(labels)]
    assert -np.log(given).mean() == pytest.approx(result.best.test["loss"], rel=1e-4)


def test_an_image_of_another_size_is_named(swept, tmp_path):
    Image.new("RGB", (9, 8)).save(tmp_path / "wide.png")
    with pytest.raises(sweeps.BadInput, match=r"wide\.png is 9 × 8 pixels.* are 8 × 8"):
        swept[1].predict(tmp_path)


def test_refitted_models_are_scored_on_test_rows_only_and_the_kept_one_is_refitted(swept):
    folder, result, _, _ = swept
    assert all(e["validation"] == {} and e["interval"] for e in result.to_dict()["effects"])
    with Ledger(Home(folder / "regsweep-runs").sweep("pictures").ledger) as ledger:
        (kept,) = (run for run in ledger.runs() if run.role == "kept")
        refitted = ledger.payload(kept.number)
    shipped = folder / "regsweep-runs/sweeps/pictures/model/weights.safetensors"
    assert kept.params["refit"] and shipped.read_bytes() == refitted


def test_the_report_shows_what_the_methods_are_for(swept):
    page = (swept[0] / "regsweep-runs/sweeps/pictures/report.html").read_text()
    purposes = ["l1: share of zero weights", "adversarial: accuracy under attack"]
    assert all(text in page for text in [*purposes, "share of active units", "error correlation"])


def test_a_sweep_can_be_tied_to_this_ones_model_if_their_shapes_agree(swept):
    folder = swept[0]
    params = {"channels": 4, "tie": 1, "tie_to": str(folder / "regsweep-runs/sweeps/pictures")}
    sweep = {"data": str(folder / "pictures"), "model": "cnn", "params": params}
    (outcome,) = first_trials(sweep)
    assert outcome.state == "complete"
    with pytest.raises(sweeps.BadInput, match=r"\(3, 3, 1, 4\).*\(3, 3, 1, 5\)"):
        first_trials({**sweep, "params": {**params, "channels": 5}})


def first_trials(sweep):
    plan = make_plan(read_request(sweep))
    with worker(plan) as train:
        return train(Pack([0], [Recipe(plan.spaces["all"].params({}))])).outcomes


@pytest.mark.slow
def test_nearest_neighbours_on_a_data_frame_run_through_the_same_sweep(tmp_path):
    rows = load_digits(as_frame=True).frame
    data = {"source": rows[:1500], "test_source": rows[1500:], "target": "target"}
    data |= {"shape": [8, 8], "train_rows": 300}
    result = sweeps.run(
        {"data": data, "model": "tangent_knn", "search": {"metric": "accuracy"}}, tmp_path
    )
    assert sorted(result.trials.neighbours) == [1, 3, 5, 9] and result.best.value > 0.95
    right = result.predict(rows[1500:]).prediction == rows.target[1500:]
    assert result.best.test["accuracy"] == pytest.approx(right.mean())
